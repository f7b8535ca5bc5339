#include "nfs/server/exports/handle.h"

#include <sodium.h>

namespace rdmarpc::nfs::server {
namespace {

constexpr std::uint32_t kHandleVersion = 1;
constexpr std::size_t kHeadBytes = 16;
constexpr std::size_t kMacBytes = crypto_shorthash_siphashx24_BYTES;

const unsigned char* raw(const void* data) { return static_cast<const unsigned char*>(data); }

SignedHandle without_mac(std::uint32_t export_id, const FileId& id) {
  SignedHandle handle(kHeadBytes);
  XdrWriter head(MutableBytes(handle.data(), kHeadBytes));
  head.u32(kHandleVersion << 24 | std::uint32_t{id.kind} << 16 | id.subkind);
  head.u32(export_id);
  head.u64(id.number);
  handle.insert(handle.end(), id.detail().begin(), id.detail().end());
  return handle;
}

/// BLAKE2b, keyed with the secret.
std::array<unsigned char, 16> derive(const HandleKey& key, std::string_view input) {
  std::array<unsigned char, 16> out{};
  crypto_generichash(out.data(), out.size(), raw(input.data()), input.size(), key.secret.data(),
                     key.secret.size());
  return out;
}

}  // namespace

std::optional<std::uint32_t> export_of(Bytes handle) {
  XdrReader in(handle);
  const bool ours = handle.size() >= kHeadBytes + kMacBytes && handle.size() <= kMaxHandleBytes &&
                    in.u32() >> 24 == kHandleVersion;
  return ours ? std::optional(in.u32()) : std::nullopt;
}

HandleCodec::HandleCodec(const HandleKey& key, const std::string& path, const FileId& root,
                         const std::string& salt) {
  const auto digest = derive(key, "export " + path);
  export_id_ = XdrReader(std::as_bytes(std::span(digest))).u32();
  const SignedHandle bare = without_mac(export_id_, root);
  key_ = derive(key, (salt.empty() ? "" : "salt " + salt + '\0') + "key " + path + '\0' +
                         std::string(reinterpret_cast<const char*>(bare.data()), bare.size()));
}

HandleCodec::Mac HandleCodec::mac_of(Bytes content) const {
  Mac mac;
  crypto_shorthash_siphashx24(mac.data(), raw(content.data()), content.size(), key_.data());
  return mac;
}

SignedHandle HandleCodec::encode(const FileId& id) const {
  SignedHandle handle = without_mac(export_id_, id);
  const Mac mac = mac_of({handle.data(), handle.size()});
  const Bytes tail = std::as_bytes(std::span(mac));
  handle.insert(handle.end(), tail.begin(), tail.end());
  return handle;
}

std::optional<FileId> HandleCodec::decode(Bytes handle) const {
  if (export_of(handle) != export_id_) return std::nullopt;
  const Bytes content = handle.first(handle.size() - kMacBytes);
  if (crypto_verify_16(mac_of(content).data(), raw(handle.last(kMacBytes).data())) != 0) {
    return std::nullopt;
  }
  XdrReader in(content);
  const std::uint32_t first = in.u32();
  in.u32();
  FileId id{.number = in.u64(),
            .kind = static_cast<std::uint8_t>(first >> 16),
            .subkind = static_cast<std::uint16_t>(first)};
  id.set_detail(in.rest());
  return id;
}

}  // namespace rdmarpc::nfs::server
