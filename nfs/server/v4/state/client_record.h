// The clients that may reclaim their opens and locks after a restart (RFC 5661, 8.4.3).
//
// The file has "rdmarpc clients" (15 bytes), the format version (1), the lease in seconds (4, and
// big-endian), BLAKE2b-128 of each client's name (16 each), and BLAKE2b-128 of all before it. It is
// replaced whole. Its name is "nfs4-clients"; while a service that is running has that, another
// with the same directory takes "nfs4-clients-" and a digest of its instance, and keeps to it.
#pragma once

#include <array>
#include <chrono>
#include <filesystem>
#include <set>

#include "transport/loop/descriptor.h"

namespace rdmarpc::nfs::v4 {

using Digest = std::array<unsigned char, 16>;
Digest digest_of(std::string_view bytes);

/// For one thread at a time.
class ClientRecord {
 public:
  struct Content {
    std::chrono::seconds lease{};
    std::set<Digest> clients{};
  };

  /// With no directory, it keeps nothing. Throws std::system_error.
  ClientRecord(const std::string& directory, const std::string& instance);

  /// Tells this service from others that have the same directory.
  [[nodiscard]] std::string name() const { return path_.filename(); }
  [[nodiscard]] bool is_second() const { return name().starts_with("nfs4-clients-"); }
  /// Empty if there is no file yet. Throws std::runtime_error.
  [[nodiscard]] Content load() const;
  /// Throws std::system_error. The file is then removed if possible, so that nobody can reclaim
  /// what it has lost.
  void store(const Content& content) const;

 private:
  transport::Descriptor directory_;  ///< It is locked, if this has the first name.
  std::filesystem::path path_;
};

}  // namespace rdmarpc::nfs::v4
