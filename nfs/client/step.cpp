#include "nfs/client/step.h"

#include <array>

namespace rdmarpc::nfs::detail {
namespace {

constexpr std::size_t kFrameGrain = 256;
constexpr std::size_t kFrameSizes = 16;
#ifdef __SANITIZE_ADDRESS__
constexpr std::size_t kMostSpareFrameBytes = 0;  // So that a use after free is seen.
#else
constexpr std::size_t kMostSpareFrameBytes = std::size_t{4} << 20;
#endif

/// It has no destructor, since a static mount ends its operations after those of threads have run.
struct SpareFrames {
  struct Link {
    Link* next;
  };
  std::array<Link*, kFrameSizes> by_size{};
  std::size_t bytes = 0;
  bool is_closed = false;
};

// NOLINTNEXTLINE(*-non-const-global-variables): operator new has no other place to look.
thread_local SpareFrames spare_frames;

struct FreeSpareFrames {
  FreeSpareFrames() = default;
  FreeSpareFrames(const FreeSpareFrames&) = delete;
  FreeSpareFrames& operator=(const FreeSpareFrames&) = delete;
  ~FreeSpareFrames() {
    spare_frames.is_closed = true;
    for (SpareFrames::Link*& first : spare_frames.by_size) {
      while (first != nullptr) ::operator delete(std::exchange(first, first->next));
    }
  }
};

std::size_t grains_in(std::size_t size) { return (size + kFrameGrain - 1) / kFrameGrain; }

}  // namespace

void* RecycledFrame::operator new(std::size_t size) {  // NOLINT(*-new-delete-*): as declared.
  const std::size_t grains = grains_in(size);
  SpareFrames& spare = spare_frames;
  if (grains >= kFrameSizes || spare.by_size.at(grains) == nullptr) {
    static thread_local const FreeSpareFrames at_exit;
    return ::operator new(grains * kFrameGrain);
  }
  spare.bytes -= grains * kFrameGrain;
  SpareFrames::Link*& first = spare.by_size.at(grains);
  return std::exchange(first, first->next);
}

void RecycledFrame::operator delete(void* frame, std::size_t size) noexcept {
  const std::size_t grains = grains_in(size);
  SpareFrames& spare = spare_frames;
  if (grains >= kFrameSizes || spare.is_closed ||
      spare.bytes + grains * kFrameGrain > kMostSpareFrameBytes) {
    return ::operator delete(frame);
  }
  spare.bytes += grains * kFrameGrain;
  spare.by_size.at(grains) = new (frame) SpareFrames::Link{spare.by_size.at(grains)};
}

// NOLINTNEXTLINE(*-exception-escape): the last message is too short to need memory.
Error current_error() noexcept try {
  try {
    throw;
  } catch (const Exception& failure) {
    return failure.error();
  } catch (const std::runtime_error& failure) {
    return {ErrorKind::kNoResources, failure.what(), true};
  }
} catch (...) {
  return {ErrorKind::kNoResources, "out of memory", true};
}

}  // namespace rdmarpc::nfs::detail
