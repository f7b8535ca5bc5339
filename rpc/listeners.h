#pragma once

#include <list>
#include <map>

#include "rpc/channel/server_channel.h"
#include "rpc/limited_log.h"
#include "rpc/runtime.h"

namespace rdmarpc::detail {

/// A server's listeners, which come and go with their devices. For the loop's thread.
class Listeners {
 public:
  /// Makes the channel of a new connection. Not calling it refuses the connection.
  using Accept = UniqueFunction<std::unique_ptr<channel::ServerChannel>(
      channel::ServerResources&, channel::ServerChannel::Events&)>;
  using Handler = UniqueFunction<void(const transport::SocketAddress& peer, Accept)>;

  Listeners(Runtime& runtime, LimitedLog& log, Handler handler);

  /// Returns the URL.
  Result<std::string> add(const transport::SocketAddress& address,
                          const channel::Settings& settings, IfNoDevice missing);
  void stop();
  /// Once the connections have gone too.
  void drop_providers() { providers_.clear(); }

 private:
  struct Entry {
    transport::SocketAddress address;
    channel::Settings settings;
    std::unique_ptr<transport::Listener> listener{};
    bool has_device = false;

    [[nodiscard]] std::string url() const;
  };

  Result<> open(Entry& entry);
  void on_error(Entry& entry, const Error& error);
  void wait_for_device(Entry& entry, const Error& why);
  void retry();

  Runtime& runtime_;
  LimitedLog& log_;
  Handler handler_;
  std::map<proto::Scheme, std::unique_ptr<transport::Provider>> providers_;
  std::list<Entry> entries_;
  transport::Timer retry_;
};

}  // namespace rdmarpc::detail
