#!/usr/bin/env bash
# Outside the checkout, the manual's examples build and make calls: with find_package and pkg-config
# on an installed prefix that has been moved, and with FetchContent.
source "$(dirname "$0")/../support/lib.sh"
project=$(readlink -f "$(dirname "$0")/../..")
cd "$scratch"
cmake --install "$bin/.." --prefix "$scratch/first" >/dev/null
mv first prefix
cp -r "$project/docs/examples" "$project/tests/install/CMakeLists.txt" .

# run_examples FOLDER
run_examples() {
  bin=$scratch/$1
  start_server greeter_server iwarp://127.0.0.1:0
  expect 0 '^Hello, world, visitor 1$' "$bin/greeter_client" "$url"
  expect 0 '^Hello, libtirpc$' "$bin/tirpc_client" "$url"
  expect 0 '^Hello from C$' "$bin/c_api"
  kill "$server"
}

build() { cmake -G Ninja "${@:2}" -B "$1" >/dev/null; cmake --build "$1" -j "$(nproc)"; }

build found -S examples -DCMAKE_PREFIX_PATH="$scratch/prefix"
run_examples found
start_server greeter_server tcp://127.0.0.1:0
[[ $(found/event_loop "$url") == $'Hello, callback\nHello, coroutine' ]] || fail "event_loop"
start_server forwarding_server iwarp://127.0.0.1:0 "$url"
expect 0 '^Hello, world, visitor 3$' found/greeter_client "$url"
start_server deferred_server iwarp://127.0.0.1:0
expect 124 '^$' timeout 1 found/greeter_client "$url" # It must be forgotten.
found/greeter_client "$url" >first &
found/greeter_client "$url" >second
wait $!
[[ $(sort first second) == $'world meets world, visitor 1\nworld meets world, visitor 2' ]] || fail "deferred_server"
expect 0 'copied by the client' found/block_demo
expect 0 '^colour is now green$' found/store_demo

PKG_CONFIG_PATH=$(dirname "$(find "$scratch/prefix" -name rdmarpc.pc)")
export PKG_CONFIG_PATH
libdir=$(pkg-config --variable libdir rdmarpc)
read -ra cflags <<<"$(pkg-config --cflags rdmarpc) -Wall -Wextra -Werror"
read -ra libs <<<"$(pkg-config --libs rdmarpc) -Wl,-rpath,$libdir"
python3 -B "$(pkg-config --variable generator rdmarpc)" examples/greeter.x --output plain
for name in greeter_server greeter_client; do
  c++ -std=c++20 "${cflags[@]}" -Iplain "examples/$name.cpp" -o "plain/$name" "${libs[@]}"
done
for name in c_api tirpc_client; do cc "${cflags[@]}" "examples/$name.c" -o "plain/$name" "${libs[@]}"; done
run_examples plain

read -ra libs <<<"$(pkg-config --libs rdmarpc-nfs) -Wl,-rpath,$libdir"
c++ -std=c++20 "${cflags[@]}" examples/nfs_hello.cpp -o plain/nfs_hello "${libs[@]}"
mkdir -m 777 export
bin=$scratch/prefix/bin
start_server rdmarpcd --listen tcp://127.0.0.1:0 --export export --no-root-squash --state-dir state
for built in found plain; do expect 0 '^Hello, NFS, one of 1$' "$built/nfs_hello" "$url$scratch/export"; done

cc "${cflags[@]}" examples/c_loader.c -o plain/c_loader "${libs[@]}"
cp -r "$project/rpc" export
(cd export && find rpc -type f -size -96k) >paths
totals="$(wc -l <paths) files, $(cd export && xargs cat <../paths | wc -c) bytes"
python_loader() { LD_LIBRARY_PATH=$libdir /usr/bin/python3 examples/loader.py "$@"; }
for loader in found/loader found/c_loader plain/c_loader python_loader; do
  expect 0 "^$totals\$" "$loader" "$url$scratch/export" <paths
  expect 1 'absent.*No such file|No such file.*absent' "$loader" "$url$scratch/export" <<<absent
done

read -ra libs <<<"$(pkg-config --libs rdmarpc-nfs-server) -Wl,-rpath,$libdir"
c++ -std=c++20 "${cflags[@]}" examples/memory_nfs.cpp -o plain/memory_nfs "${libs[@]}"
for built in found plain; do
  bin=$scratch/$built
  start_server memory_nfs 127.0.0.1 iwarp://127.0.0.1:0
  expect 0 '^Hello, NFS, one of 1$' found/nfs_hello "$url/memory"
  kill "$server"
done

printf '#include <rdmarpc/%s>\n' rdmarpc.h rdmarpc_nfs.h tirpc.h | cc -std=gnu99 -pedantic "${cflags[@]}" -fsyntax-only -xc -
for header in prefix/include/rdmarpc/*.h; do
  echo "#include <rdmarpc/${header##*/}>" | c++ -std=c++20 "${cflags[@]}" -fsyntax-only -xc++ -
done

expect 0 'SONAME +librdmarpc.so.1$' objdump -p "$libdir/librdmarpc.so"
public='rdmarpc::(Call|Caller|Client|Decoder|Encoder|EventLoop|Exception|Reply|Request|Server|XdrWriter|add_dispatch|list_devices|devices_serving|fork_is_safe|detail::ReleaseCall)\b'
nm -DC --defined-only "$libdir/librdmarpc.so" | cut -d' ' -f3- >exported
expect 0 '^rdmarpc_client_connect@' cat exported
silent sed -E "/^(RDMARPC_0|rdmarpc_\w+@|((typeinfo|typeinfo name|vtable) for )?$public)/d" exported
expect 0 'rdmarpc [0-9]' prefix/bin/rdmarpc --version

snapshot_project repository
build fetched -S . -DREPOSITORY="file://$scratch/repository" -DCMAKE_UNITY_BUILD=ON
run_examples fetched/examples
expect 0 '^Hello from C$' fetched/c_only
[[ ! -e fetched/_deps/rdmarpc-build/tests ]] || fail "FetchContent configured our tests"
