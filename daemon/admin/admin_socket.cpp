#include "daemon/admin/admin_socket.h"

#include <spdlog/spdlog.h>
#include <sys/stat.h>

#include <filesystem>

#include "config/admin_socket.h"

namespace rdmarpc {
namespace {

using transport::Descriptor;

/// One client may keep the next waiting for this long.
constexpr timeval kClientPatience{2, 0};

void must_succeed(int result) {
  if (result < 0) throw std::system_error(errno, std::system_category());
}

Descriptor make_socket() {
  Descriptor made(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  must_succeed(made.get());
  return made;
}

}  // namespace

AdminSocket::AdminSocket(std::string path, Handler handler)
    : path_(std::move(path)), handler_(std::move(handler)), socket_(make_socket()) {
  namespace fs = std::filesystem;
  const sockaddr_un place = config::admin_address(path_);
  const auto* const address = reinterpret_cast<const sockaddr*>(&place);
  // Each with its mode, since the NFS service clears the umask.
  for (fs::path folder; const fs::path& name : fs::absolute(path_).parent_path()) {
    folder /= name;
    if (!fs::exists(folder)) must_succeed(mkdir(folder.c_str(), 0755));
  }
  if (fs::is_socket(fs::symlink_status(path_))) {
    if (connect(make_socket().get(), address, sizeof place) == 0)
      throw std::runtime_error("another daemon has it");
    if (errno == ECONNREFUSED) fs::remove(path_);
  }
  must_succeed(bind(socket_.get(), address, sizeof place));
  must_succeed(chmod(path_.c_str(), 0660));  // Nobody can connect before listen().
  must_succeed(listen(socket_.get(), SOMAXCONN));
  thread_ = std::jthread([this](const std::stop_token& stop) { serve(stop); });
}

AdminSocket::~AdminSocket() {
  unlink(path_.c_str());
  thread_.request_stop();
  shutdown(socket_.get(), SHUT_RDWR);
}

void AdminSocket::serve(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    // A waiting accept() has its descriptor already, so this works when the rest are used up.
    const Descriptor client(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    try {
      if (client) answer(client);
    } catch (const std::exception& error) {
      spdlog::error("cannot answer on the admin socket: {}", error.what());
    }
    if (!client && errno != EINVAL) std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
}

void AdminSocket::answer(const Descriptor& client) const {
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) {
    setsockopt(client.get(), SOL_SOCKET, option, &kClientPatience, sizeof kClientPatience);
  }
  std::array<char, 64> line{};
  if (recv(client.get(), line.data(), line.size() - 1, 0) <= 0) return;
  const std::string request = line.data();
  const std::string reply = handler_(request.substr(0, request.find('\n')));
  send(client.get(), reply.data(), reply.size(), MSG_NOSIGNAL);
}

}  // namespace rdmarpc
