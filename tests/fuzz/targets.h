// Each target takes any bytes, and aborts if a property does not hold.
#pragma once

#include <array>

#include <rdmarpc/xdr.h>

namespace rdmarpc::fuzz {

void transport_header(Bytes input);
void rpc_message(Bytes input);
void bounded_xdr(Bytes input);
void file_handle(Bytes input);
/// For these three, the first byte chooses among settings and how the rest is cut up.
void record_marking(Bytes input);
void iwarp_stream(Bytes input);
void server_connection(Bytes input);
void url(Bytes input);
/// The content of a file, and then flags, each after a NUL.
void configuration(Bytes input);
void nfs_calls(Bytes input);
void compound(Bytes input);
/// In its input, this word and the next two stand for ids.
inline constexpr std::uint32_t kFirstStandIn = 0xf0f0'f000;

struct Target {
  std::string_view name;
  void (*run)(Bytes input);
  int changed_inputs = 2000;  ///< How many the replay makes up: fewer, where each is slow.
};

inline constexpr auto kTargets = std::to_array<Target>({
    {"bounded_xdr", bounded_xdr},
    {"compound", compound, 100},
    {"configuration", configuration, 500},
    {"file_handle", file_handle},
    {"iwarp_stream", iwarp_stream},
    {"nfs_calls", nfs_calls, 200},
    {"record_marking", record_marking},
    {"rpc_message", rpc_message},
    {"server_connection", server_connection},
    {"transport_header", transport_header},
    {"url", url},
});

}  // namespace rdmarpc::fuzz
