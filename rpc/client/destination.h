#pragma once

#include <rdmarpc/client.h>

#include <functional>

#include "rpc/channel/reverse/wire.h"
#include "rpc/channel/settings.h"

namespace rdmarpc::detail {

/// One of the addresses in a client's URL. As a name, it can stand for several.
struct ListedAddress {
  std::string name;  ///< For messages.
  std::vector<transport::SocketAddress> resolved;
};

/// Where a client connects to, and how.
struct Destination {
  std::string name;  ///< For messages.
  std::vector<ListedAddress> addresses;
  channel::Settings settings;
  transport::Duration connect_timeout{};
  /// How long an address may be silent before its calls move. Zero if there is only one.
  transport::Duration patience{};
  std::shared_ptr<transport::Provider> provider{};  ///< Null for tcp://.

  /// If the client has handlers, this gets each new connection's reverse direction.
  using ServeReverse = std::function<void(channel::ReverseWire&, const transport::SocketAddress&)>;
  ServeReverse serve_reverse{};

  /// For a Caller's client, whose only connection is one that a server has accepted.
  struct Reverse {
    channel::ReverseWire* wire = nullptr;
    ConnectionInfo info;
  };
  std::optional<Reverse> reverse{};
};

/// Checks the options, and blocks while names are looked up.
Result<Destination> find_destination(std::string_view url, const ClientOptions& options);

}  // namespace rdmarpc::detail
