#include "nfs/server/v4/attributes.h"

#include <fmt/format.h>

#include <charconv>

#include "nfs/server/both_versions.h"

namespace rdmarpc::nfs::v4 {
namespace {

constexpr AttributeSet kSettable =
    kWriteOnly | AttributeSet{FATTR4_SIZE, FATTR4_MODE, FATTR4_OWNER, FATTR4_OWNER_GROUP};
constexpr AttributeSet kOfMinorVersion2{FATTR4_CHANGE_ATTR_TYPE, FATTR4_MODE_UMASK,
                                        FATTR4_XATTR_SUPPORT};
constexpr std::uint32_t kPersistentHandles = 0;
constexpr std::uint32_t kMonotonicChange = 0;

AttributeSet supported_in(std::uint32_t minor_version);

void put_time(XdrWriter& out, Time time) {
  const auto whole = std::chrono::floor<std::chrono::seconds>(time);
  out.u64(static_cast<std::uint64_t>(whole.time_since_epoch().count()));
  out.u32(static_cast<std::uint32_t>((time - whole).count()));
}

void put_owner(XdrWriter& out, std::uint32_t id) {
  const fmt::format_int text(id);
  out.string({text.data(), text.size()});
}

void put_set(XdrWriter& out, AttributeSet set) {
  const auto [size, words] = set.as_bitmap();
  out.u32(size);
  for (const unsigned word : std::span(words, size)) out.u32(word);
}

using Out = XdrWriter&;
using It = const Subject&;
using Getter = void (*)(Out, It);

constexpr Getter kAlwaysTrue = [](Out out, It) { out.boolean(true); };
constexpr Getter kAlwaysFalse = [](Out out, It) { out.boolean(false); };
constexpr Getter kTransferSize = [](Out out, It) { out.u64(server::kMaxTransfer); };

constexpr auto kReadable = std::to_array<std::pair<attribute4, Getter>>({
    {FATTR4_SUPPORTED_ATTRS, [](Out out, It it) { put_set(out, supported_in(it.minor_version)); }},
    {FATTR4_TYPE, [](Out out, It it) { out.words(it.file.type); }},
    {FATTR4_FH_EXPIRE_TYPE, [](Out out, It) { out.u32(kPersistentHandles); }},
    {FATTR4_CHANGE, [](Out out, It it) { out.u64(change_of(it.file)); }},
    {FATTR4_SIZE, [](Out out, It it) { out.u64(it.file.size); }},
    {FATTR4_LINK_SUPPORT, [](Out out, It it) { out.boolean(it.limits->has_links); }},
    {FATTR4_SYMLINK_SUPPORT, [](Out out, It it) { out.boolean(it.limits->has_symlinks); }},
    {FATTR4_NAMED_ATTR, kAlwaysFalse},
    {FATTR4_FSID, [](Out out, It it) { out.words(0, it.export_id.value_or(0), 0, !it.export_id); }},
    {FATTR4_UNIQUE_HANDLES, kAlwaysFalse},
    {FATTR4_LEASE_TIME, [](Out out, It it) { out.words(it.lease.count()); }},
    {FATTR4_RDATTR_ERROR, [](Out out, It) { out.u32(NFS4_OK); }},
    {FATTR4_CANSETTIME, kAlwaysTrue},
    {FATTR4_CASE_INSENSITIVE, [](Out out, It it) { out.boolean(it.limits->ignores_case); }},
    {FATTR4_CASE_PRESERVING, kAlwaysTrue},
    {FATTR4_CHOWN_RESTRICTED, kAlwaysTrue},
    {FATTR4_FILEHANDLE, [](Out out, It it) { out.opaque(it.handle); }},
    {FATTR4_FILEID, [](Out out, It it) { out.u64(it.file.file_id); }},
    {FATTR4_FILES_AVAIL, [](Out out, It it) { out.u64(it.space->available_files); }},
    {FATTR4_FILES_FREE, [](Out out, It it) { out.u64(it.space->free_files); }},
    {FATTR4_FILES_TOTAL, [](Out out, It it) { out.u64(it.space->total_files); }},
    {FATTR4_HOMOGENEOUS, kAlwaysTrue},
    {FATTR4_MAXFILESIZE, [](Out out, It it) { out.u64(it.limits->max_file_bytes); }},
    {FATTR4_MAXLINK, [](Out out, It it) { out.u32(it.limits->max_links); }},
    {FATTR4_MAXNAME, [](Out out, It it) { out.u32(it.limits->max_name_bytes); }},
    {FATTR4_MAXREAD, kTransferSize},
    {FATTR4_MAXWRITE, kTransferSize},
    {FATTR4_MODE, [](Out out, It it) { out.u32(it.file.mode); }},
    {FATTR4_NO_TRUNC, kAlwaysTrue},
    {FATTR4_NUMLINKS, [](Out out, It it) { out.u32(it.file.links); }},
    {FATTR4_OWNER, [](Out out, It it) { put_owner(out, it.file.uid); }},
    {FATTR4_OWNER_GROUP, [](Out out, It it) { put_owner(out, it.file.gid); }},
    {FATTR4_RAWDEV, [](Out out, It it) { out.words(it.file.device_major, it.file.device_minor); }},
    {FATTR4_SPACE_AVAIL, [](Out out, It it) { out.u64(it.space->available_bytes); }},
    {FATTR4_SPACE_FREE, [](Out out, It it) { out.u64(it.space->free_bytes); }},
    {FATTR4_SPACE_TOTAL, [](Out out, It it) { out.u64(it.space->total_bytes); }},
    {FATTR4_SPACE_USED, [](Out out, It it) { out.u64(it.file.used); }},
    {FATTR4_TIME_ACCESS, [](Out out, It it) { put_time(out, it.file.accessed); }},
    {FATTR4_TIME_DELTA, [](Out out, It it) { put_time(out, Time(it.limits->time_step)); }},
    {FATTR4_TIME_METADATA, [](Out out, It it) { put_time(out, it.file.changed); }},
    {FATTR4_TIME_MODIFY, [](Out out, It it) { put_time(out, it.file.modified); }},
    {FATTR4_MOUNTED_ON_FILEID, [](Out out, It it) { out.u64(it.mounted_on); }},
    // An exclusive creation keeps its verifier in the times.
    {FATTR4_SUPPATTR_EXCLCREAT,
     [](Out out,
        It it) { put_set(out, (kSettable - kTimesToSet) & supported_in(it.minor_version)); }},
    {FATTR4_CHANGE_ATTR_TYPE, [](Out out, It) { out.u32(kMonotonicChange); }},
    {FATTR4_XATTR_SUPPORT, [](Out out, It it) { out.boolean(it.limits->has_xattrs); }},
});

constexpr auto kGetters = [] {
  std::array<Getter, AttributeSet::kEnd> by_number{};
  for (const auto& [number, getter] : kReadable) by_number.at(number) = getter;
  return by_number;
}();

AttributeSet supported_in(std::uint32_t minor_version) {
  constexpr AttributeSet kAll = [] {
    AttributeSet all = kWriteOnly;
    for (const auto& readable : kReadable) all.add(readable.first);
    return all;
  }();
  return minor_version >= 2 ? kAll : kAll - kOfMinorVersion2;
}

std::uint32_t take_owner(XdrReader& in) {
  const std::string_view text = in.string(NFS4_OPAQUE_LIMIT);
  require(in.ok(), NFS4ERR_BADXDR);
  std::uint32_t id = 0;
  const char* const last = std::to_address(text.end());
  const auto [end, error] = std::from_chars(std::to_address(text.begin()), last, id);
  require(error == std::errc() && end == last && id != UINT32_MAX, NFS4ERR_BADOWNER);
  return id;
}

Time take_time(XdrReader& in) {
  const bool is_given = in.boolean();
  if (!is_given) return kNow;
  constexpr std::int64_t kMostSeconds = INT64_MAX / std::nano::den - 1;
  const std::int64_t seconds =
      std::clamp(static_cast<std::int64_t>(in.u64()), -kMostSeconds, kMostSeconds);
  const std::uint32_t nanoseconds = in.u32();
  require(nanoseconds < std::nano::den, NFS4ERR_INVAL);
  return Time(std::chrono::seconds(seconds) + std::chrono::nanoseconds(nanoseconds));
}

}  // namespace

// NOLINTNEXTLINE(*-member-init): only what has been written of the memory is read.
EncodedAttributes::EncodedAttributes(AttributeSet wanted, const Subject& subject) : set_(wanted) {
  XdrWriter out(memory_);
  wanted.for_each([&](unsigned number) { kGetters.at(number)(out, subject); });
  require(out.ok(), NFS4ERR_SERVERFAULT);
  size_ = out.written().size();
}

AttributeSet readable_part(const bitmap4& asked, std::uint32_t minor_version) {
  const AttributeSet wanted = AttributeSet(asked) & supported_in(minor_version);
  require(!wanted.meets(kWriteOnly), NFS4ERR_INVAL);
  return wanted;
}

AttributeSet supported_whole(const bitmap4& given, std::uint32_t minor_version) {
  const AttributeSet set(given);
  for (unsigned index = AttributeSet::kEnd / 32; index < given.bitmap4_len; ++index)
    require(given.bitmap4_val[index] == 0, NFS4ERR_ATTRNOTSUPP);
  require((set - supported_in(minor_version)).empty(), NFS4ERR_ATTRNOTSUPP);
  return set;
}

Settings decode_settings(const fattr4& given, std::uint32_t minor_version) {
  const AttributeSet set = supported_whole(given.attrmask, minor_version);
  require((set - kSettable).empty(), NFS4ERR_INVAL);
  Settings settings{.given = set};
  Changes& changes = settings.changes;
  XdrReader in(bytes_of(given.attr_vals));
  if (set.has(FATTR4_SIZE)) changes.size = in.u64();
  if (set.has(FATTR4_MODE)) changes.mode = in.u32() & 07777;  // Some clients send the type too.
  if (set.has(FATTR4_OWNER)) changes.uid = take_owner(in);
  if (set.has(FATTR4_OWNER_GROUP)) changes.gid = take_owner(in);
  if (set.has(FATTR4_TIME_ACCESS_SET)) changes.accessed = take_time(in);
  if (set.has(FATTR4_TIME_MODIFY_SET)) changes.modified = take_time(in);
  if (set.has(FATTR4_MODE_UMASK)) {
    const auto [mode, umask] = in.words<2>();
    require(!changes.mode && umask <= 0777, NFS4ERR_INVAL);
    settings.unmasked_mode = mode & 07777;
    changes.mode = mode & 07777 & ~umask;
  }
  require(in.ok() && in.rest().empty(), NFS4ERR_BADXDR);
  require(changes.size.value_or(0) <= INT64_MAX, NFS4ERR_FBIG);
  return settings;
}

std::uint64_t change_of(const Metadata& file) {
  return file.change != 0 ? file.change
                          : static_cast<std::uint64_t>(file.changed.time_since_epoch().count());
}

change_info4 change_info(const BeforeAndAfter& file) {
  return {file.before && file.after ? TRUE : FALSE, file.before ? change_of(*file.before) : 0,
          file.after ? change_of(*file.after) : 0};
}

}  // namespace rdmarpc::nfs::v4
