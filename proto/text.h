#pragma once

#include <string>
#include <string_view>

/// Turns bytes from a peer, a file or a flag into text that is safe in a log and on a terminal.
/// Never give such bytes to fmt's debug format: fmt 9 aborts on some that are not UTF-8.
namespace rdmarpc {

/// For a name or a value inside a message: in double quotes, with C's escapes for quotes,
/// backslashes, control characters and bytes that are not UTF-8.
std::string in_quotes(std::string_view bytes);

/// For a whole message, such as another library's: escapes only what cannot be printed, so it
/// leaves the result of in_quotes() as it is.
std::string printable(std::string_view bytes);

}  // namespace rdmarpc
