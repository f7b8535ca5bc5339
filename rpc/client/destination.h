#pragma once

#include <rdmarpc/client.h>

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
};

/// Checks the options, and blocks while names are looked up.
Result<Destination> find_destination(std::string_view url, const ClientOptions& options);

}  // namespace rdmarpc::detail
