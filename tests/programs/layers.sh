#!/usr/bin/env bash
# An include that points up a layer, or past a public API, fails the build.
source "$(dirname "$0")/../support/lib.sh"
cd "$scratch"
snapshot_project project
cmake -S project -B built -G Ninja -DRDMARPC_PROGRAMS=OFF -DRDMARPC_TESTS=OFF >/dev/null
cmake --build built --target rdmarpc_layers >/dev/null

# refuses FILE INCLUDE HEADER   the lowest library already fails, before anything is compiled.
refuses() {
  echo "#include $2" >>"project/$1"
  ! cmake --build built --target rdmarpc_proto >output 2>&1 || fail "$1 could include $2"
  expect 0 "$1 includes $3," tr -s '\n ' ' ' <output
  git -C project checkout -q "$1"
}

refuses proto/text.cpp '"transport/url.h"' transport/url.h
refuses proto/text.cpp '"../daemon/log.h"' daemon/log.h
refuses transport/url.h '<rdmarpc/client.h>' rpc/include/rdmarpc/client.h
refuses rpc/channel/settings.h '"rpc/server/workers.h"' rpc/server/workers.h
refuses rpc/channel/settings.h '<transport/verbs/provider.h>' transport/verbs/provider.h
refuses rpc/server/server.cpp '<rdmarpc/nfs.h>' nfs/include/rdmarpc/nfs.h
refuses nfs/fs/posix/tree.h '"nfs/protocol/nfs3_status.h"' nfs/protocol/nfs3_status.h
refuses daemon/daemon.h '"nfs/fs/posix/tree.h"' nfs/fs/posix/tree.h
