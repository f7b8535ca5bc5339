// READDIR. A cookie stays valid for ever, so the cookie verifier is always 0.
#include <filesystem>

#include "nfs/server/both_versions.h"
#include "nfs/server/v4/operations/table.h"

namespace rdmarpc::nfs::v4 {
namespace {

/// Cookies 1 and 2 are reserved, but some file systems give them. They get stand-ins from up here.
constexpr std::uint64_t kStandIns = INT64_MAX - 0xff;
/// What can be said of an entry without a look at its file.
constexpr AttributeSet kOfEntryAlone{FATTR4_RDATTR_ERROR, FATTR4_FILEID, FATTR4_MOUNTED_ON_FILEID};

/// Writes each entry into the results as it is added. One that leads out of the export gets only
/// kOfEntryAlone, and so the client looks it up: the other disk may be stuck.
class EntryWriter final : public Listing {
 public:
  EntryWriter(Context& context, const READDIR4args& args)
      : context_(context),
        share_(context.current().share),
        wanted_(readable_part(args.attr_request, context.minor_version())),
        subject_(context.subject_for(wanted_)) {
    constexpr std::int64_t kEndBytes = 8;
    constexpr std::int64_t kReserve = 64;  // For the RPC header, and a later operation's status.
    wants_details = !(wanted_ - kOfEntryAlone).empty();
    const auto used = static_cast<std::int64_t>(context.results().size());
    const auto in_session = std::int64_t{context.session()->fore.maxresponsesize} - used - kReserve;
    room_ = std::min({std::int64_t{std::min(args.maxcount, server::kMaxTransfer)}, in_session,
                      context.results().room() - (context.is_at_last() ? 0 : kReserve)}) -
            static_cast<std::int64_t>(sizeof(verifier4)) - kEndBytes;
    require(room_ >= 0, NFS4ERR_TOOSMALL);
    context.results().u64(0);
  }

  bool add(const DirectoryEntry& found) override {
    if (found.name == "." || found.name == "..") {
      last_dots_ = found.cookie;
      return true;
    }
    const EncodedAttributes attributes = describe(found);
    entry4 entry{found.cookie <= 2 ? kStandIns + found.cookie : found.cookie, as_opaque(found.name),
                 attributes.as_fattr4()};
    constexpr std::size_t kFixedBytes =
        4 + 8 + 4 + 4 + 4;  // The flag, the cookie, and three lengths.
    const auto bytes = static_cast<std::int64_t>(kFixedBytes + xdr_padded(found.name.size()) +
                                                 std::size_t{4} * entry.attrs.attrmask.bitmap4_len +
                                                 attributes.values().size());
    if (bytes > room_) {
      last_dots_.reset();
      return false;
    }
    context_.results().boolean(true);
    coders::code_entry4(context_.out(), entry);
    room_ -= bytes;
    has_entry_ = true;
    return true;
  }

  /// Where to go on, if a page has ended early with nothing but "." and "..".
  std::optional<std::uint64_t> take_next_cookie() {
    return has_entry_ || at_end ? std::nullopt : std::exchange(last_dots_, std::nullopt);
  }

  void finish() {
    require(has_entry_ || at_end, NFS4ERR_TOOSMALL);
    context_.results().words(false, at_end);
  }

 private:
  EncodedAttributes describe(const DirectoryEntry& found) {
    subject_.file = found.attributes.value_or(Metadata());
    subject_.mounted_on = subject_.file.file_id = found.number;
    if (share_ == nullptr) return {wanted_ & (kOfEntryAlone | AttributeSet{FATTR4_TYPE}), subject_};
    const bool is_described = wants_details && found.id && found.attributes &&
                              (found.attributes->type != FileType::kDirectory ||
                               context_.exports().find_inner(*share_, *found.id) == nullptr);
    if (!is_described) return {wanted_ & kOfEntryAlone, subject_};
    if (wanted_.has(FATTR4_FILEHANDLE)) handle_ = share_->handles.encode(*found.id);
    subject_.handle = {handle_.data(), handle_.size()};
    return {wanted_, subject_};
  }

  Context& context_;
  const server::ServedExport* share_;
  AttributeSet wanted_;
  Subject subject_;
  server::SignedHandle handle_;
  std::int64_t room_ = 0;
  bool has_entry_ = false;
  std::optional<std::uint64_t> last_dots_;
};

void list_pseudo_directory(const Context& context, std::uint64_t cookie, EntryWriter& page) {
  const std::string& path = context.current().path;
  std::uint64_t index = 0;
  for (const std::string& name : context.pseudo().names_in(path)) {
    if (++index <= cookie) continue;
    const Metadata directory = context.pseudo().attributes(std::filesystem::path(path) / name);
    if (!page.add({name, directory.file_id, index, {}, directory})) return;
  }
  page.at_end = true;
}

nfsstat4 serve_readdir(Context& context, const READDIR4args& args) {
  require(args.cookie != 1 && args.cookie != 2, NFS4ERR_BAD_COOKIE);
  const bool is_stand_in = args.cookie == kStandIns + 1 || args.cookie == kStandIns + 2;
  const std::uint64_t first = is_stand_in ? args.cookie - kStandIns : args.cookie;
  EntryWriter page(context, args);
  if (context.current().share == nullptr) {
    list_pseudo_directory(context, first, page);
  } else {
    FileSystem& files = context.files(NFS4ERR_SERVERFAULT);
    for (std::optional cookie = first; cookie; cookie = page.take_next_cookie())
      context.check(files.list(context, context.current().id, *cookie, page));
  }
  page.finish();
  return NFS4_OK;
}

}  // namespace

std::span<const OperationKind> listing_operations() {
  static constexpr auto kKinds = std::to_array<OperationKind>({
      {OP_READDIR, "readdir", with<serve_readdir, &Arms::readdir>},
  });
  return kKinds;
}

}  // namespace rdmarpc::nfs::v4
