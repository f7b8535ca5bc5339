#pragma once

#include <deque>

#include "tests/support/world.h"

namespace rdmarpc::test {

/// A bare queue pair that records its events: one side of a contract test, or a peer that sends
/// whatever a test likes.
class Endpoint final : transport::QueuePair::Events {
 public:
  struct Received {
    Data message;
    std::optional<std::uint32_t> invalidated;
  };

  static transport::QueuePairOptions usual_options() {
    return {.send_slots = 256, .receives = 64, .receive_bytes = 4096, .ird = 8, .ord = 8};
  }

  explicit Endpoint(World& world, Data private_data = {})
      : world_(world), private_data_(std::move(private_data)), provider_(world.make_provider()) {}

  /// Takes the next connection; returns the URL.
  std::string listen(const transport::QueuePairOptions& options = usual_options());
  /// Waits until it is established or closed.
  void connect(const std::string& url,
               const transport::QueuePairOptions& options = usual_options());
  void stop_listening() { listener_.reset(); }

  /// Keeps a copy, binds it, and waits for that.
  transport::RemoteAddress expose(const Data& content, transport::Access access);
  /// What that memory holds now.
  [[nodiscard]] const Data& exposed(std::uint32_t key) const { return *exposed_.at(key); }
  /// Keeps a copy for as long as the endpoint lives.
  Bytes keep(const Data& content) { return kept_.emplace_back(content); }
  transport::WorkId post(const std::vector<transport::WorkRequest>& chain);
  void wait_for(transport::WorkId id);
  void send(const Data& message, std::optional<std::uint32_t> invalidate = {});
  void write(const Data& content, transport::RemoteAddress to);
  MutableBytes start_read(std::size_t size, transport::RemoteAddress from);
  Data read(std::size_t size, transport::RemoteAddress from);
  Received receive();
  /// The same, but first answers a client's request for a grant, with one credit.
  Received receive_call();
  Error wait_until_closed();

  std::optional<transport::Link> link;
  std::deque<Received> inbox;
  std::vector<transport::WorkId> completions;
  std::optional<Error> closed;

 private:
  std::vector<std::byte> private_data(const transport::Capabilities& /*unused*/) override {
    return private_data_;
  }
  void on_established(const transport::Link& established) override { link = established; }
  void on_receive(Bytes message, std::optional<std::uint32_t> invalidated) override {
    inbox.push_back({message, invalidated});
  }
  void on_complete(transport::WorkId id) override { completions.push_back(id); }
  void on_closed(const Error& why) override { closed = why; }

  World& world_;
  Data private_data_;
  transport::WorkId last_id_ = 0;
  std::deque<Data> kept_;
  std::map<std::uint32_t, Data*> exposed_;
  std::vector<transport::Buffer> sinks_;
  std::unique_ptr<transport::Provider> provider_;
  std::unique_ptr<transport::Listener> listener_;

 public:
  std::unique_ptr<transport::QueuePair> queue_pair;  ///< Last, so that it goes before its memory.
};

}  // namespace rdmarpc::test
