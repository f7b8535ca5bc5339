// What Linux 6.12 and rdma-core 65 say about each family of adapters.
#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <span>
#include <string_view>

namespace rdmarpc::profiles {

/// What a driver does with the read depths that it is given, and what its events then say.
enum class Depths : std::uint8_t {
  kInfiniBand,  ///< Both ends agree, and each event is from the reader's side.
  kAgreed,      ///< The same on iWARP.
  kSwapped,     ///< Both ends agree, but ESTABLISHED has each value in the other's field.
  kDictated,    ///< Swapped too. A responder takes the most that it can, whatever it is given.
  kUnspoken,    ///< Each end takes what it is given, and tells nobody.
};

struct Family {
  std::string_view name;
  std::uint32_t vendor = 0;
  Depths depths = Depths::kInfiniBand;
  unsigned flags = IBV_DEVICE_MEM_MGT_EXTENSIONS;
  int max_qp_wr = 0;
  int max_cqe = 0;
  std::uint8_t max_ird = 0;
  std::uint8_t max_ord = 0;
  std::uint32_t max_inline = 0;
  bool allocates_windows = false;  ///< Its library also posts Binds and local invalidations.
  bool sends_invalidate = true;
  bool needs_scatter_entry = false;  ///< A request without room for one is malformed.
  bool invalidates_once = false;     ///< Invalidating a dead window fails the queue pair.
  bool has_mlx5_queues = false;

  [[nodiscard]] constexpr bool is_iwarp() const { return depths != Depths::kInfiniBand; }
  /// The software device that plays it.
  [[nodiscard]] constexpr std::string_view base() const { return is_iwarp() ? "siw" : "rxe"; }
};

std::span<const Family> families();

}  // namespace rdmarpc::profiles
