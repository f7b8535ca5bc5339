// How the commands show what is on a server.
#pragma once

#include <nlohmann/json.hpp>

#include "cli/files/remote.h"

namespace rdmarpc::cli {

/// As it is, or else in quotes with escapes. A name that has a quote is itself quoted.
std::string shown_name(const std::string& name);
/// As in "directory".
std::string_view type_word(nfs::FileType type);
/// As in "drwxr-xr-x".
std::string mode_text(const nfs::Attributes& attributes);
/// Nothing unless it is a link that can be read.
std::optional<std::string> target_of(const nfs::Mount& mount, const nfs::Entry& entry);
nlohmann::ordered_json describe(const nfs::Mount& mount, const nfs::Entry& entry);
/// On one line, in ASCII. Bytes that are not UTF-8 become U+FFFD.
void print_json(const nlohmann::ordered_json& value);

}  // namespace rdmarpc::cli
