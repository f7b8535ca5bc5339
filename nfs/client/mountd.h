// Finding a server's MOUNT service. All of this blocks, and throws Exception.
#pragma once

#include "nfs/client/calls.h"

namespace rdmarpc::nfs::detail {

/// `url` is the mount's. Nothing if MOUNT is served on the NFS connection itself, as rdmarpcd does.
std::optional<Client> connect_to_mountd(MountCore& mount, std::string_view url,
                                        const MountOptions& options);

std::chrono::nanoseconds time_to_answer(Client& server, const Procedure& null);

/// Asks for something that a server may lack. `send` takes a timeout, and returns the outcome.
/// Such a server may stay silent or close the connection, but so does one that is overloaded or
/// restarting. So this waits until `server` answers the NULL procedure of a program that it must
/// have, and asks once more, allowing for how slow it is.
template <typename Send>
auto ask_if_present(const MountCore& mount, Client& server, const Procedure& null,
                    const Send& send) {
  auto outcome = send(mount.brief_timeout());
  if (outcome || outcome.error().rejection) return outcome;
  return send(mount.brief_timeout() + 4 * time_to_answer(server, null));
}

}  // namespace rdmarpc::nfs::detail
