// engines DEPTH SECONDS: the client and the server on two threads, with no network between them.
#include "daemon/test_program/test_service.h"
#include "rpc/runtime/runtime.h"
#include "tests/bench/empty_calls.h"
#include "tests/bench/memory_provider.h"
#include "transport/loop/spinner.h"

namespace rdmarpc::bench {
namespace {

void run_engines(const Arguments& args) {
  constexpr std::chrono::hours kNeverSleep{1};
  const auto providers = [rings = make_rings()](transport::Context& context,
                                                const transport::Scheme& /*unused*/) {
    return make_memory_provider(context, rings);
  };
  pin(Core::kServer);  // The new thread inherits this.
  const auto server_runtime = detail::Runtime::choose(nullptr, kNeverSleep);
  server_runtime->set_providers(providers);
  EventLoop server_loop(server_runtime);
  std::unique_ptr<rdmarpc_test_1_server> service;
  Server server({.loop = &server_loop});
  service = test_program::make_test_service(server);

  pin(Core::kClient);
  const auto runtime = std::make_shared<detail::Runtime>();
  runtime->loop().claim();
  transport::spin_before_sleeping(runtime->loop(), kNeverSleep);
  runtime->set_providers(providers);
  EventLoop loop(runtime);
  std::array clients{
      Client::connect(server.listen("iwarp://127.0.0.1").value(), {.loop = &loop}).value()};
  const std::size_t depth = std::stoul(args.at(0));
  keep_calling(loop, clients, depth, 0.02);
  const double rate = keep_calling(loop, clients, depth, std::stod(args.at(1)));
  fmt::print(R"({{"calls_per_s": {}, "mean_us": {}}})", rate,
             1e6 * static_cast<double>(depth) / rate);
}

}  // namespace
}  // namespace rdmarpc::bench

int main(int argc, char** argv) {
  return rdmarpc::bench::run_tool(argc, argv, rdmarpc::bench::run_engines);
}
