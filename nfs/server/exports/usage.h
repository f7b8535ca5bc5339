#pragma once

#include <rdmarpc/nfs_server.h>

#include <mutex>

#include "nfs/server/exports/address.h"

namespace rdmarpc::nfs::server {

/// Counts one export's calls. It lasts for as long as the path is exported. For any thread.
class Usage {
 public:
  /// `error` is a status's name, which must last, or empty. It never throws.
  void count(const Address& client, const Traffic& call, std::string_view error);
  /// For a call that found the disk full. True for the first of a spell of such calls.
  bool note_full();
  void describe(ExportStatus& status) const;

 private:
  struct Client {
    Traffic traffic;
    std::uint64_t last_call = 0;  ///< Its number among the export's calls.
  };

  mutable std::mutex mutex_;
  Traffic total_;
  std::map<Address, Client> clients_;
  std::map<std::string_view, std::uint64_t> errors_;
  std::chrono::steady_clock::time_point is_full_until_;
};

}  // namespace rdmarpc::nfs::server
