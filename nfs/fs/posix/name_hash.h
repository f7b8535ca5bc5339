#pragma once

#include <sodium.h>

#include <array>
#include <string_view>

#include <rdmarpc/xdr.h>

namespace rdmarpc::nfs::posix {

/// It is the same on every host and in every run, since clients keep what is made of it.
inline std::uint64_t hash_of(std::string_view name) {
  constexpr std::array<unsigned char, crypto_shorthash_KEYBYTES> kKey{};
  std::array<unsigned char, crypto_shorthash_BYTES> hash{};
  crypto_shorthash(hash.data(), reinterpret_cast<const unsigned char*>(name.data()), name.size(),
                   kKey.data());
  return XdrReader(std::as_bytes(std::span(hash))).u64();
}

}  // namespace rdmarpc::nfs::posix
