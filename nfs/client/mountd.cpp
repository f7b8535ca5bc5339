#include "nfs/client/mountd.h"

#include <fmt/format.h>
#include <mount3.rdmarpc.h>
#include <netinet/in.h>

#include <charconv>

namespace rdmarpc::nfs::detail {
namespace {

using namespace std::chrono_literals;

constexpr std::uint32_t kRpcbindPort = 111;
constexpr std::uint32_t kUsualMountPort = 20048;
constexpr std::uint32_t kRpcbindProgram = 100000;
/// PMAPPROC_GETPORT in version 2, and RPCBPROC_GETADDR in 3 and 4 (RFC 1833).
constexpr std::uint32_t kLookUpProcedure = 3;
constexpr std::size_t kMaxUniversalAddress = 256;

/// The address that `nfs` has reached, since a name may have several. IPv6 is in brackets.
std::string address_of(const Client& nfs) {
  const std::string peer = nfs.info().value_or(ConnectionInfo()).peer;
  return peer.substr(0, peer.rfind(':'));
}

/// The query that keeps the source address of `url`, since an export may admit only that one.
std::string same_source(std::string_view url) {
  const std::size_t start = std::min(url.find("?source="), url.find("&source="));
  if (start == std::string_view::npos) return {};
  const std::string_view rest = url.substr(start + 1);
  return fmt::format("?{}", rest.substr(0, rest.find('&')));
}

/// Where the services beside NFS are.
struct Host {
  std::string address;
  std::string query;

  [[nodiscard]] Result<Client> connect(std::uint32_t port, const ClientOptions& options) const {
    return Client::connect(fmt::format("tcp://{}:{}{}", address, port, query), options);
  }
};

/// A universal address ends in the port's two bytes, as in "::1.78.80". 0 if it does not.
std::uint32_t port_in(std::string_view address) {
  std::uint32_t port = 0;
  for (const std::uint32_t weight : {1U, 256U}) {
    const std::size_t dot = address.rfind('.');
    if (dot == std::string_view::npos) return 0;
    const std::string_view digits = address.substr(dot + 1);
    std::uint8_t part = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), part);
    if (error != std::errc() || end != digits.end()) return 0;
    port += part * weight;
    address = address.substr(0, dot);
  }
  return port;
}

std::uint32_t ask_for_ipv4_port(Client& rpcbind) {
  Call call = rpcbind.prepare({kRpcbindProgram, 2, kLookUpProcedure});
  call.args().words(MOUNT_PROGRAM, MOUNT_V3, int{IPPROTO_TCP}, 0);
  const Result<Reply> reply = rpcbind.call(std::move(call));
  return reply ? reply->results().count(UINT16_MAX) : 0;
}

std::uint32_t ask_for_ipv6_port(Client& rpcbind) {
  for (const std::uint32_t version : {4U, 3U}) {
    Call call = rpcbind.prepare({kRpcbindProgram, version, kLookUpProcedure});
    call.args().words(MOUNT_PROGRAM, MOUNT_V3);
    // The network, then an address and an owner that a query does not need.
    for (const char* text : {"tcp6", "", ""}) call.args().string(text);
    const Result<Reply> reply = rpcbind.call(std::move(call));
    if (reply) return port_in(reply->results().string(kMaxUniversalAddress));
    if (!is_unavailable(reply.error())) break;
  }
  return 0;
}

/// 0 if rpcbind does not answer, or does not know.
std::uint32_t ask_rpcbind(const Host& host) {
  Result<Client> rpcbind = host.connect(kRpcbindPort, {.connect_timeout = 3s, .call_timeout = 3s});
  if (!rpcbind) return 0;
  const std::uint32_t port = host.address.starts_with('[') ? ask_for_ipv6_port(*rpcbind) : 0;
  // Version 2 knows only IPv4, but many servers use one port for both.
  return port != 0 ? port : ask_for_ipv4_port(*rpcbind);
}

}  // namespace

std::chrono::nanoseconds time_to_answer(Client& server, const Procedure& null) {
  const auto began = std::chrono::steady_clock::now();
  Call call = server.prepare(null);
  call.resendable();
  const Result<Reply> reply = server.call(std::move(call));
  if (!reply && !reply.error().rejection) throw Exception(reply.error());
  return std::chrono::steady_clock::now() - began;
}

std::optional<Client> connect_to_mountd(MountCore& mount, std::string_view url,
                                        const MountOptions& options) {
  Client& nfs = mount.client;
  const Host host{address_of(nfs), same_source(url)};
  std::uint32_t port = options.mount_port;
  bool may_be_beside_nfs = false;
  if (port == 0) {
    const auto probe = ask_if_present(mount, nfs, kNfsNull, [&](std::chrono::nanoseconds timeout) {
      return mount_program_3_client(nfs).mountproc3_null().timeout(timeout).wait();
    });
    if (probe) return std::nullopt;
    // Silence or a close can be a refusal of the program, or a server that is slow or restarting.
    may_be_beside_nfs = !probe.error().rejection;
    port = ask_rpcbind(host);
  }
  ClientOptions modest = options.client;
  modest.connections = modest.threads = 1;
  Result<Client> mountd = host.connect(port != 0 ? port : kUsualMountPort, modest);
  if (mountd) return *std::move(mountd);
  if (may_be_beside_nfs) return std::nullopt;
  Error error = mountd.error();
  error.message =
      "cannot reach MOUNT over TCP; is its port right, and does the server export anything? " +
      error.message;
  throw Exception(error);
}

}  // namespace rdmarpc::nfs::detail
