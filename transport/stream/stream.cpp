#include "transport/stream/stream.h"

#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

namespace rdmarpc::transport {
namespace {

using namespace std::chrono_literals;

constexpr int kSocketFlags = SOCK_NONBLOCK | SOCK_CLOEXEC;
constexpr int kAcceptsPerTurn = 64;
constexpr Duration kAcceptPause = 100ms;

void enable(const Descriptor& socket, int level, int option) {
  const int on = 1;
  setsockopt(socket.get(), level, option, &on, sizeof on);
}

/// The peer's kernel answers the probes, so a client that is merely idle stays connected.
void keep_alive(const Descriptor& socket, Duration timeout, bool limits_sending) {
  const auto set = [&](int option, std::int64_t value) {
    const int narrow = static_cast<int>(value);
    setsockopt(socket.get(), IPPROTO_TCP, option, &narrow, sizeof narrow);
  };
  timeout = std::clamp<Duration>(timeout, 3s, 24h);
  enable(socket, SOL_SOCKET, SO_KEEPALIVE);
  set(TCP_KEEPIDLE, timeout / 3s);
  set(TCP_KEEPINTVL, timeout / 3s);
  set(TCP_KEEPCNT, 2);
  if (limits_sending) set(TCP_USER_TIMEOUT, timeout / 1ms);
}

bool is_exhaustion(int error) {
  return error == EMFILE || error == ENFILE || error == ENOBUFS || error == ENOMEM;
}

/// Without the right to, or a free port, the socket stays as it is.
bool bind_privileged_port(const Descriptor& socket, SocketAddress local, std::mt19937& random) {
  constexpr std::uint32_t kFirst = 665;  // The range of Linux's own RPC client.
  constexpr std::uint32_t kCount = 1024 - kFirst;
  const std::uint64_t start = random();
  for (std::uint32_t i = 0; i < kCount; ++i) {
    local.set_port(static_cast<std::uint16_t>(kFirst + (start + i) % kCount));
    if (bind(socket.get(), local.get(), local.size()) == 0) return true;
    if (errno != EADDRINUSE) break;
  }
  return false;
}

/// False if the route's source cannot be used.
bool bind_own_end(const Socket& socket, std::mt19937& random) {
  SocketAddress any;
  any.get()->sa_family = static_cast<sa_family_t>(socket.peer.family());
  const SocketAddress local = socket.route.source.value_or(any);
  if (socket.privileged_port && bind_privileged_port(socket.descriptor, local, random)) return true;
  return !socket.route.source || bind(socket.descriptor.get(), local.get(), local.size()) == 0;
}

void set_traffic_class(const Socket& socket) {
  if (!socket.route.traffic_class) return;
  const int value = *socket.route.traffic_class;
  const bool is_ipv6 = socket.peer.family() == AF_INET6;
  setsockopt(socket.descriptor.get(), is_ipv6 ? IPPROTO_IPV6 : IPPROTO_IP,
             is_ipv6 ? IPV6_TCLASS : IP_TOS, &value, sizeof value);
}

msghdr message_of(std::span<iovec> pieces) {
  msghdr message{};
  message.msg_iov = pieces.data();
  message.msg_iovlen = pieces.size();
  return message;
}

class TcpListener final : public Listener {
 public:
  TcpListener(Loop& loop, AcceptHandler<Socket> on_accept)
      : on_accept_(std::move(on_accept)),
        watch_(loop, [this](std::uint32_t) { accept_waiting(); }),
        pause_(loop, [this] { watch_.change(EPOLLIN); }) {}

  Result<> open(const SocketAddress& address) {
    socket_ = Descriptor(socket(address.family(), SOCK_STREAM | kSocketFlags, 0));
    if (socket_) {
      enable(socket_, SOL_SOCKET, SO_REUSEADDR);
      // So that 0.0.0.0 and [::] can be two listeners.
      if (address.family() == AF_INET6) enable(socket_, IPPROTO_IPV6, IPV6_V6ONLY);
    }
    if (!socket_ || bind(socket_.get(), address.get(), address.size()) != 0 ||
        listen(socket_.get(), SOMAXCONN) != 0) {
      return Error{ErrorKind::kUnreachable, errno_text()};
    }
    return watch_.start(socket_.get(), EPOLLIN);
  }

