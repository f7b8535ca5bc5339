#include "transport/schemes.h"

#include <algorithm>
#include <array>

#include "transport/iwarp/provider.h"
#include "transport/verbs/provider.h"

namespace rdmarpc::transport {
namespace {

constexpr std::uint16_t kNfsRdmaPort = 20049;

// Linux's client does not choose its port on RDMA, and reaches iwarp:// in that way too.
constexpr std::array kSchemes{
    Scheme{.name = "iwarp",
           .default_port = kNfsRdmaPort,
           .make_provider = iwarp::make_provider,
           .netid = "rdma",
           .needs_device = false,
           .takes_tcp_port = true,
           .waives_privileged_port = true},
    Scheme{.name = "rdma",
           .default_port = kNfsRdmaPort,
           .make_provider = verbs::make_provider,
           .netid = "rdma",
           .needs_device = true,
           .takes_tcp_port = false,
           .waives_privileged_port = true},
    Scheme{.name = "tcp",
           .default_port = std::nullopt,
           .make_provider = nullptr,
           .netid = "tcp",
           .needs_device = false,
           .takes_tcp_port = true,
           .waives_privileged_port = false},
};

}  // namespace

std::span<const Scheme> schemes() { return kSchemes; }

const Scheme* find_scheme(std::string_view name) {
  const auto* const found = std::ranges::find(kSchemes, name, &Scheme::name);
  return found != kSchemes.end() ? found : nullptr;
}

}  // namespace rdmarpc::transport
