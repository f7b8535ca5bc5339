#include "nfs/server/v4/pseudo.h"

#include <fmt/format.h>
#include <sodium.h>

#include <filesystem>

#include "proto/text.h"

namespace rdmarpc::nfs::v4 {
namespace {

constexpr std::byte kPseudoFormat{0x80};
constexpr std::size_t kPseudoHeadBytes = 4;
constexpr std::size_t kPseudoHandleBytes = kPseudoHeadBytes + crypto_generichash_BYTES_MIN;

Place pseudo_directory(const std::string& path) {
  server::SignedHandle handle(kPseudoHandleBytes);
  handle.front() = kPseudoFormat;
  crypto_generichash(reinterpret_cast<unsigned char*>(&handle[kPseudoHeadBytes]),
                     crypto_generichash_BYTES_MIN,
                     reinterpret_cast<const unsigned char*>(path.data()), path.size(), nullptr, 0);
  return {.handle = handle, .path = path};
}

/// The name in `directory` that leads to `path`. Empty if none does.
std::string_view name_towards(std::string_view directory, std::string_view path) {
  if (directory == "/") directory = {};
  if (!path.starts_with(directory) || !path.substr(directory.size()).starts_with('/')) return {};
  path.remove_prefix(directory.size() + 1);
  return path.substr(0, path.find('/'));
}

std::array<std::string_view, 2> spellings_of(const server::ServedExport& share) {
  return {share.path, share.real_path};
}

bool is_at(const server::ServedExport& share, const std::string& path) {
  return share.path == path || share.real_path == path;
}

bool is_below(const server::ServedExport& share, const std::string& directory) {
  return std::ranges::any_of(spellings_of(share), [&](std::string_view path) {
    return !name_towards(directory, path).empty();
  });
}

}  // namespace

bool PseudoFileSystem::has_format(Bytes handle) {
  return handle.size() == kPseudoHandleBytes && handle.front() == kPseudoFormat;
}

std::uint64_t PseudoFileSystem::number_of(const std::string& path) {
  // Programs of 32 bits must be able to pass through.
  const Place directory = pseudo_directory(path);
  return XdrReader(directory.handle_bytes().subspan(kPseudoHeadBytes)).u32() | 1;
}

bool PseudoFileSystem::sees(const server::ServedExport& share) const {
  const server::Admission admission = exports_.check(share, request_, true);
  require(admission.error != EAGAIN, NFS4ERR_DELAY);
  return admission.admits_address() && share.files;
}

Place PseudoFileSystem::root() const { return at("/").value_or(pseudo_directory("/")); }

std::optional<Place> PseudoFileSystem::at(const std::string& path) const {
  bool leads_on = false;
  for (const server::ServedExport& share : exports_.all()) {
    if (is_at(share, path) && sees(share)) return place_in(share, share.files->root());
    leads_on = leads_on || (is_below(share, path) && sees(share));
  }
  return leads_on ? std::optional(pseudo_directory(path)) : std::nullopt;
}

Place PseudoFileSystem::enter(const std::string& path) const {
  if (std::optional<Place> found = at(path)) {
    require(found->share == nullptr || !exports_.finds_replaced(*found->share), NFS4ERR_NOENT);
    return std::move(*found);
  }
  const auto hidden = std::ranges::find_if(exports_.all(), [&](const server::ServedExport& share) {
    return is_at(share, path) || is_below(share, path);
  });
  const bool is_exported = hidden != exports_.all().end();
  if (!is_exported || exports_.admit(*hidden, request_, true).error == 0) {
    exports_.log(LogLevel::kWarning,
                 fmt::format("{}: refused {}: {}", request_.peer(), in_quotes(path),
                             is_exported ? "the export's directory or file system is not there"
                                         : "it is not exported"));
  }
  throw Refusal(NFS4ERR_NOENT);
}

Place PseudoFileSystem::open(Bytes handle) const {
  const auto has_handle = [&](const Place& place) {
    return std::ranges::equal(place.handle_bytes(), handle);
  };
  if (Place top = pseudo_directory("/"); has_handle(top)) return top;
  for (const server::ServedExport& share : exports_.all()) {
    for (const std::filesystem::path spelling : spellings_of(share)) {
      for (auto above = spelling.parent_path(); above.has_relative_path();
           above = above.parent_path()) {
        if (Place place = pseudo_directory(above); has_handle(place) && sees(share)) return place;
      }
    }
  }
  throw Refusal(NFS4ERR_STALE);
}

std::set<std::string> PseudoFileSystem::names_in(const std::string& path) const {
  std::set<std::string> names;
  for (const server::ServedExport& share : exports_.all()) {
    for (const std::string_view spelling : spellings_of(share)) {
      const std::string_view name = name_towards(path, spelling);
      if (!name.empty() && sees(share)) names.emplace(name);
    }
  }
  return names;
}

Metadata PseudoFileSystem::attributes(const std::string& path) const {
  const Time made = exports_.made_at();
  return {{.type = FileType::kDirectory,
           .mode = 0555,
           .links = 2,
           .file_id = number_of(path),
           .accessed = made,
           .modified = made,
           .changed = made}};
}

}  // namespace rdmarpc::nfs::v4
