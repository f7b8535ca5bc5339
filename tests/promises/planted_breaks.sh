#!/usr/bin/env bash
# compare_libraries judges planted changes rightly, on a small library that is shaped like ours.
source "$(dirname "$0")/lib.sh"
mkdir -p source/include/rdmarpc
cat >source/include/rdmarpc/api.h <<'END'
#include <memory>
#include <string>
#include <vector>
extern "C" {
enum rdmarpc_kind { RDMARPC_FIRST, RDMARPC_SECOND };
struct rdmarpc_error { rdmarpc_kind kind; int low; };
struct rdmarpc_client;
void rdmarpc_call(rdmarpc_client*, rdmarpc_error*);
}
namespace rdmarpc {
struct Core;
struct Options { int credits; std::vector<int> names; };
struct Client { void connect(const Options&); std::shared_ptr<Core> core; };
}
END
cat >source/library.cpp <<'END'
#include "include/rdmarpc/api.h"
struct rdmarpc_client { int handle; };
struct rdmarpc::Core { int calls; };
void rdmarpc_call(rdmarpc_client* client, rdmarpc_error*) { ++client->handle; }
void rdmarpc::Client::connect(const Options&) { ++core->calls; }
END

# build PREFIX SOVERSION EDIT
build() {
  rm -rf "$1"
  cp -r source "$1"
  mkdir "$1/lib"
  sed -i "$3" "$1/library.cpp" "$1/include/rdmarpc/api.h"
  c++ -g -shared -fPIC "-Wl,-soname,librdmarpc.so.$2" "$scratch/$1/library.cpp" -o "$1/lib/librdmarpc.so"
}

# plant STATUS VERDICT SOVERSION EDIT
plant() {
  build new "$3" "$4"
  expect 1 differ diff -rq -x lib old new
  expect "$1" "$2" "$here/compare_libraries" old new
}

build old 0 ''
plant 0 agree 0 's/int calls;/long more; &/; s/int handle;/long more; &/; s/RDMARPC_SECOND/&, RDMARPC_THIRD/
                 s/^void rdmarpc_call.*{.*/& extern "C" void rdmarpc_new() {}/'
plant 1 'needs a new soname' 0 's/int credits;/long first; &/'
plant 1 'needs a new soname' 0 's/std::vector<int> names/std::string names/'
plant 1 'needs a new soname' 0 's/connect(/open(/'
plant 0 agree 1 's/int credits;/long first; &/'
plant 1 'may only grow' 1 's/rdmarpc_call/rdmarpc_send/'
plant 1 'may only grow' 1 's/int low;/long low;/'
plant 1 'may only grow' 1 's/RDMARPC_FIRST/RDMARPC_ZEROTH, &/'
