// libFuzzer's entry. RDMARPC_FUZZ_TARGET names the target.
#include "proto/ensure.h"
#include "tests/fuzz/targets.h"

extern "C" int LLVMFuzzerTestOneInput(const std::byte* data, std::size_t size) {
  using namespace rdmarpc;
  static const char* const kName = secure_getenv("RDMARPC_FUZZ_TARGET");
  static const auto* const kTarget =
      std::ranges::find(fuzz::kTargets, kName != nullptr ? kName : "", &fuzz::Target::name);
  ensure(kTarget != fuzz::kTargets.end());
  kTarget->run({data, size});
  return 0;
}
