#include "tests/nfs/odd_server.h"

namespace rdmarpc::test {
namespace {

void put(Encoder& out, std::initializer_list<std::uint64_t> values) { out.fixed(words(values)); }

}  // namespace

OddServer::OddServer(const std::string& listen) {
  for (const std::uint32_t program : {100003, 100005, 100227}) {
    server_.add_version(program, 3, [this, program](Request request) {
      if (intercept(request)) return;
      if (program == 100003) return serve(std::move(request));
      if (program == 100005) return serve_mount(std::move(request));
      std::move(request).reject(Status::kProgUnavail);
    });
  }
  url = server_.listen(listen).value();
}

/// It has only NULL and MNT.
void OddServer::serve_mount(Request request) {
  const std::uint32_t number = request.procedure().number;
  if (number > 1) return std::move(request).reject(Status::kProcUnavail);
  if (number == 1) {
    const bool known = request.args().string(1024) == "/odd";
    known ? put(request.results(), {0, 4, NF3DIR, 0}) : put(request.results(), {NFS3ERR_ACCES});
  }
  std::move(request).reply();
}

/// A handle is its file's type. No reply has the attributes that are optional.
void OddServer::serve(Request request) {
  XdrReader& in = request.args();
  Encoder& out = request.results();
  const std::uint32_t type = XdrReader(in.opaque(4)).u32();
  const std::uint32_t number = request.procedure().number;
  if ((number == NFSPROC3_READ || number == NFSPROC3_WRITE) && jukeboxes-- > 0) {
    number == NFSPROC3_READ ? put(out, {NFS3ERR_JUKEBOX, 0}) : put(out, {NFS3ERR_JUKEBOX, 0, 0});
  } else if (number == NFSPROC3_GETATTR) {
    put(out, {0, type, 0755, 1, 0, 0, 0, cache.size(), 0, cache.size()});
    out.fixed(Data(48));
  } else if (number == NFSPROC3_LOOKUP) {
    put(out, {0, 4, NF3REG, 0, 0});
  } else if (number == NFSPROC3_READ) {
    read(in, request);
  } else if (number == NFSPROC3_WRITE) {
    write(in, out);
  } else if (number == NFSPROC3_READDIR) {
    list(in, out);
  } else if (number == NFSPROC3_FSINFO) {
    put(out, {0, 0, most_bytes, 1 << 20, 1, most_bytes, 0, 1, 0, 0, 1 << 30, 1, 0, 0});
  } else if (number == NFSPROC3_COMMIT) {
    if (restarts-- > 0) cache = disk, ++verifier_;
    disk = cache;
    put(out, {0, 0, 0, 0, verifier_});
  } else {
    put(out, {NFS3ERR_NOTSUPP, 0});
  }
  std::move(request).reply();
}

void OddServer::read(XdrReader& in, Request& request) {
  const std::size_t offset = std::min(in.u64(), cache.size());
  const std::size_t size = std::min(
      {std::size_t{in.count(most_bytes)}, std::size_t{short_bytes}, cache.size() - offset});
  put(request.results(), {0, 0, size, offset + size == cache.size() ? 1U : 0U});
  request.results().bulk(Bytes(cache).subspan(offset, size));
}

void OddServer::write(XdrReader& in, Encoder& out) {
  const std::size_t offset = in.u64();
  const std::size_t size = std::min(in.count(most_bytes), short_bytes);
  in.u32();
  const Bytes data = in.opaque(most_bytes);
  if (!in.ok()) return;
  cache.resize(std::max(cache.size(), offset + size));
  std::ranges::copy(data.first(size), &cache[offset]);
  put(out, {0, 0, 0, size, UNSTABLE, 0, verifier_});
}

void OddServer::list(XdrReader& in, Encoder& out) {
  const std::size_t index = in.u64() % names.size();
  put(out, {0, 0, 0, 0, 1, 0, 7});
  out.string(names[index]);
  put(out, {0, index + 1, 0, index + 1 == names.size() && !lists_for_ever ? 1U : 0U});
}

}  // namespace rdmarpc::test
