#include "nfs/client/stubs.h"

namespace rdmarpc::nfs::detail {
namespace {

using namespace rdmarpc_coders_nfs3;

/// Two ACLs of 1,024 entries, and what goes before them.
constexpr std::size_t kMostAclBytes = 2 * 1024 * 12 + 128;

/// The generated coders are templates, so they call these members and not those of the base.
class LenientReader : public xdr::Reader<Decoder, Reply> {
 public:
  LenientReader(Decoder& input, Reply& owner) : Reader(input, owner), input_(&input) {}

  void boolean(auto& value) { value = input_->u32() != 0 ? 1 : 0; }

  template <typename T>
  void enumeration(T& value, std::initializer_list<T> members) {
    const auto* const found = std::ranges::find(
        members, input_->u32(), [](T member) { return static_cast<std::uint32_t>(member); });
    if (found != members.end()) {
      value = *found;
    } else if constexpr (std::is_same_v<T, nfsstat3>) {
      value = NFS3ERR_IO;
    } else {
      require(std::is_same_v<T, ftype3>);
    }
  }

  template <typename T>
  T* follow(T*& item) {
    if (ok()) ++links_reached_;
    return item = input_->u32() != 0 && count_node() ? make<T>(1) : nullptr;
  }
  template <typename T, typename Code>
  void optional(T*& item, Code code) {
    if (T* const present = follow(item)) code(*present);
  }

  void bulk_opaque(char*& data, std::uint32_t& size, std::uint64_t /*limit*/) {
    from_bulk_ = ok() ? input_->rest() : Bytes();
    data = nullptr;
    size = static_cast<std::uint32_t>(input_->bulk());
  }

  /// Each entry of a list ends in a link, and one more link goes before the first.
  [[nodiscard]] std::size_t whole_entries() const {
    return links_reached_ > 0 ? links_reached_ - 1 : 0;
  }
  /// The message from the length of its bulk item on.
  [[nodiscard]] Bytes from_bulk() const { return from_bulk_; }

