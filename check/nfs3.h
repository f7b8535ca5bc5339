// The few NFSv3 procedures that the checks need (RFC 1813). The generated stubs would choose the
// chunks themselves, and hide the Payload stream that the checks must see.
#pragma once

#include <optional>
#include <string>

#include <rdmarpc/procedure.h>

#include "check/data.h"

namespace rdmarpc::check::nfs3 {

using Handle = Data;

struct Request {
  Procedure procedure;
  Data arguments;
  std::size_t item_offset = 0;  ///< Of WRITE's data or SYMLINK's path, in the arguments.
};

Request lookup(Bytes directory, std::string_view name);
Request readlink(Bytes link);
Request read(Bytes file, std::uint64_t offset, std::size_t count);
Request write(Bytes file, std::uint64_t offset, Bytes data);
/// GUARDED, so it fails if it runs twice.
Request create(Bytes directory, std::string_view name);
Request symlink(Bytes directory, std::string_view name, Bytes path);
Request readdir(Bytes directory, std::size_t count);
Request fsinfo(Bytes file);

inline constexpr std::uint32_t kOk = 0;
inline constexpr std::uint32_t kExist = 17;
std::uint32_t status_of(Bytes results);

// Each of the rest ends the check unless the results are those of a success.

/// READ's data or READLINK's path.
struct Item {
  std::uint32_t length = 0;
  Data rest;  ///< What follows the length in the Payload stream.
};

void require_success(Bytes results);
Handle decode_lookup(Bytes results);
Item decode_readlink(Bytes results);
Item decode_read(Bytes results);
/// Returns the bytes written.
std::uint32_t decode_write(Bytes results);
/// Returns the number of entries.
std::size_t decode_readdir(Bytes results);
/// Returns the size that both a READ and a WRITE may have.
std::uint32_t decode_fsinfo(Bytes results);

}  // namespace rdmarpc::check::nfs3
