#pragma once

#include <rdmarpc/client.h>

#include <atomic>
#include <iostream>

#include "daemon/nfs_exports.h"
#include "proto/ensure.h"
#include "proto/text.h"
#include "tests/fuzz/printable.h"

namespace rdmarpc::fuzz {

/// The daemon's NFS service with its log on, a client on TCP, and one on iWARP.
struct NfsServer {
  explicit NfsServer(const config::Config& config) : service(server, config) {
    for (const char* url : {"tcp://127.0.0.1:0", "iwarp://127.0.0.1:0"}) {
      clients.push_back(Client::connect(server.listen(url).value()).value());
    }
  }
  NfsServer(const NfsServer&) = delete;
  NfsServer& operator=(const NfsServer&) = delete;
  ~NfsServer() {
    clients.clear();
    server.stop();
  }

  void check_line(LogLevel level, std::string_view line) {
    // An error is a handler's exception or a failed flush, and no caller should cause either.
    const bool is_sound = is_printable(line) && level != LogLevel::kError;
    if (!is_sound) std::cerr << "the server logged " << in_quotes(line) << '\n';
    ensure(is_sound);
    if (level == LogLevel::kWarning) ++warnings;
  }

  std::atomic<int> warnings = 0;
  Server server{{.workers = 1, .log = [this](LogLevel level, std::string_view line) {
                   check_line(level, line);
                 }}};
  NfsExports service;
  std::vector<Client> clients;
};

}  // namespace rdmarpc::fuzz
