// From a Place to a file, or to a name in a directory.
#pragma once

#include "nfs/client/calls.h"

namespace rdmarpc::nfs::detail {

/// Where the answer about a file may come from. The directories on its path may always be cached.
enum class Source : std::uint8_t { kCache, kServer };

/// A name in a directory. It need not exist.
struct Spot {
  Handle directory;
  std::string name;
};

/// The part of an absolute path that follows the export's. Throws if it does not get there.
std::string_view below_export(std::string_view export_path, std::string_view path);

Step<File> stat(Job& job, const Handle& file, Source source);
Step<File> look_up(Job& job, const Handle& directory, std::string_view name, Source source,
                   Cache::Need need = Cache::Need::kAttributes);
Step<std::string> read_link(Job& job, const Handle& link);

Step<File> find(Job& job, const Place& file, LastLink last, Source source);
/// Makes no call for a Place that is a handle.
Step<Handle> handle_of(Job& job, const Place& file, LastLink last, Source source);
Step<Spot> spot_of(Job& job, const Place& name);

}  // namespace rdmarpc::nfs::detail
