// Two file systems can give their files the same identities, so handles must depend on which one is
// at an export's path. But those that clients already have depend on nothing of the kind. So the
// state directory records the first that each path had, and only the others get a salt.
//
// The record is the symbolic link "first-volumes-1/HASH", where HASH is the path's BLAKE2b-128 in
// hexadecimal, and its target is LocalDirectory::volume. A link is made whole or not at all.
#pragma once

#include <string>

namespace rdmarpc {

/// Records `volume` if the path has none yet. True also if it is empty, or if nothing can be
/// recorded. Throws std::runtime_error if the record is damaged.
bool is_first_volume(const std::string& state_directory, const std::string& path,
                     const std::string& volume);

}  // namespace rdmarpc
