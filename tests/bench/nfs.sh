#!/usr/bin/env bash
# Reads from the page cache: the daemon and NFS-Ganesha in turn, with one client.   nfs.sh BINARIES
source "$(dirname "$0")/../support/namespace.sh"
cd "$scratch"
mount -t tmpfs run /run
mkdir export
cat >ganesha.conf <<END
NFS_CORE_PARAM { Protocols = 3; NFS_Port = 2049; MNT_Port = 2050;
                 Enable_NLM = false; Enable_RQUOTA = false; Enable_UDP = false; }
NFSV4 { Graceless = true; RecoveryRoot = "$scratch/recovery"; }
NFS_KRB5 { Active_krb5 = false; }
EXPORT { Export_Id = 1; Path = "$scratch/export"; Protocols = 3; Access_Type = RW; Squash = None;
         PrefRead = 1048576; FSAL { Name = VFS; } }
END
mkdir /run/rpcbind
rpcbind -f &
started+=($!)
wait_for rpcinfo -p 127.0.0.1 >/dev/null 2>&1
ganesha.nfsd -F -f "$scratch/ganesha.conf" -L "$scratch/ganesha.log" -p "$scratch/ganesha.pid" &
started+=($!)
wait_for grep -qs 'SERVER INITIALIZED' ganesha.log
start_server rdmarpcd --export export --no-root-squash --state-dir state

servers=('Ganesha tcp://127.0.0.1:2049 2050' 'rdmarpcd tcp://127.0.0.1:20048 20048' 'rdmarpcd iwarp://127.0.0.1 20048')
for load in '4096 64' '1048576 8'; do
  read -r size depth <<<"$load"
  for _ in 1 2 3 4 5; do
    for i in "${!servers[@]}"; do
      read -r name url port <<<"${servers[i]}"
      "$bin/nfs_load" "$url$scratch/export/file" "$size" "$depth" 2 "$port" >>"$size.$i"
    done
  done
  echo "READ of $size bytes, depth $depth: median (least to most) of 5 runs"
  for i in "${!servers[@]}"; do
    read -r name url _ <<<"${servers[i]}"
    mapfile -t rates < <(sort -n "$size.$i")
    ((i > 0)) || base=${rates[2]}
    printf '  %-8s on %-8s %7d calls/s (%d to %d), %4d MB/s, %d%% of Ganesha\n' "$name" "${url%%/*}//" \
      "${rates[2]}" "${rates[0]}" "${rates[4]}" $((rates[2] * size / 1000000)) $((100 * rates[2] / base))
  done
done
