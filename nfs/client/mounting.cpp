// From a path to the handle of the export that holds it.
#include <fmt/format.h>
#include <mount3.rdmarpc.h>
#include <unistd.h>

#include <filesystem>
#include <random>
#include <ranges>

#include "nfs/client/mountd.h"
#include "nfs/client/walking.h"
#include "proto/text.h"

namespace rdmarpc::nfs {
namespace {

namespace fs = std::filesystem;
using SharedMount = std::shared_ptr<detail::MountCore>;

constexpr std::size_t kMaxGroups = 16;
constexpr std::size_t kMaxMountPath = 1024;
constexpr std::size_t kMostExportsNamed = 8;

constexpr std::uint32_t kMostTransferBytes = 1 << 20;
/// For a server that states no size.
constexpr std::uint32_t kDefaultTransferBytes = 4096;
/// Enough for an entry with the longest name, whatever a server says it prefers.
constexpr std::uint32_t kLeastListBytes = 4096;

// Authentication flavors: RFC 5531, and RFC 2623 for Kerberos.
constexpr int kFlavorNone = 0;
constexpr int kFlavorSys = 1;
constexpr int kFlavorGss = 6;
constexpr int kFlavorKrb5 = 390003;
constexpr int kFlavorKrb5p = 390005;

AuthSys own_credentials() {
  AuthSys credentials{.uid = geteuid(), .gid = getegid()};
  std::vector<std::uint32_t>& groups = credentials.gids;
  groups.resize(static_cast<std::size_t>(getgroups(0, nullptr)));
  const int count = getgroups(static_cast<int>(groups.size()), groups.data());
  groups.resize(std::min(static_cast<std::size_t>(std::max(count, 0)), kMaxGroups));
  return credentials;
}

/// Without ".", ".." and needless slashes.
fs::path plain_path(const std::string& path) {
  return (fs::path(path).lexically_normal() / "").parent_path();
}

/// From "/" down to the path, as far as MNT can name them.
std::vector<fs::path> path_and_parents(const std::string& path) {
  std::vector<fs::path> all;
  fs::path next;
  for (const fs::path& name : plain_path(path)) {
    next /= name;
    if (next.native().size() > kMaxMountPath) break;
    all.push_back(next);
  }
  return all;
}

/// An empty list, and AUTH_NONE, both mean that any credentials will do (RFC 2623, 2.7).
std::optional<Error> check_flavors(std::span<const int> flavors, const std::string& path) {
  const auto is_ours = [](int flavor) { return flavor == kFlavorNone || flavor == kFlavorSys; };
  const auto is_kerberos = [](int flavor) {
    return flavor == kFlavorGss || (flavor >= kFlavorKrb5 && flavor <= kFlavorKrb5p);
  };
  if (flavors.empty() || std::ranges::any_of(flavors, is_ours)) return std::nullopt;
  const std::string needed = std::ranges::any_of(flavors, is_kerberos)
                                 ? "Kerberos"
                                 : fmt::format("authentication flavor {}", flavors.front());
  return detail::error_for(
      std::errc::permission_denied,
      fmt::format(
          "cannot mount {}: the export needs {}, and this client has only AUTH_SYS (sec=sys)",
          in_quotes(path), needed));
}

/// Blocks, and returns a reply of any status.
template <typename Make>
detail::ReplyOf<Make> ask(const SharedMount& mount, Make make) {
  Result<detail::ReplyOf<Make>> reply = Error{};
  const auto body = [&](detail::Job& job) -> detail::Step<detail::Value> {
    reply = co_await detail::call(job, make, detail::Accept::kAnyStatus).result();
    co_return detail::Value();
  };
  detail::operation(mount, body).wait().value();
  return std::move(reply).value();
}

/// A size of 0 is one that the server does not state.
std::uint32_t transfer_size(std::uint32_t preferred, std::uint32_t most) {
  if (preferred == 0) preferred = most != 0 ? most : kDefaultTransferBytes;
  return std::min({preferred, most != 0 ? most : preferred, kMostTransferBytes});
}

void ask_for_limits(const SharedMount& mount) {
  const auto reply =
      ask(mount, [&](detail::Stubs nfs) { return nfs.fsinfo(AsOpaque{mount->root}); });
  if (reply.results().status != NFS3_OK) throw Exception(detail::error_for(reply.results().status));
  const FSINFO3resok& given = reply.results().FSINFO3res_u.ok;
  Limits& limits = mount->limits;
  limits.read_bytes = transfer_size(given.rtpref, given.rtmax);
  limits.write_bytes = transfer_size(given.wtpref, given.wtmax);
  limits.list_bytes = std::clamp(std::min(given.dtpref, limits.read_bytes), kLeastListBytes,
                                 detail::Stubs::kMostListBytes);
  limits.file_bytes = given.maxfilesize != 0 ? given.maxfilesize : INT64_MAX;
}

/// Otherwise every other call would fail, and not say why. One that is slow to answer passes.
void check_addresses(detail::MountCore& mount) {
  const std::vector<AddressStatus> addresses = mount.client.addresses();
  for (std::size_t index = 0; addresses.size() > 1 && index < addresses.size(); ++index) {
    if (addresses[index].is_down) continue;
    const auto reply = detail::Stubs(mount.client)
                           .getattr(AsOpaque{mount.root})
                           .via(index)
                           .timeout(std::chrono::seconds(1))
                           .wait();
    const nfsstat3 status = reply ? reply->results().status : NFS3_OK;
    if (status != NFS3ERR_STALE && status != NFS3ERR_BADHANDLE) continue;
    Error error = detail::error_for(status);
    error.message = fmt::format(
        "cannot mount {}: {} does not take the file handles of the other addresses; daemons need "
        "the same export and the same handle-key",
        in_quotes(mount.export_path), addresses[index].url);
    throw Exception(error);
  }
}

struct MountedExport {
  std::string path;
  Handle root;
};

class ExportFinder {
 public:
  ExportFinder(Client& mountd, SharedMount nfs)
      : client_(mountd), mountd_(mountd), nfs_(std::move(nfs)) {}

