// What happens with time: leases and the grace period end, and the record of clients is written.
#include <fmt/format.h>
#include <sodium.h>
#include <sys/utsname.h>

#include "nfs/server/v4/state/state.h"
#include "proto/text.h"
#include "transport/loop/out_of_memory.h"

namespace rdmarpc::nfs::v4 {
namespace {

constexpr std::chrono::milliseconds kLookPeriod{250};
/// A longer gap between two looks means that this process was not running.
constexpr std::chrono::seconds kLongestGap{2};

std::string hexadecimal_digest(const std::string& text) {
  return fmt::format("{:02x}", fmt::join(digest_of(text), ""));
}

std::string host_name() {
  utsname host{};
  uname(&host);
  return host.nodename;
}

template <typename Parts, typename Predicate>
Availability availability_of(const Parts& parts, Predicate is_there) {
  if (std::ranges::all_of(parts, is_there)) return Availability::kWhole;
  return std::ranges::any_of(parts, is_there) ? Availability::kPartial : Availability::kNone;
}

bool is_not_awaited(const server::ServedExport& share) {
  return share.presence != Presence::kAwaited;
}

}  // namespace

State::State(const HandleKey& key, const ServiceOptions& options,
             std::shared_ptr<const server::CurrentExports> exports, server::Log log)
    : exports_(std::move(exports)),
      log_(std::move(log)),
      lease_(std::max(options.lease, std::chrono::seconds(1))),
      record_(options.state_directory, options.instance),
      // Linux reclaims only from a server whose scope has stayed the same.
      scope_(hexadecimal_digest("scope " + std::string(key.secret.begin(), key.secret.end()) +
                                record_.name())),
      major_id_(hexadecimal_digest(scope_ + host_name())),
      boot_(1 + randombytes_uniform(UINT32_MAX - 1)) {
  ClientRecord::Content earlier = record_.load();
  awaited_ = std::move(earlier.clients);
  // A client may not call before the lease that it was last given is nearly over.
  earlier_lease_ = std::clamp<std::chrono::seconds>(
      earlier.lease, lease_, std::max<std::chrono::seconds>(lease_, std::chrono::hours(1)));
  last_look_ = Clock::now();
  grace_end_ = last_look_ + earlier_lease_;
  latest_grace_end_ = grace_end_ + earlier_lease_;
  if (!awaited_.empty()) {
    log_(LogLevel::kInfo,
         fmt::format(
             "new opens and locks wait for up to {} s, until earlier clients of NFS version 4 "
             "have reclaimed theirs (clients: {})",
             earlier_lease_.count(), awaited_.size()));
  }
  keeper_ = std::jthread([this](const std::stop_token& stop) { keep(stop); });
}

State::~State() {
  keeper_.request_stop();
  keeper_.join();
  disposals_.clear();
}

void State::set_limits(const ServiceLimits& limits) {
  const std::scoped_lock lock(mutex_);
  limits_ = limits;
}

void State::set_listeners(std::span<const ListenerStatus> listeners) {
  const std::scoped_lock lock(mutex_);
  listeners_ = availability_of(listeners, &ListenerStatus::has_device);
  claim_record();
}

/// Without a file of its own, a second service that starts first next time would take the other's
/// record. But one that fails to start must leave none: it may be the first one, started twice.
void State::claim_record() {
  if (!record_.is_second() || record_version_ > 0) return;
  ++record_version_;
  keeper_has_work_.notify_one();
  log_(LogLevel::kInfo,
       fmt::format("this is not the first daemon with its state directory, so it records its "
                   "clients in {}",
                   record_.name()));
}

State::Change::~Change() {
  if (state_.stored_version_ < state_.record_version_) {
    state_.keeper_has_work_.notify_one();
    const std::uint64_t needed =
        std::max(state_.loss_version_, gainer_ != nullptr ? gainer_->recorded_at : 0);
    state_.is_stored_.wait(lock_, [&] { return state_.stored_version_ >= needed; });
  }
  lock_.unlock();
  if (!remains.empty()) state_.dispose(std::move(remains));
}

void State::dispose(Remains remains) {
  for (auto& [number, held] : remains.locks) {
    held.in_storage.reset();
    if (held.ranges.all().empty()) continue;
    const std::scoped_lock lock(mutex_);
    transport::had_memory([&] { wake_waiters(*held.file); });
  }
}

/// Each file system gets a thread, so that one that is stuck holds up no other's locks.
void State::dispose_later(Remains remains) {
  std::map<const FileSystem*, std::shared_ptr<Remains>> parts;
  const auto divide = [&](auto Remains::* kind) {
    auto& states = remains.*kind;
    while (!states.empty()) {
      std::shared_ptr<Remains>& part = parts[states.begin()->second.file->files.get()];
      if (!part) part = std::make_shared<Remains>();
      ((*part).*kind).insert(states.extract(states.begin()));
    }
  };
  divide(&Remains::locks);
  divide(&Remains::opens);
  disposals_.remove_if([](const std::future<void>& disposal) {
    return disposal.wait_for(Clock::duration()) == std::future_status::ready;
  });
  for (const auto& each : parts) {
    const auto job = [this, part = each.second] { dispose(std::move(*part)); };
    try {
      disposals_.push_back(std::async(std::launch::async, job));
    } catch (const std::system_error&) {
      job();
    }
  }
}

void State::keep(const std::stop_token& stop) {
  const auto has_changes = [this] { return stored_version_ < record_version_; };
  const auto has_clients = [this] { return !clients_.empty() || !awaited_.empty(); };
  std::unique_lock lock(mutex_);
  while (keeper_has_work_.wait(lock, stop, [&] { return has_clients() || has_changes(); })) {
    keeper_has_work_.wait_until(lock, stop, last_look_ + kLookPeriod, has_changes);
    if (stop.stop_requested()) break;
    Remains remains;
    std::shared_ptr<const server::Exports> exports;  // Letting go of them can wait for a disk.
    if (const Clock::time_point now = Clock::now(); now >= last_look_ + kLookPeriod) {
      exports = exports_->get();
      transport::had_memory([&] {
        look(now, *exports, remains);
        if (seen_exports_.lock() != exports) forget_unexported(*exports, remains);
        seen_exports_ = exports;
      });
    }
    if (has_changes()) write_record(lock);
    lock.unlock();
    transport::had_memory([&] { dispose_later(std::move(remains)); });
    exports.reset();
    lock.lock();
  }
  // The next start need not wait for a client that has nothing to reclaim.
  for (const auto& [id, client] : clients_) {
    if (client->is_confirmed && client->opens.empty() && recorded_.erase(client->digest) > 0)
      ++record_version_;
  }
  if (has_changes()) write_record(lock);
}

void State::write_record(std::unique_lock<std::mutex>& lock) {
  const std::uint64_t version = record_version_;
  try {
    ClientRecord::Content content{awaited_.empty() ? lease_ : earlier_lease_, recorded_};
    content.clients.insert(awaited_.begin(), awaited_.end());
    lock.unlock();
    record_.store(content);
  } catch (const std::exception& error) {
    transport::had_memory([&] {
      log_(LogLevel::kError,
           fmt::format("{}; NFS clients may lose their locks at a restart", error.what()));
    });
  }
  if (!lock) lock.lock();
  stored_version_ = version;
  is_stored_.notify_all();
}

void State::look(Clock::time_point now, const server::Exports& exports, Remains& remains) {
  // Clients could not be heard meanwhile, and their calls may be waiting in the sockets.
  const Clock::duration gap = now - std::exchange(last_look_, now);
  const Clock::duration pause = gap > kLongestGap ? gap : Clock::duration();
  if (!awaited_.empty()) {
    const Availability reach = std::min(listeners_, availability_of(exports.all(), is_not_awaited));
    put_off_end_of_grace(gap, gap > kLongestGap ? Availability::kNone : reach);
    if (now >= grace_end_) end_grace();
  }

  for (auto next = clients_.begin(); next != clients_.end();) {
    ClientState& client = *next++->second;
    client.renewed = std::min(client.renewed + pause, now);
    if (client.has_lease && !client.opens.empty())
      record(client);  // It may be back from a silence.
    // A write that is still running must not land under the next owner's lock.
    if (client.has_lease && client.running_calls == 0 && now - client.renewed > lease_) {
      end_lease(client, remains);
    } else if (client.told_of_revoked && client.has_lease &&
               now - *client.told_of_revoked > lease_) {
      forget_revoked(client);  // It no longer knows them, and would hear of them for ever.
    }
  }
  for (const std::weak_ptr<FileState>& weak : std::exchange(locked_locally_, {})) {
    const std::shared_ptr<FileState> file = weak.lock();
    if (file) wake_waiters(*file);
  }
}

/// After a boot, a disk or a device can come late, and no client can reclaim without it. While only
/// some are missing, the wait holds up the others' clients, and so has a bound.
void State::put_off_end_of_grace(Clock::duration elapsed, Availability meanwhile) {
  if (meanwhile == Availability::kWhole) return;
  if (meanwhile == Availability::kNone) latest_grace_end_ += elapsed;
  grace_end_ = std::min(grace_end_ + elapsed, latest_grace_end_);
}

/// Its opens stay, since whoever needs them comes to us. A local process that needs a lock does
/// not.
void State::end_lease(ClientState& client, Remains& remains) {
  if (client.opens.empty()) return remove_client(client, remains);
  bool has_locks = false;
  // Those that lock nothing go too, since each has a descriptor.
  for (const auto& [number, held] : client.locks) {
    client.revoked.insert(number);
    has_locks = has_locks || !held.ranges.all().empty();
  }
  client.has_lease = false;
  client.told_of_revoked.reset();
  unrecord(client, true);
  while (!client.locks.empty()) remove_lock(client.locks.begin()->second, remains);
  for (auto& [number, open] : client.opens)
    count_locks(client, -std::ssize(std::exchange(open.waiters, {})));
  if (!has_locks) return;
  log_(LogLevel::kWarning,
       fmt::format("the client {} at {} has been silent for {} s, and has lost its locks",
                   in_quotes(client.identity.owner), client.identity.address.text(),
                   lease_.count()));
}

void State::forget_revoked(ClientState& client) {
  client.revoked.clear();
  client.told_of_revoked.reset();
  if (!client.opens.empty()) record(client);
}

void State::end_grace() {
  const std::size_t missing = std::exchange(awaited_, {}).size();
  loss_version_ = ++record_version_;
  transport::had_memory([&] {
    log_(LogLevel::kInfo, missing == 0
                              ? "the grace period is over: all clients have reclaimed"
                              : fmt::format("the grace period is over (clients that did not "
                                            "come back: {})",
                                            missing));
  });
}

/// A client can no longer close such a file, and its locks would bind local processes for ever.
void State::forget_unexported(const server::Exports& exports, Remains& remains) {
  for (auto next = files_.begin(); next != files_.end();) {
    const std::shared_ptr<FileState> file = next++->second;
    const Bytes handle = std::as_bytes(std::span(file->handle));
    const server::ServedExport* const share = exports.find(server::export_of(handle).value_or(0));
    if (share != nullptr &&
        (share->presence == Presence::kAwaited || share->handles.decode(handle)))
      continue;
    while (!file->opens.empty()) remove_open(*file->opens.back(), remains);
  }
}

}  // namespace rdmarpc::nfs::v4
