#include "tests/sim/scenario.h"

#include <fmt/core.h>
#include <netinet/in.h>
#include <rdmarpc/server.h>

#include "rpc/runtime/runtime.h"
#include "tests/sim/callers.h"

namespace rdmarpc::sim {
namespace {

using namespace std::chrono_literals;

std::string address_of(std::size_t server) { return fmt::format("127.0.0.1:{}", 20049 + server); }

enum Handler : std::uint8_t {
  kAtOnce = 1,
  kLater,
  kWorker,
  kCachedWorker,
  kCachedLater,
  kInOrder,
  kHeld
};
constexpr Procedure handled_by(std::uint32_t handler) { return {0x2000'0001, 1, handler}; }

class Scenario {
 public:
  Scenario(std::uint32_t seed, Tally& tally, bool verbose)
      : random_(seed),
        tally_(tally),
        verbose_(verbose),
        runtime_(std::make_shared<detail::Runtime>(
            transport::Context(std::make_shared<transport::VirtualClock>(), seed))),
        network_(runtime_->context(), choose_network()),
        ledger_(network_, tally) {
    runtime_->loop().claim();
    runtime_->set_providers([this](auto&, auto) { return network_.make_provider(); });
    runtime_->set_executor([this](transport::Job job) { later(pause(), std::move(job)); });
    ledger_.cache_holds_all = memory_bytes_ > kMiB;
    ledger_.servers = servers_.size();
  }

  Verdict run() {
    for (std::size_t index = 0; index < servers_.size(); ++index) start_server(index);
    for (int i = pick({1, 1, 2, 3}); i > 0; --i) add_client();
    run_with_faults();
    check_progress();
    check_return();
    return {std::move(ledger_.violations), ledger_.digest() + now().time_since_epoch().count()};
  }

 private:
  template <typename T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[random_() % choices.size()];
  }
  bool one_in(std::uint32_t count) { return random_() % count == 0; }
  Duration up_to(Duration most) { return Duration(random_() % 1000) * (most.count() / 1000); }
  Duration pause() { return up_to(pick<Duration>({0s, 20us, 200us, 3ms})); }
  std::size_t size() { return random_() % pick<std::size_t>({9, 1100, 4200, 12'000, 40'000}); }
  [[nodiscard]] transport::TimePoint now() const { return runtime_->loop().now(); }
  void later(Duration delay, transport::Job job) { network_.at(now() + delay, std::move(job)); }

  void note(const std::string& what) {
    ++tally_[what];
    say(what);
  }
  void say(std::string_view what) const {
    if (verbose_) fmt::print("{:>14} ns  {}\n", now().time_since_epoch().count(), what);
  }

  Options choose_network() {
    return {.delay = pick<Duration>({1us, 10us, 100us}),
            .bytes_per_ns = pick({0.125, 12.5}),
            .jitter = pick<Duration>({0us, 10us, 500us}),
            .revocation_time = pick<Duration>({0us, 5us, 300us}),
            .completion_delay = pick<Duration>({0us, 0us, 400us}),
            .max_send_slots = pick({1U, 2U, 7U, UINT32_MAX, UINT32_MAX}),
            .carries_private_data = !one_in(5),
            .has_windows = !one_in(4),
            .checks_credits = true};
  }

  void start_server(std::size_t index) {
    std::optional<Server>& server = servers_[index];
    const auto log = [this](LogLevel, std::string_view message) {
      say(message);
      if (message.find("the peer stalled") != std::string::npos) note("peers dropped for stalling");
    };
    const std::uint32_t loops = keeps_order_ ? 1 : pick({1U, 2U, 3U});
    if (loops > 1) note("servers with several loops");
    server.emplace(ServerOptions{.loop = &loop_,
                                 .threads = loops,
                                 .credits = credits_,
                                 .memory_bytes = memory_bytes_,
                                 .log = log,
                                 .spread = Spread::kByLoad,
                                 .reverse_credits = server_reverse_credits_});
    for (std::uint32_t handler = kAtOnce; handler <= (keeps_order_ ? kInOrder : kCachedLater);
         ++handler) {
      const bool works = handler == kWorker || handler == kCachedWorker;
      const RunOn otherwise = handler == kInOrder ? RunOn::kInOrder : RunOn::kLoop;
      server->add(
          handled_by(handler),
          [=, this](Request request) { serve(std::move(request), index, works); },
          works ? RunOn::kWorker : otherwise);
    }
    for (const Handler handler : {kCachedWorker, kCachedLater})
      server->configure(handled_by(handler), {.cache_replies = true});
    server->add(handled_by(kHeld), [this, index](Request request) {
      ledger_.serve(request, index, lives_[index]);
      held_.push_back(std::move(request));
    });
    server
        ->listen(fmt::format("iwarp://{}?ord={}&inline={}", address_of(index), pick({1, 2, 16}),
                             pick({1024, 4096})),
                 IfNoDevice::kWait)
        .value();
  }

  void stop_server(std::size_t index) {
    tally_["answers from the reply cache"] += servers_[index]->statistics().reply_cache_hits;
    servers_[index].reset();
    ++lives_[index];
  }

  void limit_credits(std::uint32_t most) {
    for (std::optional<Server>& server : servers_) {
      if (server) server->limit_credits(most);
    }
  }

  void serve(Request request, std::size_t server, bool on_worker) {
    const auto& peer = reinterpret_cast<const sockaddr_in&>(request.peer_address());
    ledger_.require(!on_worker || network_.server_has(ntohs(peer.sin_port)),
                    "a call started after its connection had closed");
    ledger_.serve(request, server, lives_[server]);
    Client* const caller = callers_.keep(request);
    if (caller == nullptr || !calls_back_ || !one_in(4)) return answer(std::move(request));
    if (one_in(2)) {
      start_reverse_call(*caller, {});
      return answer(std::move(request));
    }
    // With all forward credits held like this, the reverse direction must still move.
    note("calls that waited for a reverse call");
    start_reverse_call(*caller,
                       [request = std::move(request)]() mutable { std::move(request).reply(); });
  }

  void answer(Request request) {
    if (request.procedure().number == kAtOnce) return std::move(request).reply();
    later(pause(), [request = std::move(request)]() mutable { std::move(request).reply(); });
  }

  void start_reverse_call(Client& caller, transport::Job then) {
    constexpr std::size_t kFitsAnySend = 900;
    ++reverse_calls_;
    ledger_.start(caller,
                  {.procedure = handled_by(pick({kAtOnce, kLater, kWorker})),
                   .argument_bytes = size() % kFitsAnySend,
                   .result_bytes = size() % kFitsAnySend,
                   .bulk_argument = one_in(2),
                   .bulk_result = one_in(2),
                   .scattered = one_in(4),
                   .is_reverse = true,
                   .timeout = events_per_fault_ > 0 && one_in(20) ? pause() : 20s},
                  std::move(then));
  }

  void add_reverse_handlers(Client& client) {
    for (const Handler handler : {kAtOnce, kLater, kWorker, kHeld}) {
      client.handlers().add(
          handled_by(handler),
          [this, handler](Request request) {
            ledger_.serve(request, 0, 0);
            handler == kHeld ? held_.push_back(std::move(request)) : answer(std::move(request));
          },
          handler == kWorker ? RunOn::kWorker : RunOn::kLoop);
    }
  }

  void add_client() {
    const std::uint32_t credits = pick({1U, 2U, 8U, 32U});
    const std::uint32_t connections = pick({1U, 1U, 2U});
    std::string addresses = address_of(0);
    for (std::size_t index = 1; index < servers_.size(); ++index)
      addresses += ',' + address_of(index);
    const std::string url =
        fmt::format("iwarp://{}?ird={}&inline={}", addresses, pick({1, 3, 16}), pick({1024, 4096}));
    clients_.push_back(Client::connect(url, {.loop = &loop_,
                                             .wait_for_connection = false,
                                             .connections = connections,
                                             .credits = credits,
                                             .segment_bytes = pick({0U, 1024U, 4096U}),
                                             .reverse_credits = client_reverse_credits_})
                           .value());
    add_reverse_handlers(clients_.back());
    windows_.push_back(std::min(credits, credits_));
  }

  void start_call() {
    const std::uint32_t handler = kAtOnce + random_() % (keeps_order_ ? kInOrder : kCachedLater);
    ledger_.start(clients_[random_() % clients_.size()],
                  {.procedure = handled_by(handler),
                   .argument_bytes = size(),
                   .result_bytes = size(),
                   .bulk_argument = !one_in(4),
                   .bulk_result = !one_in(4),
                   .scattered = one_in(4),
                   .resendable = !one_in(4),
                   .cached = handler == kCachedWorker || handler == kCachedLater,
                   .keeps_address = one_in(3),
                   .via = one_in(8) ? std::optional(random_() % servers_.size()) : std::nullopt,
                   .timeout = events_per_fault_ > 0 && one_in(30) ? pause() : 100s});
  }

  void inject() {
    switch (random_() % 10) {
      case 0:
        return note(fmt::format("silent cuts during {}", network_.cut_one(true)));
      case 1:
        note("stalls");
        return network_.stall_one(up_to(pick<Duration>({1ms, 2s, 60s})));
      case 2:
      case 3:
        if (ledger_.size() > 0)
          ledger_.cancel(ledger_.size() - 1 -
                         random_() % std::min<std::size_t>(ledger_.size(), 16));
        return say("a cancellation");
      case 4:
        note("changes of the grant");
        return limit_credits(pick({1U, 2U, 4096U}));
      case 5:
        restart_due_ = true;
        return;
      case 6:
        note("lost devices");
        network_.set_device(false);
        return later(pause(), [this] { network_.set_device(true); });
      default:
        return note(fmt::format("cuts during {}", network_.cut_one(false)));
    }
  }

  bool run_until(Duration most, const std::function<bool()>& done) {
    const transport::TimePoint end = now() + most;
    while (!done() && now() < end) loop_.progress(end - now());
    return done();
  }
  void run_for(Duration time) {
    run_until(time, [] { return false; });
  }

  void run_with_faults() {
    int faults_left = events_per_fault_ > 0 ? 12 : 0;
    network_.before_event = [&] {
      if (faults_left == 0 || !one_in(events_per_fault_)) return;
      --faults_left;
      inject();
    };
    const std::size_t calls = pick({5, 40, 80});
    const auto spread = pick<Duration>({0ms, 2ms, 20ms});
    for (std::size_t i = 0; i < calls; ++i) later(up_to(spread), [this] { start_call(); });
    calls_back_ = !one_in(5);
    for (std::size_t i = 0; calls_back_ && i < calls / 2; ++i) {
      later(up_to(spread), [this] {
        if (callers_.size() > 0 && calls_back_)
          start_reverse_call(callers_.at(random_() % callers_.size()).client(), {});
      });
    }
    const auto done = [&] {
      return ledger_.size() == calls + reverse_calls_ && ledger_.pending() == 0;
    };
    while (run_until(200s, [&] { return restart_due_ || done(); }) && restart_due_) {
      note("restarts");
      const std::size_t index = random_() % servers_.size();
      stop_server(index);
      run_for(servers_.size() > 1 && one_in(2) ? up_to(3s) : pause());
      start_server(index);
      restart_due_ = false;
    }
    network_.before_event = {};
    calls_back_ = false;
    ledger_.require(done(), "a call outlived its deadline");
    ledger_.require(events_per_fault_ > 0 || ledger_.failures() == 0,
                    "a call failed without a fault");
  }

  /// A client learns that a connection is dead only by using it, so each may lose some calls first.
  void check_progress() {
    limit_credits(credits_);
    run_for(61s);
    for (std::size_t i = 0; i < clients_.size(); ++i) {
      bool recovered = false;
      for (int tries = 0; tries < 8 && !recovered; ++tries) {
        const std::size_t failures = ledger_.failures();
        for (int call = 0; call < 4; ++call)
          ledger_.start(
              clients_[i],
              {.procedure = handled_by(kAtOnce), .argument_bytes = size(), .timeout = 15s});
        run_until(20s, [&] { return ledger_.pending() == 0; });
        recovered = ledger_.failures() == failures;
      }
      ledger_.require(recovered, "calls still fail after the faults have stopped");
      if (recovered && servers_.size() > 1) check_addresses(clients_[i]);
      if (recovered) check_window(clients_[i], windows_[i]);
    }
    for (std::size_t i = 0; i < callers_.size(); ++i) check_reverse_window(callers_.at(i));
  }

  void check_reverse_window(const Caller& caller) {
    if (caller.is_gone()) return;
    const auto call = [&](Handler handler) {
      ledger_.start(caller.client(), {.procedure = handled_by(handler), .is_reverse = true});
    };
    const std::size_t failures = ledger_.failures();
    call(kAtOnce);  // It brings the grant.
    run_until(40s, [&] { return ledger_.pending() == 0; });
    const std::uint32_t window = std::min(server_reverse_credits_, client_reverse_credits_);
    for (std::uint32_t i = 0; i <= window; ++i) call(kHeld);
    run_for(500ms);
    if (!caller.is_gone()) {
      ledger_.require(held_.size() == window && ledger_.failures() == failures,
                      "a reverse credit has leaked");
      note("full reverse windows");
    }
    release_held();
  }

  /// Under a steady load, every address must carry calls again.
  void check_addresses(Client& client) {
    const std::vector<AddressStatus> before = client.addresses();
    const auto is_used = [](const AddressStatus& earlier, const AddressStatus& later) {
      return !later.is_down && later.calls > earlier.calls;
    };
    bool are_all_used = false;
    for (int round = 0; round < 40 && !are_all_used; ++round) {
      for (int call = 0; call < 8; ++call)
        ledger_.start(client, {.procedure = handled_by(kAtOnce), .resendable = true});
      run_until(40s, [&] { return ledger_.pending() == 0; });
      are_all_used = std::ranges::equal(before, client.addresses(), is_used);
      if (!are_all_used) run_for(1s);
    }
    ledger_.require(are_all_used, "an address that is back is not used");
    if (std::ranges::any_of(before, &AddressStatus::is_down)) note("addresses that came back");
  }

  void check_window(Client& client, std::uint32_t window) {
    for (std::uint32_t i = 0; i < window; ++i)
      ledger_.start(client, {.procedure = handled_by(kHeld)});
    const bool filled = run_until(500ms, [&] { return held_.size() == window; });
    ledger_.require(filled || client.statistics().calls_waiting == 0, "a credit has leaked");
    release_held();
  }

  void release_held() {
    run_until(40s, [&] {
      for (Request& request : std::exchange(held_, {})) std::move(request).reply();
      return ledger_.pending() == 0;
    });
  }

  void check_return() {
    for (const Client& client : clients_) tally_["resends"] += client.statistics().resends;
    clients_.clear();
    run_for(6min);
    for (std::optional<Server>& server : servers_) {
      const ServerStatistics left = server->statistics();
      ledger_.require(left.connections + left.calls_in_progress == 0, "a connection is left");
      ledger_.require(left.memory_bytes + left.inline_bytes + left.reply_cache_bytes == 0,
                      "memory is left");
    }
    ledger_.require(network_.clients.keys_reserved == 0, "a key is left");
    ledger_.require(network_.servers.counts.blocked_reads == 0, "a Read was posted beyond ORD");
    for (const std::string& fault : network_.faults) {
      // This is how the keys of an abandoned call protect its memory.
      const bool expected = ledger_.has_abandoned() && fault.ends_with("an invalid key");
      if (expected) note("late accesses refused");
      ledger_.require(expected, fault);
    }
    for (std::size_t index = 0; index < servers_.size(); ++index) stop_server(index);
    callers_.close();
    ledger_.close();
  }

  std::mt19937 random_;
  Tally& tally_;
  bool verbose_;
  std::uint32_t credits_ = pick({1U, 2U, 8U, 32U});
  std::uint64_t memory_bytes_ = pick<std::uint64_t>({8, 200 * kKiB, 512 * kMiB, 512 * kMiB});
  std::uint32_t events_per_fault_ = pick({0U, 10U, 50U, 50U, 300U, 300U});
  bool keeps_order_ = one_in(4);
  std::vector<int> lives_ = std::vector<int>(pick({1U, 1U, 1U, 2U, 2U, 3U}));
  std::uint32_t server_reverse_credits_ = pick({1U, 2U, 8U});
  std::uint32_t client_reverse_credits_ = pick({1U, 3U, 16U});
  bool restart_due_ = false;
  bool calls_back_ = false;
  std::size_t reverse_calls_ = 0;

  std::shared_ptr<detail::Runtime> runtime_;
  EventLoop loop_{runtime_};
  Network network_;
  Ledger ledger_;
  Callers callers_{ledger_};
  std::vector<Request> held_;
  std::vector<std::optional<Server>> servers_{lives_.size()};
  std::deque<Client> clients_;
  std::vector<std::uint32_t> windows_;
};

}  // namespace

Verdict run_scenario(std::uint32_t seed, Tally& tally, bool verbose) {
  return Scenario(seed, tally, verbose).run();
}

}  // namespace rdmarpc::sim
