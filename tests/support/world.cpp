#include "tests/support/world.h"

#include "daemon/test_program/test_file.h"
#include "daemon/test_program/test_service.h"
#include "rpc/runtime/runtime.h"

namespace rdmarpc::test {
namespace {

const char* rdma_host() { return std::getenv("RDMARPC_TEST_RDMA_HOST"); }  // NOLINT(*-mt-unsafe)

ServerOptions for_rig(ServerOptions options, Rig& rig, std::vector<std::string>& log) {
  options.loop = &rig.loop();
  options.log = [&log](LogLevel, std::string_view message) { log.emplace_back(message); };
  return options;
}

}  // namespace

std::vector<std::string> providers() {
  if (rdma_host() != nullptr) return {"rdma"};
  return {"sim", "iwarp"};
}

std::vector<std::string> transports() {
  std::vector<std::string> kinds = providers();
  if (rdma_host() == nullptr) kinds.emplace_back("tcp");
  return kinds;
}

World::World(std::string kind, const sim::Options& options)
    : kind_(std::move(kind)),
      runtime_(std::make_shared<detail::Runtime>(transport::Context(
          kind_ == "sim" ? std::make_shared<transport::VirtualClock>() : nullptr, options.seed))),
      loop_(runtime_) {
  runtime_->loop().claim();
  if (kind_ != "sim") return;
  network_ = std::make_unique<sim::Network>(context(), options);
  runtime_->set_providers(
      [this](transport::Context&, const transport::Scheme&) { return network_->make_provider(); });
}

transport::Context& World::context() { return runtime_->context(); }
transport::TimePoint World::now() const { return runtime_->loop().now(); }

std::unique_ptr<transport::Provider> World::make_provider() {
  return runtime_->make_provider(*transport::find_scheme(kind_ == "sim" ? "iwarp" : kind_));
}

transport::SocketAddress World::any_address() const {
  return must(transport::resolve(kind_ == "rdma" ? rdma_host() : "127.0.0.1", 0)).front();
}

std::string World::url(const transport::SocketAddress& address) const {
  return (kind_ == "sim" ? "iwarp" : kind_) + "://" + address.to_string();
}

void World::run_until(const std::function<bool()>& done) {
  const transport::TimePoint end = now() + 60s;
  while (!done()) {
    if (now() >= end) FAIL("gave up waiting");
    loop_.progress(kind_ == "sim" ? end - now() : 5ms);
  }
}

void World::run_for(transport::Duration time) {
  const transport::TimePoint end = now() + time;
  while (now() < end) loop_.progress(end - now());
  loop_.progress();
}

Rig::Rig(RigOptions options)
    : World(options.kind, options.sim), server(for_rig(std::move(options.server), *this, log)) {
  test_service_ = test_program::make_test_service(server);
  address = must(server.listen(url(any_address()) + options.query));
}

Client Rig::connect(const std::string& query, ClientOptions options) {
  options.loop = &loop();
  return must(Client::connect(address + query, options));
}

void Rig::hold(std::uint32_t number) {
  server.add(procedure(number), [this](Request request) { held.push_back(std::move(request)); });
}

void Rig::release() {
  for (Request& request : std::exchange(held, {})) std::move(request).reply();
}

Client::Callback Outcomes::collector() {
  return [this](Result<Reply> outcome) { all.push_back(std::move(outcome)); };
}

std::size_t Outcomes::successes() const {
  std::size_t count = 0;
  for (const Result<Reply>& outcome : all) count += outcome ? 1 : 0;
  return count;
}

Call echo_call(Client& client, Bytes data, MutableBytes sink, std::uint64_t tag) {
  Call call = client.prepare(test_program::test_procedure(TEST_ECHO));
  call.args().bulk(data);
  call.args().u64(tag);
  call.expect_bulk(sink).max_results(12);
  return call;
}

void check_echo(Client& client, std::size_t size) {
  CAPTURE(size);
  const Data guard = noise(16, 99);
  const Data data = noise(size, to_u32(size));
  const std::uint64_t tag = 0x1122'3344'5566'7788 + size;
  Data memory = guard + Data(size) + guard;
  const Reply reply = must(
      client.call(echo_call(client, data, MutableBytes(memory).subspan(guard.size(), size), tag)));
  Decoder results = reply.results();
  REQUIRE(results.bulk() == size);
  REQUIRE(results.u64() == tag);
  REQUIRE((results.ok() && results.rest().empty()));
  REQUIRE(test_program::same_data(memory, guard + data + guard, true));
}

Result<Reply> null_call(Client& client) {
  return client.call(client.prepare(test_program::test_procedure(TEST_NULL)));
}

Status status_of(const Result<Reply>& outcome) { return must(error_of(outcome).rejection).status; }

}  // namespace rdmarpc::test
