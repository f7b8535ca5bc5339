#!/usr/bin/env bash
# The packages on a Debian that has only what they depend on. Its argument is their folder.
source "$(dirname "$0")/../support/lib.sh"
root=$scratch/root
cp "$bin"/*.deb "$scratch"
packages=("$scratch"/rdmarpc{,d}_*.deb)
bootstrap_debian bookworm "$root" --hook-dir=/usr/share/mmdebstrap/hooks/file-mirror-automount "${packages[@]/#/--include=}"

unshare --net --mount --pid --fork bash -es "$root" <<'END'
ip link set lo up
mount -t proc proc "$1/proc"
chroot "$1" bash -ec '
  mkdir -m 777 /srv/data
  rdmarpcd --config /etc/rdmarpc/rdmarpcd.toml --export /srv/data &
  for _ in $(seq 100); do rdmarpc status 2>/dev/null && break; sleep 0.1; done
  rdmarpc cp /usr/bin/bash iwarp://127.0.0.1/srv/data
  rdmarpc cp iwarp://127.0.0.1/srv/data/bash /tmp/back
  cmp /usr/bin/bash /tmp/back
  ls /usr/share/man/man1/rdmarpc.1.gz /usr/share/man/man8/rdmarpcd.8.gz /usr/share/doc/rdmarpc/operations.md
  getent passwd rdmarpc
  echo "The file came back unchanged."' </dev/null
END

# The development files need only a compiler beside what they declare.
cp "$scratch"/librdmarpc*.deb "$root/tmp"
# shellcheck disable=SC2016  # The shell in the root expands it.
chroot "$root" bash -ec '
  apt-get update -qq
  apt-get install -qq --no-install-recommends /tmp/librdmarpc*.deb g++ >/dev/null 2>&1
  cd /usr/share/doc/librdmarpc-dev/examples
  python3 "$(pkg-config --variable generator rdmarpc)" greeter.x --output /tmp/made
  g++ -std=c++20 -I/tmp/made greeter_client.cpp -o /tmp/greeter $(pkg-config --cflags --libs rdmarpc-nfs)
  echo "An example builds."'
