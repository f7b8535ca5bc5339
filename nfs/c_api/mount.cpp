// The functions of rdmarpc_nfs.h.
#include "nfs/c_api/queue.h"
#include "rpc/c_api/conversions.h"

struct rdmarpc_nfs {
  rdmarpc_nfs(rdmarpc::nfs::AsyncMount connected, const rdmarpc::EventLoop* given_loop)
      : mount(std::move(connected)) {
    if (given_loop != nullptr) loop = *given_loop;
  }
  [[nodiscard]] rdmarpc::Whereabouts whereabouts() const { return mount.client().whereabouts(); }

  rdmarpc::nfs::AsyncMount mount;
  std::optional<rdmarpc::EventLoop> loop;
  rdmarpc::nfs::c_api::Files files;
  rdmarpc::nfs::c_api::Queue queue{mount, files};
};

namespace rdmarpc::nfs::c_api {
namespace {

using rdmarpc::c_api::read_options;
using rdmarpc::c_api::set_unless_zero;

constexpr std::chrono::years kNoLimit{100};

/// There, the queue's lock may be held for ever.
void refuse_in_child(const rdmarpc_nfs& nfs) {
  if (nfs.whereabouts() == Whereabouts::kInChild)
    throw std::invalid_argument("the mount belongs to the parent of fork(); mount again here");
}

rdmarpc_nfs* connect(const char* url, const rdmarpc_nfs_options& given) {
  if (url == nullptr || given.mount_port > UINT16_MAX)
    throw std::invalid_argument("a mount needs a URL, and a mount_port of at most 65535");
  MountOptions options{.client = rdmarpc::c_api::convert(read_options(given.client)),
                       .mount_port = static_cast<std::uint16_t>(given.mount_port)};
  options.client.privileged_port = true;
  set_unless_zero(options.client.threads, given.threads);
  options.client.connections = std::max(options.client.connections, options.client.threads);
  CacheOptions cache{.revalidates_on_open = given.skips_revalidation == 0};
  set_unless_zero<std::chrono::nanoseconds>(cache.time, std::chrono::milliseconds(given.cache_ms));
  set_unless_zero(cache.bytes, given.cache_bytes);
  return std::make_unique<rdmarpc_nfs>(AsyncMount::connect(url, options, cache).value(),
                                       options.client.loop)
      .release();
}

Outcome run(const rdmarpc_nfs& nfs, const rdmarpc_nfs_op& op, bool has_done) noexcept try {
  if (!has_done && (op.opcode == RDMARPC_NFS_OPEN || op.opcode == RDMARPC_NFS_LIST))
    throw std::invalid_argument("this operation needs an rdmarpc_nfs_done");
  return std::visit([](auto pending) { return to_outcome(std::move(pending).wait()); },
                    prepare(nfs.mount, op));
} catch (...) {
  return current_failure();
}

}  // namespace
}  // namespace rdmarpc::nfs::c_api

namespace nfs_c = rdmarpc::nfs::c_api;

rdmarpc_nfs* rdmarpc_nfs_mount(const char* url, const rdmarpc_nfs_options* options,
                               rdmarpc_error* error) noexcept {
  return rdmarpc::c_api::fence(
      error, [&] { return nfs_c::connect(url, rdmarpc::c_api::read_options(options)); });
}

void rdmarpc_nfs_unmount(rdmarpc_nfs* nfs) noexcept {
  // In a child of fork(), the parent's threads may have left it in any state.
  if (nfs == nullptr || nfs->whereabouts() == rdmarpc::Whereabouts::kInChild) return;
  const std::unique_ptr<rdmarpc_nfs> owned(nfs);
  rdmarpc::c_api::fence(nullptr, [&] { nfs->mount.client().close(); });
}

rdmarpc_registration* rdmarpc_nfs_register(rdmarpc_nfs* nfs, void* memory, size_t size) noexcept {
  return rdmarpc::c_api::fence(nullptr, [&] {
    return rdmarpc::c_api::make_handle<rdmarpc_registration>(
        nfs->mount.client().register_memory({static_cast<std::byte*>(memory), size}));
  });
}

int64_t rdmarpc_nfs_run(rdmarpc_nfs* nfs, const rdmarpc_nfs_op* op,
                        rdmarpc_nfs_done* done) noexcept {
  rdmarpc_nfs_done unwanted{};
  rdmarpc_nfs_done& outcome = done != nullptr ? *done : unwanted;
  nfs_c::complete(nfs_c::Request(*op), nfs_c::run(*nfs, *op, done != nullptr), nfs->files, outcome);
  return outcome.result;
}

bool rdmarpc_nfs_start(rdmarpc_nfs* nfs, const rdmarpc_nfs_op* op, rdmarpc_nfs_callback* callback,
                       void* context, rdmarpc_error* error) noexcept {
  return rdmarpc::c_api::fence(error, [&] {
    nfs_c::refuse_in_child(*nfs);
    if (callback == nullptr) throw std::invalid_argument("there is no callback");
    nfs->queue.start(*op, callback, context);
    return true;
  });
}

int rdmarpc_nfs_exchange(rdmarpc_nfs* nfs, const rdmarpc_nfs_op* ops, int count,
                         rdmarpc_nfs_done* done, int least, int room, int wait_ms,
                         rdmarpc_error* error) noexcept {
  using rdmarpc::Whereabouts;
  const Whereabouts here = nfs->whereabouts();
  const bool has_started = rdmarpc::c_api::fence(error, [&] {
    nfs_c::refuse_in_child(*nfs);
    if (count < 0 || least < 0 || least > room)
      throw std::invalid_argument("no count may be negative, nor `least` more than `room`");
    if (here == Whereabouts::kInCallback && least > 0)
      throw std::invalid_argument("a callback cannot wait for its own loop");
    nfs->queue.submit({ops, static_cast<std::size_t>(count)});
    return true;
  });
  if (!has_started) return -1;
  return rdmarpc::c_api::fence(error, [&] {
    const auto now = nfs_c::Queue::Deadline::clock::now();
    nfs->queue.wait(static_cast<std::size_t>(least),
                    wait_ms < 0 ? now + nfs_c::kNoLimit : now + std::chrono::milliseconds(wait_ms),
                    here == Whereabouts::kOnLoop && nfs->loop ? &*nfs->loop : nullptr);
    return static_cast<int>(nfs->queue.take({done, static_cast<std::size_t>(room)}));
  });
}

void rdmarpc_nfs_cancel(rdmarpc_nfs* nfs, uint64_t tag) noexcept {
  rdmarpc::c_api::fence(nullptr, [&] {
    nfs_c::refuse_in_child(*nfs);
    nfs->queue.cancel(tag);
  });
}