 private:
  Decoder* input_;
  std::size_t links_reached_ = 0;
  Bytes from_bulk_;
};

template <typename Page>
bool keep_whole_entries(Page& page, std::size_t count) {
  auto** link = &page.entries;
  for (std::size_t i = 0; i < count; ++i) link = &(*link)->nextentry;
  *link = nullptr;
  page.eof = FALSE;
  return count > 0;
}

// These keep what is sound in a reply that did not decode, and return whether anything is.
bool salvage(const auto& /*results*/, const LenientReader& /*reader*/) { return false; }

bool salvage(READDIR3res& results, const LenientReader& reader) {
  return keep_whole_entries(results.READDIR3res_u.ok, reader.whole_entries());
}

bool salvage(READDIRPLUS3res& results, const LenientReader& reader) {
  return keep_whole_entries(results.READDIRPLUS3res_u.ok, reader.whole_entries());
}

bool salvage(READ3res& results, const LenientReader& reader) {
  READ3resok& ok = results.READ3res_u.ok;
  XdrReader in(reader.from_bulk());
  if (in.u32() != ok.count || ok.count == 0 || in.rest().size() < 8) return false;
  // The last word may be padding, and must not pass for data.
  const Bytes data = in.rest().first(std::min<std::size_t>(ok.count, in.rest().size() - 4));
  ok.data = AsOpaque{data};
  ok.count = ok.data.data_len;
  ok.eof = FALSE;
  return true;
}

template <typename T>
using Code = void (*)(LenientReader&, T&);

template <typename T, Code<T> kCode>
T* decode_leniently(Reply& reply) {
  Decoder in = reply.results();
  LenientReader reader(in, reply);
  T* const results = reader.make<T>(1);
  if (results == nullptr) return nullptr;
  kCode(reader, *results);
  const bool usable = in.ok() || results->status != 0 || salvage(*results, reader);
  return usable ? results : nullptr;
}

template <typename T, Code<T> kCode>
TypedCall<T> expecting(Client& client, Call call) {
  static constexpr xdr::Codec<T> kCodec{nullptr, nullptr, decode_leniently<T, kCode>};
  return {client, std::move(call), kCodec};
}

template <typename Args>
Call nfs_call(Client& client, std::uint32_t number, const xdr::Codec<Args>& codec,
              const Args& args) {
  Call call = client.prepare({NFS_PROGRAM, NFS_V3, number});
  codec.encode(call.args(), args);
  call.resendable();
  return call;
}

template <typename Args>
Call unrepeatable_call(Client& client, std::uint32_t number, const xdr::Codec<Args>& codec,
                       const Args& args) {
  Call call = nfs_call(client, number, codec, args);
  call.resendable_to_same_address();
  return call;
}

}  // namespace

TypedCall<GETATTR3res> Stubs::getattr(const nfs_fh3& args) {
  Call call = nfs_call(*client_, NFSPROC3_GETATTR, codec_nfs_fh3, args);
  return expecting<GETATTR3res, code_GETATTR3res>(*client_, std::move(call));
}

TypedCall<change3res> Stubs::setattr(const SETATTR3args& args) {
  Call call = nfs_call(*client_, NFSPROC3_SETATTR, codec_SETATTR3args, args);
  if (args.new_attributes.size != nullptr) call.resendable_to_same_address();
  return expecting<change3res, code_change3res>(*client_, std::move(call));
}

TypedCall<LOOKUP3res> Stubs::lookup(const diropargs3& args) {
  Call call = nfs_call(*client_, NFSPROC3_LOOKUP, codec_diropargs3, args);
  return expecting<LOOKUP3res, code_LOOKUP3res>(*client_, std::move(call));
}

TypedCall<ACCESS3res> Stubs::access(const ACCESS3args& args) {
  Call call = nfs_call(*client_, NFSPROC3_ACCESS, codec_ACCESS3args, args);
  return expecting<ACCESS3res, code_ACCESS3res>(*client_, std::move(call));
}

TypedCall<READLINK3res> Stubs::readlink(const nfs_fh3& args, MutableBytes memory) {
  Call call = nfs_call(*client_, NFSPROC3_READLINK, codec_nfs_fh3, args);
  call.expect_bulk(memory);
  return expecting<READLINK3res, code_READLINK3res>(*client_, std::move(call));
}

TypedCall<READ3res> Stubs::read(const READ3args& args, std::span<const MutableBytes> memory) {
  Call call = nfs_call(*client_, NFSPROC3_READ, codec_READ3args, args);
  call.expect_bulk_pieces(memory).bytes_after_bulk(0);
  return expecting<READ3res, code_READ3res>(*client_, std::move(call));
}

TypedCall<WRITE3res> Stubs::write(const Handle& file, std::uint64_t offset, std::size_t count,
                                  stable_how stable, std::span<const Bytes> data) {
  // WRITE3args cannot point to several pieces.
  const READ3args range{AsOpaque{file}, offset, static_cast<unsigned>(count)};
  Call call = nfs_call(*client_, NFSPROC3_WRITE, codec_READ3args, range);
  call.args().u32(stable);
  call.args().bulk_pieces(data);
  return expecting<WRITE3res, code_WRITE3res>(*client_, std::move(call));
}

TypedCall<CREATE3res> Stubs::create(const CREATE3args& args) {
  Call call = nfs_call(*client_, NFSPROC3_CREATE, codec_CREATE3args, args);
  const bool truncates =
      args.how.mode == UNCHECKED && args.how.createhow3_u.attributes.size != nullptr;
  if (truncates || args.how.mode == GUARDED) call.resendable_to_same_address();
  return expecting<CREATE3res, code_CREATE3res>(*client_, std::move(call));
}

TypedCall<CREATE3res> Stubs::mkdir(const MKDIR3args& args) {
  Call call = unrepeatable_call(*client_, NFSPROC3_MKDIR, codec_MKDIR3args, args);
  return expecting<CREATE3res, code_CREATE3res>(*client_, std::move(call));
}

TypedCall<CREATE3res> Stubs::symlink(const SYMLINK3args& args) {
  Call call = unrepeatable_call(*client_, NFSPROC3_SYMLINK, codec_SYMLINK3args, args);
  return expecting<CREATE3res, code_CREATE3res>(*client_, std::move(call));
}

TypedCall<change3res> Stubs::remove(const diropargs3& args) {
  Call call = unrepeatable_call(*client_, NFSPROC3_REMOVE, codec_diropargs3, args);
  return expecting<change3res, code_change3res>(*client_, std::move(call));
}

TypedCall<change3res> Stubs::rmdir(const diropargs3& args) {
  Call call = unrepeatable_call(*client_, NFSPROC3_RMDIR, codec_diropargs3, args);
  return expecting<change3res, code_change3res>(*client_, std::move(call));
}

TypedCall<RENAME3res> Stubs::rename(const RENAME3args& args) {
  Call call = unrepeatable_call(*client_, NFSPROC3_RENAME, codec_RENAME3args, args);
  return expecting<RENAME3res, code_RENAME3res>(*client_, std::move(call));
}

TypedCall<LINK3res> Stubs::link(const LINK3args& args) {
  Call call = unrepeatable_call(*client_, NFSPROC3_LINK, codec_LINK3args, args);
  return expecting<LINK3res, code_LINK3res>(*client_, std::move(call));
}

TypedCall<READDIR3res> Stubs::readdir(const READDIR3args& args) {
  Call call = nfs_call(*client_, NFSPROC3_READDIR, codec_READDIR3args, args);
  call.max_results(4 + kMostListBytes);
  return expecting<READDIR3res, code_READDIR3res>(*client_, std::move(call));
}

TypedCall<READDIRPLUS3res> Stubs::readdirplus(const READDIRPLUS3args& args) {
  Call call = nfs_call(*client_, NFSPROC3_READDIRPLUS, codec_READDIRPLUS3args, args);
  call.max_results(4 + kMostListBytes);
  return expecting<READDIRPLUS3res, code_READDIRPLUS3res>(*client_, std::move(call));
}

TypedCall<FSSTAT3res> Stubs::fsstat(const nfs_fh3& args) {
  Call call = nfs_call(*client_, NFSPROC3_FSSTAT, codec_nfs_fh3, args);
  return expecting<FSSTAT3res, code_FSSTAT3res>(*client_, std::move(call));
}

TypedCall<FSINFO3res> Stubs::fsinfo(const nfs_fh3& args) {
  Call call = nfs_call(*client_, NFSPROC3_FSINFO, codec_nfs_fh3, args);
  return expecting<FSINFO3res, code_FSINFO3res>(*client_, std::move(call));
}

TypedCall<COMMIT3res> Stubs::commit(const COMMIT3args& args) {
  Call call = nfs_call(*client_, NFSPROC3_COMMIT, codec_COMMIT3args, args);
  return expecting<COMMIT3res, code_COMMIT3res>(*client_, std::move(call));
}

TypedCall<GETACL3res> Stubs::getacl(const GETACL3args& args) {
  Call call = client_->prepare({NFS_ACL_PROGRAM, NFS_ACL_V3, ACLPROC3_GETACL});
  codec_GETACL3args.encode(call.args(), args);
  call.max_results(kMostAclBytes).resendable();
  return expecting<GETACL3res, code_GETACL3res>(*client_, std::move(call));
}

TypedCall<SETACL3res> Stubs::setacl(const SETACL3args& args) {
  Call call = client_->prepare({NFS_ACL_PROGRAM, NFS_ACL_V3, ACLPROC3_SETACL});
  codec_SETACL3args.encode(call.args(), args);
  call.resendable();
  return expecting<SETACL3res, code_SETACL3res>(*client_, std::move(call));
}

}  // namespace rdmarpc::nfs::detail