  [[nodiscard]] SocketAddress address() const override {
    SocketAddress bound;
    socklen_t size = bound.size();
    getsockname(socket_.get(), bound.get(), &size);
    return bound;
  }

 private:
  static Descriptor make_spare() { return Descriptor(eventfd(0, EFD_CLOEXEC)); }

  void accept_waiting() {
    for (int i = 0; i < kAcceptsPerTurn; ++i) {
      Socket accepted;
      socklen_t size = accepted.peer.size();
      const int fd = accept4(socket_.get(), accepted.peer.get(), &size, kSocketFlags);
      if (fd < 0) return on_error(errno);
      accepted.descriptor = Descriptor(fd);
      on_accept_(std::move(accepted));
    }
  }

  void on_error(int error) {
    if (!is_exhaustion(error)) return;
    // A spare descriptor lets the peer be refused, and not left to wait in the backlog.
    spare_ = {};
    const bool refused =
        static_cast<bool>(Descriptor(accept4(socket_.get(), nullptr, nullptr, kSocketFlags)));
    const bool none_waits = !refused && errno == EAGAIN;
    spare_ = make_spare();
    if (none_waits) return;
    if (!refused) {
      watch_.change(0);  // Or the loop would spin.
      pause_.start(kAcceptPause);
    }
    on_accept_(Error{
        ErrorKind::kNoResources,
        errno_text(error) +
            (error == EMFILE ? "; raise 'ulimit -n', or LimitNOFILE= in a systemd unit" : "")});
  }

