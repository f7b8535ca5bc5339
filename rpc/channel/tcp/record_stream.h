#pragma once

#include <optional>

#include "rpc/channel/outbound_message.h"
#include "rpc/channel/tcp/record_reader.h"
#include "transport/stream/send_batch.h"

namespace rdmarpc::channel {

/// RPC messages on TCP, for both roles.
class RecordStream final : transport::Stream::Events, RecordReader::Target {
 public:
  class Owner {
   public:
    virtual void on_connected() = 0;
    /// If not, call resume() when that may have changed.
    [[nodiscard]] virtual bool has_room() const { return true; }
    virtual void on_announced(std::size_t /*bytes*/, bool /*final*/) {}
    virtual void on_record(transport::Buffer& storage, Bytes record) = 0;
    /// The second and third are as RecordReader::Target's.
    [[nodiscard]] virtual bool diverts() const { return false; }
    virtual std::optional<RecordReader::Diversion> divert(Bytes /*head*/, std::size_t /*bytes*/) {
      return {};
    }
    virtual bool on_oversized(Bytes /*head*/, std::uint64_t /*bytes*/) { return false; }
    /// Everything appended so far has gone, and the owner may append() more.
    virtual void on_drained() = 0;
    virtual void on_end() = 0;
    virtual void on_hang_up() {}
    /// The last event. The stream may be destroyed inside it.
    virtual void on_closed(const Error& why) = 0;

   protected:
    ~Owner() = default;
  };

  RecordStream(transport::Context& context, transport::Socket socket, std::uint32_t limit,
               Owner& owner);

  void start() { stream_.start(); }
  void close(Error why);
  [[nodiscard]] bool closed() const { return failure_.has_value(); }
  [[nodiscard]] const transport::SocketAddress& peer() const { return stream_.peer(); }
  [[nodiscard]] transport::Traffic traffic() const { return stream_.traffic(); }
  void resume();
  void give_up_diversion() { reader_.give_up_diversion(); }

  /// Leads to on_drained().
  void want_to_send() { flusher_.schedule(); }
  /// Borrows the message's memory.
  void append(const OutboundMessage& message);
  transport::SendBatch& batch() { return batch_; }

 private:
  void on_connected() override { owner_.on_connected(); }
  bool on_readable() override;
  void on_writable() override;
  void on_failed(Error error) override { close(std::move(error)); }
  void on_end() override;
  void on_hang_up() override { owner_.on_hang_up(); }
  [[nodiscard]] bool wants_record() const override { return !closed() && owner_.has_room(); }
  void on_record(transport::Buffer& storage, Bytes record) override;
  void on_announced(std::size_t bytes, bool final) override { owner_.on_announced(bytes, final); }
  bool on_oversized(Bytes head, std::uint64_t bytes) override {
    return owner_.on_oversized(head, bytes);
  }
  std::optional<RecordReader::Diversion> divert(Bytes head, std::size_t bytes) override {
    return owner_.divert(head, bytes);
  }
  template <typename Work>
  void close_if_out_of_memory(Work work) {
    if (!transport::had_memory(work)) close(transport::out_of_memory());
  }
  void flush();

  Owner& owner_;

  transport::Stream stream_;
  RecordReader reader_;
  transport::SendBatch batch_;
  bool paused_ = false;
  bool ended_ = false;
  bool blocked_ = false;
  std::optional<Error> failure_;
  transport::Task flusher_;
  transport::Task resumer_;
  transport::Task closer_;
};

}  // namespace rdmarpc::channel
