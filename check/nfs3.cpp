#include "check/nfs3.h"

#include "check/finding.h"

namespace rdmarpc::check::nfs3 {
namespace {

enum class Number : std::uint32_t {
  kLookup = 3,
  kReadlink = 5,
  kRead = 6,
  kWrite = 7,
  kCreate = 8,
  kSymlink = 10,
  kReaddir = 16,
  kFsinfo = 19,
};

constexpr std::uint32_t kProgram = 100003;
constexpr std::uint32_t kVersion = 3;
constexpr std::uint32_t kUnstable = 0;
constexpr std::uint32_t kGuarded = 1;
constexpr std::size_t kMaxHandleBytes = 64;
constexpr std::size_t kFattrBytes = 84;
constexpr std::size_t kWccAttrBytes = 24;

/// These are the file system's affair, and say nothing of the transport.
constexpr std::array<std::pair<std::uint32_t, std::string_view>, 8> kExcuses{{{1, "PERM"},
                                                                              {13, "ACCES"},
                                                                              {28, "NOSPC"},
                                                                              {30, "ROFS"},
                                                                              {63, "NAMETOOLONG"},
                                                                              {69, "DQUOT"},
                                                                              {10004, "NOTSUPP"},
                                                                              {10008, "JUKEBOX"}}};

/// Every procedure's arguments start with a handle.
template <typename Rest>
Request request(Number number, Bytes handle, Rest encode_rest, std::size_t item_bytes = 0) {
  DataWriter out;
  out.opaque(handle);
  encode_rest(out);
  return {.procedure = {kProgram, kVersion, static_cast<std::uint32_t>(number)},
          .arguments = out.data(),
          .item_offset = out.written().size() - xdr_padded(item_bytes)};
}

/// A sattr3 that sets only the mode.
void encode_mode(XdrWriter& out) { out.words(true, 0600, false, false, false, 0, 0); }

void skip_attributes(XdrReader& in, std::size_t size = kFattrBytes) {
  if (in.boolean()) in.fixed(size);
}

template <typename Rest>
auto decode(Bytes results, Rest decode_rest) {
  require_success(results);
  XdrReader in(results.subspan(4));
  auto value = decode_rest(in);
  if (!in.ok()) broken("NFS results of {} bytes that do not decode", results.size());
  return value;
}

Item decode_item(XdrReader& in) { return {.length = in.u32(), .rest = to_data(in.rest())}; }

}  // namespace

Request lookup(Bytes directory, std::string_view name) {
  return request(Number::kLookup, directory, [&](XdrWriter& out) { out.string(name); });
}

Request readlink(Bytes link) {
  return request(Number::kReadlink, link, [](XdrWriter& /*out*/) {});
}

Request read(Bytes file, std::uint64_t offset, std::size_t count) {
  return request(Number::kRead, file, [&](XdrWriter& out) {
    out.u64(offset);
    out.u32(to_u32(count));
  });
}

Request write(Bytes file, std::uint64_t offset, Bytes data) {
  const auto rest = [&](XdrWriter& out) {
    out.u64(offset);
    out.words(data.size(), kUnstable);
    out.opaque(data);
  };
  return request(Number::kWrite, file, rest, data.size());
}

Request create(Bytes directory, std::string_view name) {
  return request(Number::kCreate, directory, [&](XdrWriter& out) {
    out.string(name);
    out.u32(kGuarded);
    encode_mode(out);
  });
}

Request symlink(Bytes directory, std::string_view name, Bytes path) {
  const auto rest = [&](XdrWriter& out) {
    out.string(name);
    encode_mode(out);
    out.opaque(path);
  };
  return request(Number::kSymlink, directory, rest, path.size());
}

Request readdir(Bytes directory, std::size_t count) {
  return request(Number::kReaddir, directory, [&](XdrWriter& out) {
    out.u64(0);  // The cookie,
    out.u64(0);  // and its verifier.
    out.u32(to_u32(count));
  });
}

Request fsinfo(Bytes file) {
  return request(Number::kFsinfo, file, [](XdrWriter& /*out*/) {});
}

std::uint32_t status_of(Bytes results) {
  if (results.size() < 4) broken("NFS results without a status");
  return load_be<std::uint32_t>(results, 0);
}

void require_success(Bytes results) {
  const std::uint32_t status = status_of(results);
  for (const auto& [excuse, name] : kExcuses) {
    if (status == excuse) skip("the file system answered NFS3ERR_{}", name);
  }
  if (status != kOk) weak("the call failed with NFS status {}", status);
}

Handle decode_lookup(Bytes results) {
  return decode(results, [](XdrReader& in) { return to_data(in.opaque(kMaxHandleBytes)); });
}

Item decode_readlink(Bytes results) {
  return decode(results, [](XdrReader& in) {
    skip_attributes(in);
    return decode_item(in);
  });
}

Item decode_read(Bytes results) {
  return decode(results, [](XdrReader& in) {
    skip_attributes(in);
    const std::uint32_t count = in.u32();
    in.boolean();  // eof
    Item item = decode_item(in);
    if (in.ok() && item.length != count)
      broken({1813, "3.3.6"}, "READ's count is {}, and its data's length {}", count, item.length);
    return item;
  });
}

std::uint32_t decode_write(Bytes results) {
  return decode(results, [](XdrReader& in) {
    skip_attributes(in, kWccAttrBytes);
    skip_attributes(in);
    return in.u32();
  });
}

std::size_t decode_readdir(Bytes results) {
  return decode(results, [&](XdrReader& in) {
    skip_attributes(in);
    in.u64();  // The cookie verifier.
    std::size_t entries = 0;
    for (; in.boolean(); ++entries) {
      in.u64();  // The file's id, its name, and its cookie.
      in.string(results.size());
      in.u64();
    }
    in.boolean();  // eof
    return entries;
  });
}

std::uint32_t decode_fsinfo(Bytes results) {
  return decode(results, [](XdrReader& in) {
    skip_attributes(in);
    const auto [rtmax, rtpref, rtmult, wtmax] = in.words<4>();
    return std::min(rtmax, wtmax);
  });
}

}  // namespace rdmarpc::check::nfs3
