#pragma once

#include <string>
#include <vector>

#include <rdmarpc/xdr.h>

namespace rdmarpc::test {

/// The Sends in a capture of iWARP connections on Ethernet and IPv4, in order, found with our own
/// MPA and DDP codecs. Throws if anything in it does not decode.
std::vector<std::vector<std::byte>> read_sends(const std::string& path);

}  // namespace rdmarpc::test
