// Tests that replace operator new and some system calls, and so are a program of their own.
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "tests/nfs/changes.h"
#include "tests/nfs/snapshot.h"

namespace rdmarpc::test {
namespace {

/// Counts the workers' allocations down. The one that finds 0 fails.
std::atomic<int>& allocations_left() {
  static std::atomic<int> left = -1;
  return left;
}

bool is_worker() {
  std::array<char, 16> name{};
  prctl(PR_GET_NAME, name.data());
  return std::string_view(name.data()) == "rdmarpc-worker";
}

/// Counts the bytes that go to a socket from the very memory that a file was last read into.
class Passage {
 public:
  ssize_t note_read(const void* memory, ssize_t size) {
    const std::scoped_lock lock(mutex_);
    start_ = reinterpret_cast<std::uintptr_t>(memory);
    end_ = start_ + std::max<ssize_t>(size, 0);
    return size;
  }

  /// The lock is held over `send`, so that the count is right before the peer has the bytes.
  template <typename Send>
  ssize_t note_sent(std::span<const iovec> pieces, Send send) {
    const std::scoped_lock lock(mutex_);
    const ssize_t sent = send();
    std::size_t left = std::max<ssize_t>(sent, 0);
    for (const iovec& piece : pieces) {
      const std::size_t size = std::min(left, piece.iov_len);
      const auto start = reinterpret_cast<std::uintptr_t>(piece.iov_base);
      if (start >= start_ && start + size <= end_) uncopied_ += size;
      left -= size;
    }
    return sent;
  }

  std::size_t take_uncopied() {
    const std::scoped_lock lock(mutex_);
    start_ = end_ = 0;
    return std::exchange(uncopied_, 0);
  }

 private:
  std::mutex mutex_;
  std::uintptr_t start_ = 0;
  std::uintptr_t end_ = 0;
  std::size_t uncopied_ = 0;
};

Passage& passage() {
  static Passage only;
  return only;
}

}  // namespace

// The linker's --wrap sends the system calls here. NOLINTBEGIN(*-reserved-identifier)
extern "C" {
decltype(pread) __real_pread;
decltype(send) __real_send;
decltype(sendmsg) __real_sendmsg;

ssize_t __wrap_pread(int fd, void* memory, std::size_t size, off_t offset) {
  return passage().note_read(memory, __real_pread(fd, memory, size, offset));
}
ssize_t __wrap_send(int fd, const void* memory, std::size_t size, int flags) {
  const iovec piece{const_cast<void*>(memory), size};
  return passage().note_sent({&piece, 1}, [&] { return __real_send(fd, memory, size, flags); });
}
ssize_t __wrap_sendmsg(int fd, const msghdr* message, int flags) {
  return passage().note_sent({message->msg_iov, message->msg_iovlen},
                             [&] { return __real_sendmsg(fd, message, flags); });
}

void* __real__Znwm(std::size_t size);  // operator new
void* __wrap__Znwm(std::size_t size) {
  const bool counts = allocations_left() >= 0 && is_worker();
  if (counts && allocations_left()-- == 0) throw std::bad_alloc();
  return __real__Znwm(size);
}
}
// NOLINTEND(*-reserved-identifier)

namespace {

TEST_CASE("A 1 MiB READ goes to the socket from the memory that it was read into") {
  NfsRig rig(GENERATE("iwarp", "tcp"));
  const Data content = noise(1 << 20);
  write_file(rig.top / "file", content);
  const nfs::Handle file = rig.handle_of("file");
  // The first goes to a worker, and the second may take the shortcut.
  for (int i = 0; i < 2; ++i) {
    Data sink(content.size());
    REQUIRE(status(rig.nfs().nfsproc3_read({AsOpaque{file}, 0, 1 << 20}, sink)) == NFS3_OK);
    CHECK((sink == content));
    // iWARP's last frame can be short enough to be copied beside its header.
    CHECK(passage().take_uncopied() >= content.size() - 1024);
  }
}

TEST_CASE("Whichever allocation fails, a change is either made or reported as failed") {
  NfsRig rig("tcp");
  rig.reopen_exports(GENERATE(Finding::kOpensHandles, Finding::kSearches));
  bool any_failed = true;
  int allowed = 0;
  for (; any_failed; ++allowed) {
    REQUIRE(allowed < 200);
    any_failed = false;
    const std::string place = std::to_string(allowed);
    for (const Change& change : changes_in(rig, place)) {
      CAPTURE(allowed, change.name);
      const Snapshot before = snapshot_of(rig.top / place);
      allocations_left() = allowed;
      const std::uint32_t status = status_of(rig, change);
      any_failed = allocations_left().exchange(-1) < 0 || any_failed;
      CHECK((status == NFS3_OK) == (snapshot_of(rig.top / place) != before));
      if (status != NFS3_OK) CHECK(status_of(rig, change) == NFS3_OK);
    }
  }
  CHECK(allowed > 3);
}

}  // namespace
}  // namespace rdmarpc::test
