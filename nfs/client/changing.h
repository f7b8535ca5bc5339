// The changes that opening a file needs too.
#pragma once

#include "nfs/client/walking.h"

namespace rdmarpc::nfs::detail {

Step<File> create(Job& job, const Place& name, std::uint32_t mode, IfExists existing);
Step<> set_attributes(Job& job, const Handle& file, Changes changes);

}  // namespace rdmarpc::nfs::detail
