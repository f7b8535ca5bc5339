#!/usr/bin/env bash
# The configuration file: what it may look like, and what its errors say.
source "$(dirname "$0")/../support/lib.sh"
cd "$scratch"
mkdir open closed
chmod 777 . open closed

# refuses PATTERN LINE...
refuses() {
  printf '%s\n' "${@:2}" >bad.toml
  expect 2 "bad.toml:$1" "$bin/rdmarpcd" --config bad.toml --check
}
refuses '2: "credit": there is no such key; .*credits' '' 'credit = 3'
refuses '1: "credits": must be a whole number from 1 to 4096' 'credits = "3"'
refuses '1: "credits": must be a whole number from 1 to 4096' 'credits = 0'
refuses '1: "listen": must be a list' 'listen = "tcp://127.0.0.1:1"'
refuses '1: "listen": bad URL' 'listen = ["localhost"]'
refuses '1: "export": each must start with \[\[export\]\]' '[export]'
refuses '1: "export.path": each export needs one' '[[export]]'
refuses '2: "export.path": must be an absolute path' '[[export]]' 'path = "open"'
refuses '3: "export.squash": must be "none" or "root" or "all"' '[[export]]' 'path = "/"' 'squash = true'
refuses '3: "export.clients": "a host" is not an address' '[[export]]' 'path = "/"' 'clients = ["a host"]'
for client in 192.0.2.256 192.0.2 '192.0.2.*' 192.0.2.0/255.0.255.0 @; do
  refuses '3: "export.clients": .* is not an address' '[[export]]' 'path = "/"' "clients = ['$client']"
done
refuses '6: .* exported twice to 192.0.2.0/24' '[[export]]' 'path = "/"' 'clients = ["192.0.2.0/255.255.255.0"]' \
  '' '[[export]]' 'path = "/"' 'clients = ["::1", "192.0.2.0/24"]'
refuses '3: "export.mountpoint": must be an absolute path' '[[export]]' 'path = "/"' 'mountpoint = "true"'
refuses '4: .* exported twice' '[[export]]' 'path = "/"' '[[export]]' 'path = "/."'
refuses '1: "\\x1b": there is no such key' '"\u001b" = 1'
refuses '2: "limits.memory": must be from "16MiB" to "1024GiB"' '[limits]' 'memory = 1000000000'
refuses '2: "limits.peer_timeout": .* one of us, ms, s, min' '[limits]' 'peer_timeout = "30 sec"'
refuses '1: "listen": .*a listener has ord' 'listen = ["iwarp://[::1]?ird=4"]'
refuses '1: "listen": .* need different ports' 'listen = ["iwarp://0.0.0.0", "tcp://127.0.0.1:20049"]'
refuses '1: "metrics.listen": must be an address and a port' 'metrics.listen = "9549"'
refuses '1: "metrics.listen": .* need different ports' 'metrics.listen = "127.0.0.1:20049"'
refuses '1: "inline_size": must be 1 to 256 whole KiB' 'inline_size = "1500B"'
refuses '1: "threads": 64 threads need limits.memory of at least "1024MiB"' 'threads = 64'
refuses '3: "limits.call_size": can be at most "20MiB"' '[limits]' 'memory = "32MiB"' 'call_size = "21MiB"'
refuses '2: .*at most limits.connections, which is 5' 'limits.connections = 5' 'limits.connections_per_address = 6'
refuses '1: "stop_timeout=10s": .*need quotes' 'stop_timeout=10s'
refuses '1: .*save the file as UTF-8' $'# M\xfcller'
refuses "1: .*u00A0'\"\$" $'threads =\xc2\xa01'
refuses '2: .*expected' '' 'credits 3'
expect 2 'cannot read "missing": No such file' "$bin/rdmarpcd" --config missing
expect 2 'cannot read "open": Is a directory' "$bin/rdmarpcd" --config open

{
  printf '\xef\xbb\xbf'
  sed 's/$/\r/' <<END
listen = ["iwarp://127.0.0.1:0", "tcp://127.0.0.1:0"]
credits = 7
state_dir = "$scratch/state"
[[export]]
path = "$scratch/open"
[[export]]
path = "$scratch/closed"
read_only = true
END
} >good.toml
iconv -t UTF-16 good.toml >wide.toml
expect 2 'save it as UTF-8' "$bin/rdmarpcd" --config wide.toml
expect 0 'is valid' "$bin/rdmarpcd" --config good.toml --check
[[ ! -e state ]] || fail "--check made the state"
start_server rdmarpcd --config good.toml --credits 9
expect_json '.credits == 9' rdmarpc ping "$url" --json
rdmarpc cp good.toml "$url$scratch/open"
expect 1 'Read-only' rdmarpc cp good.toml "$url$scratch/closed"
stop_server
