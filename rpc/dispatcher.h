#pragma once

#include <map>
#include <tuple>

#include <rdmarpc/server.h>

#include "rpc/channel/server_call.h"

namespace rdmarpc::detail {

/// Takes a call to its handler, or gives it the rejection that RFC 5531 names.
class Dispatcher {
 public:
  /// False if the procedure has a handler already.
  bool add(const Procedure& procedure, Server::Handler handler);
  /// Lets a handler's exception pass, after the caller has been answered.
  void dispatch(channel::ServerCallHandle call);

 private:
  using Key = std::tuple<std::uint32_t, std::uint32_t, std::uint32_t>;

  /// Nothing for procedure 0 of a version that is served.
  [[nodiscard]] std::optional<Rejection> why_missing(const Procedure& procedure) const;

  std::map<Key, Server::Handler> handlers_;
};

}  // namespace rdmarpc::detail
