// Targets that need no socket. What decodes must encode to the bytes that it came from.
#include <kinds.rdmarpc.h>
#include <nfs3.rdmarpc.h>
#include <sodium.h>

#include "nfs/server/exports/handle.h"
#include "proto/ensure.h"
#include "proto/rpc_message.h"
#include "proto/rpcrdma/private_data.h"
#include "proto/rpcrdma/read_plan.h"
#include "proto/rpcrdma/write_back.h"
#include "rpc/channel/outbound_message.h"
#include "tests/fuzz/targets.h"
#include "transport/context.h"

namespace rdmarpc::fuzz {
namespace {

using Storage = std::vector<std::byte>;

/// Every byte of the rebuilt message must be written exactly once, or old memory would show.
void check_read_plan(proto::TransportHeader& header, Bytes inline_bytes) {
  constexpr std::uint32_t kLimit = 1 << 16;
  proto::ReadPlan plan;
  if (header.read_list.empty() || !plan.build(header, inline_bytes.size(), kLimit)) return;
  ensure(plan.message_bytes() <= kLimit);
  std::array messages{Storage(plan.message_bytes()),
                      Storage(plan.message_bytes(), std::byte{0xff})};
  for (Storage& message : messages) plan.place_inline(inline_bytes, message);
  for (const proto::ReadPlan::Read& read : plan.reads()) {
    ensure(read.from.length > 0);
    for (std::size_t i = read.to; i < std::size_t{read.to} + read.from.length; ++i) {
      ensure(messages[0].at(i) != messages[1].at(i));
      messages[1][i] = messages[0][i];
    }
  }
  ensure(messages[0] == messages[1]);
  std::ignore = plan.lengths_agree(messages[0]);
}

void check_write_back(std::span<const proto::Segment> offered, std::uint64_t size) {
  std::vector<proto::Segment> filled(offered.begin(), offered.end());
  const bool fits = proto::fill_chunk(filled, size);
  ensure(fits == (size <= proto::total_length(offered)));
  ensure(!fits || proto::placed_length(offered, filled) == size);
}

struct Arena {
  MutableBytes allocate(std::size_t size) {
    total += size;
    return blocks.emplace_back(size);
  }
  std::vector<Storage> blocks;
  std::size_t total = 0;
};

/// `code` is a generated coder, for both directions.
template <typename T, typename Code>
void check_coder(Bytes input, Code code) {
  static const transport::Context kContext;
  const auto round_trip = [&](Bytes from) -> std::optional<Storage> {
    XdrReader in(from);
    Arena arena;
    T* const value = xdr::decode<T, Code>(in, arena);
    ensure(arena.total <= 4 * (kMiB + 16 * from.size()));
    if (value == nullptr) return std::nullopt;
    channel::OutboundMessage out(*kContext.pool);
    xdr::Writer writer(out);
    code(writer, *value);
    ensure(out.ok() && out.size() == from.size() - in.rest().size());
    Storage flat(out.size());
    std::ignore = out.flatten(flat);
    return flat;
  };
  // The first may differ from the input, in its pads and in the unused bits of a char.
  if (const std::optional<Storage> once = round_trip(input)) ensure(round_trip(*once) == once);
}

}  // namespace

void transport_header(Bytes input) {
  const proto::PrivateData data = proto::decode_private_data(input);
  ensure(proto::decode_private_data(proto::encode_private_data(data)) == data);

  XdrReader in(input);
  proto::TransportHeader header;
  if (proto::decode_header(in, header) != proto::HeaderCheck::kOk) return;
  Storage again(header.encoded_size());
  XdrWriter out(again);
  proto::encode_header(out, header);
  ensure(out.ok() &&
         std::ranges::equal(out.written(), input.first(input.size() - in.rest().size())));
  if (header.proc == proto::RdmaProc::kError) return;
  std::ignore = proto::sole_handle(header);
  std::ignore = proto::placed_length(header.write_segments, header.reply_chunk);
  check_write_back(header.reply_chunk, header.credit);
  for (std::size_t i = 0; i < header.write_chunk_count(); ++i)
    check_write_back(header.write_chunk(i), header.xid);
  check_read_plan(header, in.rest());
}

void rpc_message(Bytes input) {
  std::array<std::byte, 1024> memory{};
  proto::CallHeader call;
  if (XdrReader in(input); proto::peek_prefix(input) && !proto::decode_call(in, call)) {
    ensure(proto::peek_procedure(input) == call.procedure);
    XdrWriter out(memory);
    proto::encode_call(out, call.xid, call.procedure, call.has_auth_sys ? &call.auth_sys : nullptr);
    XdrReader again(out.written());
    proto::CallHeader second;
    ensure(out.ok() && !proto::decode_call(again, second) && again.rest().empty());
    ensure(second.xid == call.xid && second.procedure == call.procedure &&
           second.auth_sys == call.auth_sys);
  }
  XdrReader in(input);
  const std::optional<Rejection> rejection = proto::decode_reply(in);
  if (!in.ok() || !rejection) return;
  XdrWriter out(memory);
  proto::encode_rejection(out, 1, *rejection);
  XdrReader again(out.written());
  const std::optional<Rejection> second = proto::decode_reply(again);
  ensure(second &&
         proto::rejection_error(*second).message == proto::rejection_error(*rejection).message);
}

void bounded_xdr(Bytes input) {
  XdrReader in(input);
  const std::uint32_t choice = in.u32() % 8;
  namespace kinds = rdmarpc_coders_kinds;
  namespace nfs = rdmarpc_coders_nfs3;
  const Bytes rest = in.rest();
  if (choice == 0)
    check_coder<kind_all>(rest, [](auto& io, auto& it) { kinds::code_kind_all(io, it); });
  if (choice == 1)
    check_coder<kind_tree>(rest, [](auto& io, auto& it) { kinds::code_kind_tree(io, it); });
  if (choice == 2)
    check_coder<kind_wides>(rest, [](auto& io, auto& it) { kinds::code_kind_wides(io, it); });
  if (choice == 3)
    check_coder<kind_pair>(rest, [](auto& io, auto& it) { kinds::code_kind_pair(io, it); });
  if (choice == 4)
    check_coder<WRITE3args>(rest, [](auto& io, auto& it) { nfs::code_WRITE3args(io, it); });
  if (choice == 5)
    check_coder<MKNOD3args>(rest, [](auto& io, auto& it) { nfs::code_MKNOD3args(io, it); });
  if (choice == 6)
    check_coder<CREATE3res>(rest, [](auto& io, auto& it) { nfs::code_CREATE3res(io, it); });
  if (choice == 7)
    check_coder<READDIRPLUS3res>(rest,
                                 [](auto& io, auto& it) { nfs::code_READDIRPLUS3res(io, it); });
}

void file_handle(Bytes input) {
  ensure(sodium_init() >= 0);
  static const nfs::server::HandleCodec kCodec({}, "/export", {});
  ensure(!kCodec.decode(input));

  // The input as a file's identity, and then as damage to that file's handle.
  XdrReader in(input);
  nfs::FileId id;
  id.kind = in.u32();
  id.subkind = in.u32();
  id.number = in.u64();
  id.set_detail(in.opaque(nfs::FileId::kMaxDetail));
  const nfs::server::SignedHandle handle = kCodec.encode(id);
  Storage changed(handle.begin(), handle.end());
  ensure(kCodec.decode(changed) == id);
  const Bytes damage = in.rest();
  if (!damage.empty()) changed.resize(damage.size());
  for (std::size_t i = 0; i < damage.size(); ++i) changed[i] ^= damage[i];
  ensure(kCodec.decode(changed).has_value() == std::ranges::equal(changed, handle));
}

}  // namespace rdmarpc::fuzz
