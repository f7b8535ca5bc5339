#include "tests/profiles/real.h"

#include <dlfcn.h>

#include <csignal>
#include <cstdlib>
#include <iostream>
#include <tuple>

#include "tests/profiles/adapter.h"

namespace rdmarpc::profiles {
namespace {

[[noreturn]] void give_up(std::string_view what, std::string_view name) {
  std::cerr << "device profiles: there is no " << what << ' ' << name << '\n';
  std::abort();
}

const Family* choose_family() {
  const char* const name = std::getenv("RDMARPC_TEST_PROFILE");  // NOLINT(*-mt-unsafe)
  if (name == nullptr) return nullptr;
  for (const Family& known : families()) {
    if (known.name != name) continue;
    // siw raises it when its peer has gone, and no adapter does.
    if (known.is_iwarp()) std::ignore = std::signal(SIGPIPE, SIG_IGN);
    return &known;
  }
  give_up("profile", name);
}

}  // namespace

void* find_real(const char* name) {
  // A search from librdmacm covers libibverbs too, and not the layer.
  static void* const kLibraries = dlopen("librdmacm.so.1", RTLD_NOW);
  void* const function = kLibraries != nullptr ? dlsym(kLibraries, name) : nullptr;
  if (function == nullptr) give_up("function", name);
  return function;
}

int& InsideLibrary::depth() {
  thread_local int calls = 0;
  return calls;
}

const Family* family() {
  static const Family* const kChosen = choose_family();
  return kChosen;
}

const Family* played() { return InsideLibrary::depth() == 0 ? family() : nullptr; }

}  // namespace rdmarpc::profiles
