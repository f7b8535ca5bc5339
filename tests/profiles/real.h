// The layer defines functions of libibverbs and librdmacm. This is how it reaches the real ones.
#pragma once

#include <utility>

#include "tests/profiles/families.h"

/// Marks a function that takes the place of the library's.
#define INTERPOSED extern "C" __attribute__((visibility("default")))

/// REAL(ibv_alloc_pd)(context) calls the library's.
#define REAL(function)                                                    \
  [](auto... arguments) {                                                 \
    static void* const kFound = rdmarpc::profiles::find_real(#function);  \
    const rdmarpc::profiles::InsideLibrary inside;                        \
    return reinterpret_cast<decltype(&(function))>(kFound)(arguments...); \
  }

namespace rdmarpc::profiles {

void* find_real(const char* name);

/// The libraries call each other and themselves, and must then meet the real device.
class InsideLibrary {
 public:
  InsideLibrary() { ++depth(); }
  InsideLibrary(const InsideLibrary&) = delete;
  InsideLibrary& operator=(const InsideLibrary&) = delete;
  ~InsideLibrary() { --depth(); }

  static int& depth();
};

/// The family to play for the caller, or null to pass its call on.
const Family* played();

}  // namespace rdmarpc::profiles
