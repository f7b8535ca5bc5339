#include "rpc/listeners.h"

#include <fmt/core.h>

namespace rdmarpc::detail {
namespace {

constexpr std::chrono::seconds kDeviceRetry{1};

}  // namespace

Listeners::Listeners(Runtime& runtime, LimitedLog& log, Handler handler)
    : runtime_(runtime),
      log_(log),
      handler_(std::move(handler)),
      retry_(runtime.loop(), [this] { retry(); }) {}

std::string Listeners::Entry::url() const {
  return fmt::format("{}://{}", proto::scheme_name(settings.scheme), address.to_string());
}

Result<std::string> Listeners::add(const transport::SocketAddress& address,
                                   const channel::Settings& settings, IfNoDevice missing) {
  Entry& entry = entries_.emplace_back(Entry{address, settings});
  const Result<> opened = open(entry);
  if (opened) return entry.url();
  Error error = opened.error();
  if (missing == IfNoDevice::kWait && error.code == std::errc::no_such_device) {
    wait_for_device(entry, error);
    return entry.url();
  }
  error.message = fmt::format("cannot listen on {}: {}", entry.url(), error.message);
  entries_.pop_back();
  return error;
}

Result<> Listeners::open(Entry& entry) {
  const auto on_socket = [this, &entry](Result<transport::Socket> socket) {
    if (!socket) return on_error(entry, socket.error());
    handler_(socket->peer, [&](auto& resources, auto& events) {
      return channel::accept_tcp(resources, *std::move(socket), entry.settings, events);
    });
  };
  const auto on_queue_pair = [this, &entry](Result<std::unique_ptr<transport::QueuePair>> pair) {
    if (!pair) return on_error(entry, pair.error());
    handler_((*pair)->peer(), [&](auto& resources, auto& events) {
      return channel::accept_rdma(resources, *std::move(pair), entry.settings, events);
    });
  };
  std::unique_ptr<transport::Provider>& provider = providers_[entry.settings.scheme];
  if (!provider) provider = runtime_.make_provider(entry.settings.scheme);
  entry.listener.reset();
  Result<std::unique_ptr<transport::Listener>> listener =
      provider ? provider->listen(entry.address, entry.settings.queue_pair, on_queue_pair)
               : transport::listen_tcp(runtime_.loop(), entry.address, on_socket);
  if (!listener) return listener.error();
  entry.listener = *std::move(listener);
  entry.address = entry.listener->address();
  entry.has_device = true;
  return {};
}

void Listeners::on_error(Entry& entry, const Error& error) {
  if (error.code == std::errc::no_such_device) return wait_for_device(entry, error);
  log_.write(LogLevel::kError,
             fmt::format("cannot accept connections on {}: {}", entry.url(), error.message));
}

void Listeners::wait_for_device(Entry& entry, const Error& why) {
  entry.has_device = false;
  log_.write(LogLevel::kWarning,
             fmt::format("{} waits for a device: {}", entry.url(), why.message));
  retry_.start(kDeviceRetry);
}

void Listeners::retry() {
  for (Entry& entry : entries_) {
    if (entry.has_device) continue;
    if (open(entry)) {
      log_.write(LogLevel::kInfo,
                 fmt::format("{} has its device, and takes connections", entry.url()));
    } else {
      retry_.start(kDeviceRetry);
    }
  }
}

void Listeners::stop() {
  retry_.stop();
  entries_.clear();
}

}  // namespace rdmarpc::detail