  AcceptHandler<Socket> on_accept_;
  Descriptor spare_ = make_spare();
  Descriptor socket_;
  Watch watch_;
  Timer pause_;
};

}  // namespace

Result<std::unique_ptr<Listener>> listen_tcp(Loop& loop, const SocketAddress& address,
                                             AcceptHandler<Socket> on_accept) {
  auto listener = std::make_unique<TcpListener>(loop, std::move(on_accept));
  if (const Result<> opened = listener->open(address); !opened) return opened.error();
  return std::unique_ptr<Listener>(std::move(listener));
}

Stream::Stream(Context& context, Socket socket, Events& events)
    : context_(context),
      events_(events),
      socket_(std::move(socket)),
      watch_(
          *context.loop,
          [this](std::uint32_t ready) {
            if (!had_memory([&] { on_events(ready); })) fail(out_of_memory());
          },
          [this] { return read_directly(); }) {}

bool Stream::read_directly() {
  bool any = true;
  if (!had_memory([&] { any = connected_ && reading_ && events_.on_readable(); })) {
    fail(out_of_memory());
  }
  return any;
}

void Stream::start() {
  was_reset_ = false;
  connected_ = static_cast<bool>(socket_.descriptor);
  connected_ ? set_traffic_class(socket_) : connect();
  if (!socket_.descriptor) return;
  enable(socket_.descriptor, IPPROTO_TCP, TCP_NODELAY);
  // A server may hold a client back by not reading, for as long as it likes.
  keep_alive(socket_.descriptor, socket_.peer_timeout, connected_);
  const Result<> watching = watch_.start(socket_.descriptor.get(), connected_ ? EPOLLIN : EPOLLOUT);
  if (!watching) return fail(watching.error());
  if (connected_) events_.on_connected();
}

void Stream::connect() {
  socket_.descriptor = Descriptor(socket(peer().family(), SOCK_STREAM | kSocketFlags, 0));
  if (!socket_.descriptor) return fail(errno);
  set_traffic_class(socket_);
  if (!bind_own_end(socket_, context_.random)) return fail(unusable_source(errno_text()));
  if (::connect(socket_.descriptor.get(), peer().get(), peer().size()) != 0 &&
      errno != EINPROGRESS) {
    fail(errno);
  }
}

void Stream::close() {
  watch_.stop();
  socket_.descriptor = {};
}

void Stream::set_reading(bool reading) {
  reading_ = reading;
  update_watch();
}

Traffic Stream::traffic() const {
  int queued = 0;
  ioctl(socket_.descriptor.get(), SIOCOUTQ, &queued);
  const auto unacknowledged = std::min(static_cast<std::uint64_t>(queued), sent_);
  return {received_, sent_ - unacknowledged, unacknowledged};
}

std::size_t Stream::receive(std::span<iovec> into) {
  if (!socket_.descriptor) return 0;
  const int fd = socket_.descriptor.get();
  msghdr message = message_of(into);
  const ssize_t got =
      into.size() == 1 ? recv(fd, into[0].iov_base, into[0].iov_len, 0) : recvmsg(fd, &message, 0);
  if (got > 0) {
    received_ += static_cast<std::size_t>(got);
    return static_cast<std::size_t>(got);
  }
  if (got == 0) {
    hung_up_ = true;
    set_reading(false);
    events_.on_end();
  } else if (errno != EAGAIN && errno != EINTR) {
    fail(errno);
  }
  return 0;
}

std::size_t Stream::send(std::span<iovec> from) {
  if (!socket_.descriptor) return 0;
  const int fd = socket_.descriptor.get();
  const msghdr message = message_of(from);
  const ssize_t result = from.size() == 1
                             ? ::send(fd, from[0].iov_base, from[0].iov_len, MSG_NOSIGNAL)
                             : sendmsg(fd, &message, MSG_NOSIGNAL);
  if (result < 0 && errno != EAGAIN && errno != EINTR) {
    fail(errno);
    return 0;
  }
  ++context_.counters.posts;
  const auto sent = static_cast<std::size_t>(std::max<ssize_t>(result, 0));
  std::size_t offered = 0;
  for (const iovec& piece : from) offered += piece.iov_len;
  sent_ += sent;
  blocked_ = sent < offered;
  update_watch();
  return sent;
}

void Stream::on_events(std::uint32_t events) {
  if (events == Watch::kLost) {
    return fail({ErrorKind::kNoResources, "the kernel had no room to watch the socket"});
  }
  if (!connected_) {
    if (const int error = pending_error(); error != 0) return fail(error);
    connected_ = true;
    update_watch();
    return events_.on_connected();
  }
  // Read first even after an error: the peer's last message may say why it left.
  const bool broken = (events & (EPOLLERR | EPOLLHUP)) != 0;
  if (reading_ && (broken || (events & EPOLLIN) != 0)) {
    events_.on_readable();
  } else if (broken) {
    const int error = pending_error();
    return fail(error != 0 ? error : ECONNRESET);
  } else if ((events & EPOLLRDHUP) != 0) {
    hung_up_ = true;
    update_watch();
    events_.on_hang_up();
  }
  if (socket_.descriptor && (events & EPOLLOUT) != 0) events_.on_writable();
}

void Stream::fail(int error) {
  was_reset_ = error == ECONNRESET || error == EPIPE;
  const ErrorKind kind = connected_ ? ErrorKind::kDisconnected : ErrorKind::kUnreachable;
  fail({.kind = is_exhaustion(error) ? ErrorKind::kNoResources : kind,
        .message = errno_text(error),
        .code = connected_ ? std::error_code() : std::error_code(error, std::generic_category())});
}

void Stream::fail(Error error) {
  close();
  events_.on_failed(std::move(error));
}

void Stream::update_watch() {
  const std::uint32_t paused = hung_up_ ? 0 : std::uint32_t{EPOLLRDHUP};
  watch_.change((reading_ ? std::uint32_t{EPOLLIN} : paused) |
                (blocked_ ? std::uint32_t{EPOLLOUT} : 0));
}

int Stream::pending_error() const {
  int error = 0;
  socklen_t size = sizeof error;
  getsockopt(socket_.descriptor.get(), SOL_SOCKET, SO_ERROR, &error, &size);
  return error;
}

}  // namespace rdmarpc::transport
