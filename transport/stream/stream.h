// Non-blocking TCP, under both iwarp:// and tcp://. For the loop's thread.
#pragma once

#include <sys/uio.h>

#include <memory>
#include <span>

#include "transport/context.h"
#include "transport/listener.h"
#include "transport/route.h"

namespace rdmarpc::transport {

/// One end of a connection that is not yet in use. Without a descriptor, it is still to be made.
struct Socket {
  Descriptor descriptor{};
  SocketAddress peer{};
  bool privileged_port = false;  ///< Wanted, for one that is still to be made.
  Duration peer_timeout = std::chrono::seconds(30);
  Route route{};
};

Result<std::unique_ptr<Listener>> listen_tcp(Loop& loop, const SocketAddress& address,
                                             AcceptHandler<Socket> on_accept);

class Stream {
 public:
  class Events {
   public:
    virtual void on_connected() = 0;
    /// Returns whether there was anything to read.
    virtual bool on_readable() = 0;
    virtual void on_writable() = 0;
    /// May be called from inside any function of the stream, which then stays silent.
    virtual void on_failed(Error error) = 0;
    /// The peer will send no more. Called from inside receive().
    virtual void on_end() = 0;
    /// It has shut down while this end was not reading. There may be bytes left.
    virtual void on_hang_up() {}

   protected:
    ~Events() = default;
  };

  Stream(Context& context, Socket socket, Events& events);

  /// For an accepted socket, on_connected() is called from inside. One that connects may be
  /// started again after it has failed.
  void start();
  void close();
  void set_reading(bool reading);
  [[nodiscard]] bool was_reset() const { return was_reset_; }
  [[nodiscard]] const SocketAddress& peer() const { return socket_.peer; }

  [[nodiscard]] Traffic traffic() const;

  /// Returns the bytes received: 0 if there are none now.
  std::size_t receive(std::span<iovec> into);
  /// Returns the bytes sent. If they are not all, on_writable() follows.
  std::size_t send(std::span<iovec> from);

 private:
  void connect();
  void on_events(std::uint32_t events);
  bool read_directly();
  void fail(int error);
  void fail(Error error);
  void update_watch();
  [[nodiscard]] int pending_error() const;

  Context& context_;
  Events& events_;
  Socket socket_;
  Watch watch_;
  bool connected_ = false;
  bool reading_ = true;
  bool blocked_ = false;
  bool hung_up_ = false;
  bool was_reset_ = false;
  std::uint64_t received_ = 0;
  std::uint64_t sent_ = 0;
};

inline iovec to_iovec(Bytes bytes) { return {const_cast<std::byte*>(bytes.data()), bytes.size()}; }

}  // namespace rdmarpc::transport
