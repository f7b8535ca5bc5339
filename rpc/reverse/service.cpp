#include "rpc/client/reverse_service.h"
#include "rpc/server/server_core.h"

namespace rdmarpc::detail {

ReverseService make_reverse_service(const std::vector<std::shared_ptr<Runtime>>& runtimes,
                                    const ClientOptions& options, const transport::Scheme& scheme,
                                    std::function<void(std::string_view)> warn) {
  const auto log = [warn = std::move(warn)](LogLevel level, std::string_view message) {
    if (level >= LogLevel::kWarning) warn(message);
  };
  const auto core = std::make_shared<ServerCore>(
      ServerOptions{
          .loop = options.loop, .threads = options.threads, .log = log, .spread = Spread::kByLoad},
      runtimes);
  const auto ids = std::make_shared<std::atomic<std::uint64_t>>(0);
  ReverseService service{ServerCore::as_server(core), {}};
  for (std::size_t index = 0; index < runtimes.size(); ++index) {
    service.by_thread.emplace_back(
        [weak = std::weak_ptr(core->loop(index)), ids, &scheme](
            channel::ReverseWire& wire, const transport::SocketAddress& server) {
          const std::shared_ptr<ServerLoop> loop = weak.lock();
          if (loop) loop->accept({{.scheme = &scheme}, server, &wire, ++*ids});
        });
  }
  return service;
}

}  // namespace rdmarpc::detail
