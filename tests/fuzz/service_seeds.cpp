#include "tests/fuzz/service_seeds.h"

#include <nfs3.h>

namespace rdmarpc::test {
namespace {

/// The handles that every input starts with, and the first that it gets itself.
enum SeedHandle : std::uint8_t { kTop, kDirectory, kFile, kLink, kHome, kFirstNew };
constexpr std::uint8_t kNone = 255;

/// One call, as nfs_calls.cpp reads it.
Data seed_call(std::uint32_t procedure, std::uint32_t handle, const Data& args = {},
               std::uint32_t second_handle = 0, const Data& second_args = {}) {
  // Half of the procedures go over RDMA, with chunks.
  const std::uint32_t manner = procedure % 2 == 0 ? 4 + 16 + 32 : 0;
  return words({procedure << 24 | manner << 16 | handle << 8 | second_handle}) + opaque(args) +
         opaque(second_args);
}

Data seed_name(std::string_view name) { return opaque(text(name)); }

std::vector<Data> seed_series() {
  constexpr std::uint32_t kMnt = 23;
  constexpr std::uint32_t kForgetNames = 28;
  const Data mode = words({1, 0755, 0, 0, 0, 0, 0});
  const Data all =
      words({1, 0444, 0, 1, 61003, 1, 0, 9, SET_TO_SERVER_TIME, SET_TO_CLIENT_TIME, 5, 6});
  const Data read = words({0, 0, 4096});
  const Data page = words({0, 0, 0, 0, 4096, 4096});
  const Data write = words({0, 3, 4, UNSTABLE}) + seed_name("data");
  constexpr std::uint32_t kGetAcl = 29;
  const Data acl = words({5, 5, 1, 0, 7, 2, 9, 6, 4, 0, 5, 16, 0, 7, 32, 0, 5});
  const Data a = seed_name("a");
  const Data b = seed_name("caf\xe9\n");
  return {seed_call(NFSPROC3_GETATTR, kFile) + seed_call(NFSPROC3_ACCESS, kTop, words({0x3f})) +
              seed_call(NFSPROC3_READLINK, kLink) + seed_call(NFSPROC3_FSSTAT, kTop) +
              seed_call(NFSPROC3_FSINFO, kTop) + seed_call(NFSPROC3_PATHCONF, kFile),
          seed_call(NFSPROC3_READ, kFile, read) + seed_call(NFSPROC3_READ, kFile, read) +
              seed_call(NFSPROC3_WRITE, kFile, write) + seed_call(NFSPROC3_COMMIT, kFile, read),
          seed_call(NFSPROC3_CREATE, kTop, a + words({UNCHECKED}) + all) +
              seed_call(NFSPROC3_WRITE, kFirstNew, write) +
              seed_call(NFSPROC3_SETATTR, kFirstNew, all + words({0})) +
              seed_call(NFSPROC3_REMOVE, kTop, a) + seed_call(NFSPROC3_GETATTR, kFirstNew),
          seed_call(NFSPROC3_CREATE, kTop, b + words({EXCLUSIVE, 1, 2})) +
              seed_call(NFSPROC3_LINK, kFirstNew, {}, kDirectory, a) +
              seed_call(NFSPROC3_RENAME, kTop, b, kDirectory, seed_name("file")),
          seed_call(NFSPROC3_MKDIR, kTop, a + mode) +
              seed_call(NFSPROC3_RENAME, kTop, a, kDirectory, b) + seed_call(kForgetNames, kTop) +
              seed_call(NFSPROC3_LOOKUP, kFirstNew, seed_name("..")) +
              seed_call(NFSPROC3_RMDIR, kDirectory, b),
          seed_call(NFSPROC3_SYMLINK, kTop, a + mode + seed_name("../outside")) +
              seed_call(NFSPROC3_MKNOD, kTop, b + words({NF3FIFO}) + mode) +
              seed_call(NFSPROC3_SETATTR, kLink, mode + words({1, 0, 0})),
          seed_call(NFSPROC3_READDIR, kHome, page) + seed_call(NFSPROC3_READDIRPLUS, kTop, page) +
              seed_call(NFSPROC3_LOOKUP, kHome, seed_name("state")) +
              seed_call(NFSPROC3_RENAME, kTop, seed_name("home"), kTop, a),
          seed_call(NFSPROC3_MKDIR, kTop, a + mode) +
              seed_call(kGetAcl + 1, kFirstNew, words({NA_ACL | NA_DFACL}) + acl + acl) +
              seed_call(kGetAcl, kFirstNew, words({15})) + seed_call(kGetAcl, kLink, words({3})),
          seed_call(kMnt, kTop, text("/directory/../out")) +
              seed_call(kMnt, kNone, text("/caf\xe9")) + seed_call(kMnt + 1, kTop) +
              seed_call(kMnt + 2, kTop) + seed_call(kMnt + 3, kTop) + seed_call(kMnt + 4, kTop)};
}

}  // namespace

std::vector<Data> url_seeds() {
  return {text("iwarp://host:1?crc=off&invalidate=on&throttle=on&credits=4&inline=2048"),
          text("rdma://[::1]?ird=1&ord=2&mpa=1&segment=9&max_reply=7"),
          text("tcp://192.0.2.1:2049/a%20b/caf%E9?crc=on"), text("tcp://caf\xe9:1/\x1b")};
}

std::vector<Data> configuration_seeds() {
  const auto flags = [](std::string words) {
    std::ranges::replace(words, ' ', '\0');
    return Data(1) + text(words);
  };
  return {
      text("listen = ['tcp://[::]:1', 'rdma://a']\ncredits = 4\nread_depth = 2\nthreads = 2\n"
           "inline_size = '8KiB'\nworkers = 1\npoll = '5us'\nlog_level = 'debug'\n"),
      text("stop_timeout = '1min'\nwait_for_device = true\nrpcbind = false\nstate_dir = '/a'\n"
           "admin_socket = \"/\\u00e9\"\n[metrics]\nlisten = '127.0.0.1:9'\n"),
      text("[limits]\nmemory = '1GiB'\ncall_size = '2MiB'\nconnections = 9\npeer_timeout = '4s'\n"
           "connections_per_address = 2\nhandshake_timeout = '1s'\nreply_cache_time = '1s'\n") +
          flags("--threads 3"),
      text("[[export]]\npath = '/tmp/../tmp'\nclients = ['192.0.2.0/24', '::1']\nsquash = 'all'\n"
           "read_only = true\nanonymous_uid = 1\nanonymous_gid = 2\nprivileged_port = true\n"),
      text("# Serv\xe9\n"),
      text("state_dir = \"/a\\u0000b\"\n"),
      flags("--export /tmp --allow 2001:db8::/32 --read-only --all-squash --privileged-port "
            "--state-dir /a --rpcbind"),
      flags("--listen iwarp://a:1 --credits 2 --read-depth 3 --inline-size 2KiB --workers 4 "
            "--poll-us 5 --log-level error --memory 64MiB --metrics [::1]:9"),
      flags("--check --wait-for-device --admin-socket=/a --export=/ --no-root-squash"),
      flags("--help"),
      flags("--caf\xe9\x1b"),
      flags("--credits \xe9")};
}

std::vector<Data> nfs_seeds() {
  std::vector<Data> seeds;
  for (const Data& series : seed_series()) {
    for (const char* settings : {"00000000", "01000000"}) seeds.push_back(hex(settings) + series);
  }
  return seeds;
}

}  // namespace rdmarpc::test
