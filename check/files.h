// Makes and reads the checks' files with Short messages alone, so that a check tests only the
// chunks that it sends itself.
#pragma once

#include "check/peer.h"

namespace rdmarpc::check {

struct File {
  nfs3::Handle handle;
  Data content;  ///< Of a symbolic link, its path.
};

/// Returns the results.
Data ask(Peer& peer, const nfs3::Request& request);
nfs3::Handle look_up(Peer& peer, std::string_view name);

/// With `size` random bytes.
File make_file(Peer& peer, std::size_t size = 0);
/// What FSINFO allows for a READ and a WRITE, up to 1 MiB.
std::size_t largest_transfer_bytes(Peer& peer, const File& file);
/// A path for a symbolic link, whose length is not a multiple of four.
Data random_path(Session& session);

/// The bytes of an item that has stayed in the Payload stream.
Data inline_data(const nfs3::Item& item);
/// Ends the check unless the two are equal. `what` names the first.
void require_same(std::string_view what, Bytes found, Bytes expected);
/// The same for what a READ returned, which may be less than there was.
void require_read(Bytes found, Bytes expected);
/// Ends the check unless the file holds the part of `data` that a WRITE's results claim, and no
/// more. Returns the size of that part.
std::size_t require_stored(Peer& peer, const File& file, Bytes data, Bytes write_results);

}  // namespace rdmarpc::check
