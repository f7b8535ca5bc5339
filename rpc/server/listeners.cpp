#include "rpc/server/listeners.h"

#include <fmt/core.h>

namespace rdmarpc::detail {
namespace {

constexpr std::chrono::seconds kDeviceRetry{1};

}  // namespace

Listeners::Listeners(ServerLoop& home, LimitedLog& log, UniqueFunction<void(Arrival)> on_arrival)
    : home_(home),
      log_(log),
      on_arrival_(std::move(on_arrival)),
      retry_(home.runtime().loop(), [this] { retry(); }) {}

std::string Listeners::Entry::url() const {
  return fmt::format("{}://{}", given.scheme->name, address.to_string());
}

Result<std::string> Listeners::add(const transport::Url& url,
                                   const transport::SocketAddress& address, IfNoDevice missing) {
  Entry& entry = entries_.emplace_back(Entry{url, address});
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
  const auto on_accept = [this, &entry](auto accepted) {
    if (!accepted) return on_error(entry, accepted.error());
    const transport::SocketAddress peer = accepted->peer;
    on_arrival_({entry.given, peer, *std::move(accepted)});
  };
  transport::Provider* const provider = home_.provider(*entry.given.scheme);
  entry.listener.reset();
  Result<std::unique_ptr<transport::Listener>> listener =
      provider != nullptr
          ? provider->listen_on_route(entry.address, entry.given.tuning.route(), on_accept)
          : transport::listen_tcp(home_.runtime().loop(), entry.address, on_accept);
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
  retry_.start(kDeviceRetry);
  entry.last_failure = why.message;
  log_.write(LogLevel::kWarning,
             fmt::format("{} waits for a device: {}", entry.url(), why.message));
}

void Listeners::retry() {
  for (Entry& entry : entries_) {
    if (entry.has_device) continue;
    retry_.start(kDeviceRetry);
    if (const Result<> opened = open(entry)) {
      log_.write(LogLevel::kInfo,
                 fmt::format("{} has its device, and takes connections", entry.url()));
    } else {
      const std::string& why = opened.error().message;
      if (std::exchange(entry.last_failure, why) != why)
        log_.write(LogLevel::kWarning, fmt::format("{} still waits: {}", entry.url(), why));
    }
  }
}

std::vector<ListenerStatus> Listeners::status() const {
  std::vector<ListenerStatus> all;
  for (const Entry& entry : entries_) all.push_back({entry.url(), entry.has_device});
  return all;
}

void Listeners::stop() {
  retry_.stop();
  entries_.clear();
}

}  // namespace rdmarpc::detail
