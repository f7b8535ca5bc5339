// From a URL to the handle of an export: finding MOUNT, and the export that holds a path.
#include <fmt/format.h>
#include <mount3.rdmarpc.h>
#include <netinet/in.h>
#include <unistd.h>

#include <filesystem>

#include "proto/text.h"
#include "rpc/nfs/connection.h"

namespace rdmarpc::nfs {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr std::uint32_t kRpcbindPort = 111;
constexpr std::uint32_t kUsualMountPort = 20048;
constexpr Procedure kGetPort{100000, 2, 3};
constexpr std::size_t kMaxGroups = 16;
constexpr std::size_t kMaxMountPath = 1024;
constexpr std::size_t kMostExportsNamed = 8;

AuthSys own_credentials() {
  AuthSys credentials{.uid = geteuid(), .gid = getegid()};
  std::vector<std::uint32_t>& groups = credentials.gids;
  groups.resize(static_cast<std::size_t>(getgroups(0, nullptr)));
  const int count = getgroups(static_cast<int>(groups.size()), groups.data());
  groups.resize(std::min(static_cast<std::size_t>(std::max(count, 0)), kMaxGroups));
  return credentials;
}

/// At the address that `nfs` has reached, since a name may have several.
Result<Client> connect_beside(const Client& nfs, std::uint32_t port, const ClientOptions& options) {
  const std::string peer = nfs.info().value_or(ConnectionInfo()).peer;
  return Client::connect(fmt::format("tcp://{}:{}", peer.substr(0, peer.rfind(':')), port),
                         options);
}

/// 0 if rpcbind does not answer, or does not know.
std::uint32_t ask_rpcbind(const Client& nfs) {
  Result<Client> rpcbind =
      connect_beside(nfs, kRpcbindPort, {.connect_timeout = 3s, .call_timeout = 3s});
  if (!rpcbind) return 0;
  Call call = rpcbind->prepare(kGetPort);
  for (const int word : {MOUNT_PROGRAM, MOUNT_V3, int{IPPROTO_TCP}, 0}) {
    call.args().u32(static_cast<std::uint32_t>(word));
  }
  const Result<Reply> reply = rpcbind->call(std::move(call));
  return reply ? reply->results().count(UINT16_MAX) : 0;
}

/// Nothing if MOUNT is served on the NFS connection itself, as rdmarpcd does.
std::optional<Client> connect_to_mountd(Client& nfs, const MountOptions& options) {
  std::uint32_t port = options.mount_port;
  if (port == 0) {
    const auto probe = mount_program_3_client(nfs).mountproc3_null().resendable().wait();
    if (probe) return std::nullopt;
    if (!probe.error().rejection) throw Exception(probe.error());
    port = ask_rpcbind(nfs);
  }
  Result<Client> mountd = connect_beside(nfs, port != 0 ? port : kUsualMountPort, options.client);
  if (mountd) return *std::move(mountd);
  Error error = mountd.error();
  error.message = "cannot reach MOUNT; is its port right, and does the server export anything? " +
                  error.message;
  throw Exception(error);
}

std::vector<std::string> list_exports(mount_program_3_client& mountd) {
  std::vector<std::string> paths;
  const auto reply = mountd.mountproc3_export().resendable().wait();
  if (!reply && reply.error().kind != ErrorKind::kRejected) throw Exception(reply.error());
  for (const exportnode3* node = reply ? reply->results() : nullptr; node != nullptr;
       node = node->next) {
    paths.emplace_back(node->directory);
  }
  return paths;
}

/// The path and its parents, longest first: only the listed ones, if any is.
std::vector<std::string> candidates(const std::string& path,
                                    const std::vector<std::string>& listed) {
  std::vector<std::string> all;
  for (fs::path next = (fs::path(path).lexically_normal() / "").parent_path();;
       next = next.parent_path()) {
    if (std::ranges::count(listed, next.native()) > 0) return {next};
    if (next.native().size() <= kMaxMountPath) all.push_back(next);
    if (!next.has_relative_path()) return all;
  }
}

Error not_mounted(unsigned status, const std::string& path,
                  const std::vector<std::string>& listed) {
  Error error = detail::error_for(status);
  if (std::ranges::count(listed, path) > 0) {
    error.message = fmt::format(
        "cannot mount {}: {}; the export may need a privileged port, or "
        "another client address",
        in_quotes(path), error.message);
  } else if (listed.empty()) {
    error.message =
        fmt::format("cannot mount {}: the server lists no export for this client", in_quotes(path));
  } else {
    std::vector<std::string> named(std::min(listed.size(), kMostExportsNamed));
    std::ranges::transform(std::span(listed).first(named.size()), named.begin(), in_quotes);
    error.message =
        fmt::format("{} is in no export; the server has {}{}", in_quotes(path),
                    fmt::join(named, ", "), named.size() < listed.size() ? " and more" : "");
  }
  return error;
}

std::pair<std::string, Handle> mount_export(Client& client, const std::string& path) {
  mount_program_3_client mountd(client);
  const std::vector<std::string> listed = list_exports(mountd);
  std::optional<Error> first_refusal;
  for (std::string& candidate : candidates(path, listed)) {
    const auto reply = mountd.mountproc3_mnt(candidate.data()).resendable().wait().value();
    if (reply.results().status != 0) {
      if (!first_refusal) first_refusal = not_mounted(reply.results().status, candidate, listed);
      continue;
    }
    // The server's list of mounts is only advice, and a program that is killed could not leave it.
    std::ignore = mountd.mountproc3_umnt(candidate.data()).wait();
    const Bytes handle = bytes_of(reply.results().mountres3_u.ok.fhandle);
    return {std::move(candidate), Handle(handle.begin(), handle.end())};
  }
  throw Exception(first_refusal.value_or(Error()));
}

}  // namespace

Result<Mount> Mount::open(const Location& location, const MountOptions& options) {
  if (options.client.loop != nullptr || !location.path.starts_with('/')) {
    return Error{ErrorKind::kInvalid, "a mount needs an absolute path, and takes no EventLoop"};
  }
  MountOptions own = options;
  own.client.wait_for_connection = true;
  if (!own.client.auth_sys) own.client.auth_sys = own_credentials();
  return detail::attempt([&] {
    Mount mount;
    mount.connection_ = std::make_shared<detail::Connection>(
        Client::connect(location.server, own.client).value(), own);
    Client& nfs = mount.connection_->client();
    std::optional<Client> mountd = connect_to_mountd(nfs, own);
    std::tie(mount.export_path_, mount.root_) = mount_export(mountd ? *mountd : nfs, location.path);
    mount.connection_->ask_for_limits(mount.root_);
    return mount;
  });
}

ClientStatistics Mount::statistics() const { return connection_->client().statistics(); }

}  // namespace rdmarpc::nfs