  MountedExport find(const std::string& path) {
    list_exports();
    const std::vector<fs::path> candidates = path_and_parents(path);
    for (const fs::path& candidate : std::views::reverse(candidates)) {
      const auto listed = std::ranges::find(listed_, candidate, plain_path);
      if (listed != listed_.end()) return {candidate, mount(*listed).value()};
    }
    return find_unlisted(candidates);
  }

 private:
  /// The list is optional, and Linux never asks for it. So a server without it leaves it empty.
  void list_exports() {
    const auto reply =
        detail::ask_if_present(*nfs_, client_, {MOUNT_PROGRAM, MOUNT_V3, MOUNTPROC3_NULL},
                               [&](std::chrono::nanoseconds timeout) {
                                 return mountd_.mountproc3_export().timeout(timeout).wait();
                               });
    for (const exportnode3* node = reply ? reply->results() : nullptr; node != nullptr;
         node = node->next) {
      listed_.emplace_back(node->directory);
    }
  }

  /// MNT of a path that is not listed may have gone anywhere: some servers answer every path with
  /// their root. So this mounts the shortest path that it can, and leaves the rest to LOOKUP. It
  /// takes a longer one only for another file system, which LOOKUP may not reach.
  MountedExport find_unlisted(const std::vector<fs::path>& candidates) {
    std::optional<MountedExport> found;
    std::vector<std::uint64_t> file_systems;
    std::optional<Error> refusal;
    bool is_explained = false;
    for (const fs::path& candidate : candidates) {
      const TypedReply reply = ask_to_mount(candidate);
      const Result<Handle> root = root_in(reply.results(), candidate);
      const Result<std::uint64_t> fsid = root ? file_system_of(*root) : root.error();
      if (!fsid) {
        // The reason why a granted export is of no use says more than a later refusal.
        if (!is_explained) refusal = fsid.error();
        is_explained = is_explained || reply.results().status == 0;
      } else if (std::ranges::count(file_systems, *fsid) == 0 && heeds_last_name(candidate)) {
        file_systems.push_back(*fsid);
        found = {candidate, *root};
      }
    }
    if (found) return *std::move(found);
    throw Exception(refusal.value_or(Error()));
  }

  /// Whether the server refuses a name that does not exist, in place of the last one of `path`.
  bool heeds_last_name(const fs::path& path) {
    if (!path.has_relative_path()) return true;
    std::random_device random;
    const std::string absent = path.parent_path() / fmt::format("{:08x}{:08x}", random(), random());
    if (absent.size() > kMaxMountPath) return false;
    const TypedReply reply = ask_to_mount(absent);
    return reply.results().status != 0;
  }

  Result<std::uint64_t> file_system_of(const Handle& root) {
    const auto reply = ask(nfs_, [&](detail::Stubs nfs) { return nfs.getattr(AsOpaque{root}); });
    if (reply.results().status != NFS3_OK) return detail::error_for(reply.results().status);
    return std::uint64_t{reply.results().GETATTR3res_u.attributes.fsid};
  }

  Result<Handle> mount(const std::string& path) {
    const TypedReply reply = ask_to_mount(path);
    return root_in(reply.results(), path);
  }

  TypedReply<mountres3> ask_to_mount(const std::string& path) {
    const auto send = [&] { return mountd_.mountproc3_mnt(path.c_str()).resendable().wait(); };
    auto outcome = send();
    for (int repeats = 0; repeats < detail::kMaxRepeats; ++repeats) {
      if (!outcome && detail::is_worth_repeating(outcome.error(), true)) outcome = send();
    }
    TypedReply reply = std::move(outcome).value();
    // The server's list of mounts is only advice, and a program that is killed could not leave it.
    if (reply.results().status == 0 && answers_umnt_)
      answers_umnt_ = static_cast<bool>(
          mountd_.mountproc3_umnt(path.c_str()).timeout(nfs_->brief_timeout()).wait());
    return reply;
  }

