#pragma once

#include <list>

#include "rpc/server/limited_log.h"
#include "rpc/server/server_loop.h"

namespace rdmarpc::detail {

/// A server's listeners, which come and go with their devices. For the first loop's thread.
class Listeners {
 public:
  Listeners(ServerLoop& home, LimitedLog& log, UniqueFunction<void(Arrival)> on_arrival);

  /// Returns the URL.
  Result<std::string> add(const transport::Url& url, const transport::SocketAddress& address,
                          IfNoDevice missing);
  [[nodiscard]] std::vector<ListenerStatus> status() const;
  void stop();

 private:
  struct Entry {
    transport::Url given;
    transport::SocketAddress address;
    std::unique_ptr<transport::Listener> listener{};
    bool has_device = false;
    std::string last_failure{};

    [[nodiscard]] std::string url() const;
  };

  Result<> open(Entry& entry);
  void on_error(Entry& entry, const Error& error);
  void wait_for_device(Entry& entry, const Error& why);
  void retry();

  ServerLoop& home_;
  LimitedLog& log_;
  UniqueFunction<void(Arrival)> on_arrival_;
  std::list<Entry> entries_;
  transport::Timer retry_;
};

}  // namespace rdmarpc::detail
