// READDIR and READDIRPLUS. A cookie stays valid for ever, so the cookie verifier is always 0.
#include "nfs/server/v3/program.h"

namespace rdmarpc::nfs::v3 {
namespace {

constexpr std::size_t kStatusBytes = 4;
/// The directory's attributes, the verifier, the end of the list and eof.
constexpr std::size_t kFrameBytes = 88 + 8 + 4 + 4;
/// An entry's flag, file id, name length and cookie.
constexpr std::size_t kEntryBytes = 4 + 8 + 4 + 8;
/// A page's entries take the call's memory in pieces of this size.
constexpr std::size_t kBlockBytes = 4096;

/// `Entry` is entry3 or entryplus3.
template <typename Entry>
class Page final : public Listing {
 public:
  static constexpr Method kMethod = Method::kList;

  template <typename Args>
  int start(Context& context, const Args& args) {
    context_ = &context;
    id_ = context.open(args.dir);
    wants_details = kHasDetails;
    // The count bounds the results after their status (RFC 1813, 3.3.16).
    const std::size_t room = context.request().room();
    limit_ =
        std::min<std::size_t>({count_of(args), kMaxTransfer, room - std::min(room, kStatusBytes)});
    require(used_ <= limit_, NFS3ERR_TOOSMALL);
    return context.files().list(context, id_, args.cookie, *this);
  }

  bool add(const DirectoryEntry& found) override {
    Entry entry{};
    const std::size_t bytes =
        kEntryBytes + xdr_padded(found.name.size()) + add_details(found, entry);
    if (used_ + bytes > limit_) return false;
    entry.fileid = found.number;
    entry.name = AsOpaque{keep(std::as_bytes(std::span(found.name)))};
    entry.cookie = found.cookie;
    auto* const kept = new (take(sizeof entry).data()) Entry(entry);
    *std::exchange(tail_, &kept->nextentry) = kept;
    used_ += bytes;
    return true;
  }

  void finish(const Context& context, READDIR3res& results) const {
    fill(context, results.READDIR3res_u.ok);
  }
  void finish(const Context& context, READDIRPLUS3res& results) const {
    fill(context, results.READDIRPLUS3res_u.ok);
  }
  using Results = std::conditional_t<std::is_same_v<Entry, entry3>, READDIR3res, READDIRPLUS3res>;
  static void explain(const Context& /*context*/, int error, Results& /*results*/) {
    require(error != ESPIPE, NFS3ERR_BAD_COOKIE);
  }

 private:
  static constexpr bool kHasDetails = std::is_same_v<Entry, entryplus3>;

  static std::size_t count_of(const READDIR3args& args) { return args.count; }
  static std::size_t count_of(const READDIRPLUS3args& args) { return args.maxcount; }

  template <typename Ok>
  void fill(const Context& context, Ok& ok) const {
    require(head_ != nullptr || at_end, NFS3ERR_TOOSMALL);
    ok.attributes = context.post_op(directory);
    ok.entries = head_;
    ok.eof = at_end ? TRUE : FALSE;
  }

  /// Returns the bytes that this adds to the entry.
  static std::size_t add_details(const DirectoryEntry& /*found*/, entry3& /*entry*/) { return 0; }
  std::size_t add_details(const DirectoryEntry& found, entryplus3& entry) {
    entry.attributes = context_->post_op(found.attributes);
    const std::size_t attribute_bytes = found.attributes ? 88 : 4;
    if (!found.id) return attribute_bytes + 4;
    const server::SignedHandle handle = context_->handle_of(*found.id);
    entry.object = {TRUE, {AsOpaque{keep({handle.data(), handle.size()})}}};
    return attribute_bytes + 8 + xdr_padded(handle.size());
  }

  MutableBytes take(std::size_t size) {
    const std::size_t aligned = (size + alignof(Entry) - 1) / alignof(Entry) * alignof(Entry);
    if (aligned > spare_.size()) spare_ = context_->allocate(std::max(aligned, kBlockBytes));
    return std::exchange(spare_, spare_.subspan(aligned)).first(size);
  }

  Bytes keep(Bytes bytes) {
    const MutableBytes copy = take(bytes.size());
    std::ranges::copy(bytes, copy.begin());
    return copy;
  }

  Context* context_ = nullptr;
  FileId id_;
  std::size_t limit_ = 0;
  std::size_t used_ = kFrameBytes;
  MutableBytes spare_;
  Entry* head_ = nullptr;
  Entry** tail_ = &head_;
};

}  // namespace

void add_listing_procedures(Program& program) {
  program.add<Page<entry3>>(NFSPROC3_READDIR, coders::codec_READDIR3args, coders::codec_READDIR3res,
                            {.reply_bytes = count_after<4>});
  program.add<Page<entryplus3>>(NFSPROC3_READDIRPLUS, coders::codec_READDIRPLUS3args,
                                coders::codec_READDIRPLUS3res, {.reply_bytes = count_after<5>});
}

}  // namespace rdmarpc::nfs::v3
