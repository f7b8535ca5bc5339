#pragma once

#include <optional>

#include "rpc/channel/outbound_message.h"

namespace rdmarpc::channel {

/// The reverse direction of one connection (RFC 8167): the server's calls, and the client's replies
/// to them. Every message travels inline. It belongs to the connection's forward channel, and one
/// party uses it: a requester in the server, or a responder in the client. For the loop's thread.
class ReverseWire {
 public:
  /// Its bytes are lent until on_message() returns.
  struct Message {
    std::uint32_t xid = 0;
    std::uint32_t credit = 0;  ///< 0 on TCP.
    Bytes rpc{};
    bool has_chunks = false;
    std::optional<Status> error{};  ///< A transport error, which has no RPC message.
  };

  class Party {
   public:
    virtual void on_message(const Message& message) = 0;
    /// The oldest message that had not gone has now.
    virtual void on_sent() = 0;
    /// The wire is being destroyed, so this may do no more than take note.
    virtual void on_wire_gone() = 0;

   protected:
    ~Party() = default;
  };

  /// What the connection allows, once it stands.
  struct Limits {
    std::uint32_t credits = 0;
    std::size_t message_bytes = 0;  ///< Of what this end sends.
    bool has_grants = false;
  };

  ReverseWire(const ReverseWire&) = delete;
  ReverseWire& operator=(const ReverseWire&) = delete;

  /// Null detaches the party.
  void attach(Party* party) { party_ = party; }
  [[nodiscard]] bool is_attached() const { return party_ != nullptr; }
  [[nodiscard]] const Limits& limits() const { return limits_; }

  [[nodiscard]] virtual bool is_open() const = 0;
  /// Closes the whole connection.
  virtual void close(Error why) = 0;
  /// Copies the message.
  virtual void send(std::uint32_t xid, const OutboundMessage& message) = 0;
  /// Answers a call that has chunks, or whose reply is too large.
  virtual void refuse(std::uint32_t xid) = 0;
  /// kLateReplies are to abandoned calls: they only give credits back.
  enum class Awaited : std::uint8_t { kNothing, kLateReplies, kReplies };
  /// For a requester, whenever that may have changed.
  virtual void await(Awaited /*what*/) {}

 protected:
  ReverseWire() = default;
  ~ReverseWire() {
    if (party_ != nullptr) party_->on_wire_gone();
  }

  void set_limits(const Limits& limits) { limits_ = limits; }
  void deliver(const Message& message) const {
    if (party_ != nullptr) party_->on_message(message);
  }
  void report_sent() const {
    if (party_ != nullptr) party_->on_sent();
  }

 private:
  Party* party_ = nullptr;
  Limits limits_;
};

}  // namespace rdmarpc::channel
