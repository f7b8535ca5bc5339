#!/usr/bin/env bash
# The released examples and tests/install build against today's installed tree, and work.
source "$(dirname "$0")/lib.sh"
cp -r "$released_source/docs/examples" "$released_source/tests/install/CMakeLists.txt" .

# With this mode, FetchContent takes the installed package. It could not fetch from that repository.
cmake -B built -G Ninja -DCMAKE_PREFIX_PATH="$today" -DFETCHCONTENT_TRY_FIND_PACKAGE_MODE=ALWAYS \
  -DREPOSITORY="file://$scratch/absent" >/dev/null
expect 0 "^rdmarpc_DIR:PATH=$today/" cat built/CMakeCache.txt
cmake --build built -j "$(nproc)" >build.log || fail "$(cat build.log)"

bin=$scratch/built/examples
expect 0 '^Hello from C$' built/c_only
expect 0 'copied by the client' "$bin/block_demo"
start_server greeter_server iwarp://127.0.0.1:0
expect 0 '^Hello, world, visitor 1$' "$bin/greeter_client" "$url"
expect 0 '^Hello, libtirpc$' "$bin/tirpc_client" "$url"
expect 0 '^Hello, coroutine$' "$bin/event_loop" "$url"

# Without CMake: pkg-config's names and variables, and the generator's flags.
PKG_CONFIG_PATH=$(dirname "$(find "$today" -name rdmarpc.pc)")
export PKG_CONFIG_PATH
generator=$(pkg-config --variable generator rdmarpc)
flags=$(pkg-config --cflags --libs rdmarpc-nfs)
read -ra flags <<<"$flags -Wl,-rpath,$(pkg-config --variable libdir rdmarpc)"
python3 -B "$generator" examples/greeter.x --output plain --max-reply GREET=4096
python3 -B "$generator" examples/block.x --output plain --bulk block_write_args.data block_read_result.data
c++ -std=c++20 -Iplain examples/greeter_client.cpp -o plain/greeter_client "${flags[@]}"
expect 0 '^Hello, world' plain/greeter_client "$url"

mkdir -m 777 export
bin=$today/bin
start_server rdmarpcd --listen tcp://127.0.0.1:0 --export export --no-root-squash --state-dir state
expect 0 '^Hello, NFS, one of 1$' built/examples/nfs_hello "$url$scratch/export"

# No header has gone, even one that no example includes.
for header in "$released"/include/rdmarpc/*; do
  [[ -e $today/include/rdmarpc/${header##*/} ]] || fail "<rdmarpc/${header##*/}> has gone"
done
