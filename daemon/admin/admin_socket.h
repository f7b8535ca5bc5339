#pragma once

#include <functional>
#include <string>
#include <thread>

#include "transport/loop/descriptor.h"

namespace rdmarpc {

/// A socket that the daemon's user, its group and root can open. It has a thread of its own.
class AdminSocket {
 public:
  using Handler = std::function<std::string(const std::string& request)>;

  /// It replaces only a socket that nobody listens on. Throws std::exception.
  AdminSocket(std::string path, Handler handler);
  AdminSocket(const AdminSocket&) = delete;
  AdminSocket& operator=(const AdminSocket&) = delete;
  ~AdminSocket();

 private:
  void serve(const std::stop_token& stop);
  void answer(const transport::Descriptor& client) const;

  std::string path_;
  Handler handler_;
  transport::Descriptor socket_;
  std::jthread thread_;
};

}  // namespace rdmarpc