  [[nodiscard]] Result<Handle> root_in(const mountres3& results, const std::string& path) const {
    if (results.status != 0) return not_mounted(results.status, path);
    const mountres3_ok& ok = results.mountres3_u.ok;
    const std::span flavors(ok.auth_flavors.auth_flavors_val, ok.auth_flavors.auth_flavors_len);
    if (std::optional<Error> unusable = check_flavors(flavors, path)) return *std::move(unusable);
    return Handle(bytes_of(ok.fhandle).begin(), bytes_of(ok.fhandle).end());
  }

  [[nodiscard]] Error not_mounted(unsigned status, const std::string& path) const {
    Error error = detail::error_for(status);
    if (std::ranges::count(listed_, path) > 0) {
      const bool is_denied = status == NFS3ERR_ACCES || status == NFS3ERR_PERM;
      error.message = fmt::format(
          "cannot mount {}: {}{}", in_quotes(path), error.message,
          is_denied ? "; the export may need a privileged port, or another client address" : "");
    } else if (listed_.empty()) {
      error.message = fmt::format("cannot mount {}: the server lists no export for this client",
                                  in_quotes(path));
    } else {
      std::vector<std::string> named(std::min(listed_.size(), kMostExportsNamed));
      std::ranges::transform(std::span(listed_).first(named.size()), named.begin(), in_quotes);
      error.message =
          fmt::format("{} is in no export; the server has {}{}", in_quotes(path),
                      fmt::join(named, ", "), named.size() < listed_.size() ? " and more" : "");
    }
    return error;
  }

  Client& client_;
  mount_program_3_client mountd_;
  SharedMount nfs_;
  std::vector<std::string> listed_;
  bool answers_umnt_ = true;
};

/// The connections that mounting needs.
struct ServerConnections {
  ServerConnections(std::string_view url, MountOptions options, const CacheOptions& cache) {
    options.client.wait_for_connection = true;
    if (!options.client.auth_sys) options.client.auth_sys = own_credentials();
    nfs = std::make_shared<detail::MountCore>(Client::connect(url, options.client).value(), options,
                                              cache);
    own_mountd = detail::connect_to_mountd(*nfs, url, options);
  }
  ServerConnections(const ServerConnections&) = delete;
  ServerConnections& operator=(const ServerConnections&) = delete;
  ~ServerConnections() {
    if (nfs) nfs->client.close();
  }
  Client& mountd() { return own_mountd ? *own_mountd : nfs->client; }

  SharedMount nfs;
  std::optional<Client> own_mountd;
};

}  // namespace

Result<std::vector<ListedExport>> list_exports(std::string_view server,
                                               const MountOptions& options) {
  if (options.client.loop != nullptr) {
    return Error{ErrorKind::kInvalid, "a list of exports takes no EventLoop"};
  }
  return detail::attempt([&] {
    ServerConnections connections(server, options, {});
    const TypedReply reply = mount_program_3_client(connections.mountd())
                                 .mountproc3_export()
                                 .resendable()
                                 .wait()
                                 .value();
    std::vector<ListedExport> all;
    for (const exportnode3* node = reply.results(); node != nullptr; node = node->next) {
      all.push_back({node->directory});
      for (const groupnode3* group = node->groups; group != nullptr; group = group->next) {
        all.back().clients.emplace_back(group->name);
      }
    }
    return all;
  });
}

Result<AsyncMount> AsyncMount::connect(const Location& location, const MountOptions& options,
                                       const CacheOptions& cache) {
  if (!location.path.starts_with('/'))
    return Error{ErrorKind::kInvalid, "a mount needs an absolute path"};
  return detail::attempt([&] {
    ServerConnections connections(location.server, options, cache);
    MountedExport found = ExportFinder(connections.mountd(), connections.nfs).find(location.path);
    detail::MountCore& mount = *connections.nfs;
    mount.export_path = std::move(found.path);
    mount.root = std::move(found.root);
    mount.start = detail::below_export(mount.export_path, location.path);
    check_addresses(mount);
    ask_for_limits(connections.nfs);
    return AsyncMount(std::move(connections.nfs));
  });
}

Result<AsyncMount> AsyncMount::connect(std::string_view url, const MountOptions& options,
                                       const CacheOptions& cache) {
  const Result<Location> location = Location::parse(url);
  if (!location) return location.error();
  return connect(*location, options, cache);
}

AsyncMount::AsyncMount(SharedMount core) : core_(std::move(core)) {}
AsyncMount::AsyncMount(AsyncMount&& other) noexcept = default;

AsyncMount& AsyncMount::operator=(AsyncMount&& other) noexcept {
  const AsyncMount old(std::exchange(core_, std::move(other.core_)));
  return *this;
}

AsyncMount::~AsyncMount() {
  if (core_) core_->client.close();
}

const std::string& AsyncMount::export_path() const { return core_->export_path; }
const Handle& AsyncMount::root() const { return core_->root; }
const Limits& AsyncMount::limits() const { return core_->limits; }
Client& AsyncMount::client() const { return core_->client; }

void AsyncMount::cancel(OperationId id) const {
  if (core_->client.whereabouts() != Whereabouts::kInChild) detail::Job::cancel(id);
}

}  // namespace rdmarpc::nfs
