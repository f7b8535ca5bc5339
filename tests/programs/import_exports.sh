#!/usr/bin/env bash
# rdmarpcd --import-exports.
source "$(dirname "$0")/../support/lib.sh"
cd "$scratch"
cat >exports <<'END'
# A comment that ends in a backslash continues nothing. \
/srv/home   192.0.2.0/255.255.255.0(rw,sync,no_subtree_check) 198.51.100.0/24(rw) \
            admin.example.com(rw,no_root_squash,insecure)   # The rest is ignored: x(rw)
"/srv/a b"  -rw,async,crossmnt *.example.com @lab(ro,all_squash,anonuid=150,anongid=-2,mp)
/srv/c\040d/ host (rw,fsid=1)
/srv/all
/srv/home   192.0.2.128/25(ro) 192.0.2.7(ro,mountpoint=/srv)
/srv/krb    a(sec=krb5:krb5p,rw) b(sec=krb5,rw,sec=sys,ro) gss/krb5(rw) c(xprtsec=tls) d(rww)
END
table() { printf '\n[[export]]\npath = "%s"\nclients = [%s]\nread_only = %s\nsquash = "%s"\nprivileged_port = %s\n' "$@"; }
{
  table /srv/home '"192.0.2.0/255.255.255.0", "198.51.100.0/24"' false root true
  table /srv/home '"admin.example.com"' false none false
  table '/srv/a b' '"*.example.com"' false root true
  echo 'crossmnt = true'
  table '/srv/a b' '"@lab"' true all true
  printf '%s\n' 'anonymous_uid = 150' 'anonymous_gid = 4294967294' 'crossmnt = true' 'mountpoint = true'
  table '/srv/c d' '"host"' true root true
  table '/srv/c d' '"*"' false root true
  table /srv/all '"*"' true root true
  table /srv/home '"192.0.2.7"' true root true
  echo 'mountpoint = "/srv"'
  table /srv/krb '"b", "d"' true root true
} >expected

"$bin/rdmarpcd" --import-exports exports >imported.toml 2>warnings
diff expected imported.toml
while read -r warning; do expect 0 "^warning: $warning" cat warnings; done <<'END'
exports:4: "async" is not carried over
exports:5: "fsid=1" is not carried over
exports:5: a path or options without a client are for every host
exports:7: "192.0.2.128/25" of "/srv/home" is left out, since nfsd gives it the options of the earlier "192.0.2.0/255
exports:8: "a" of "/srv/krb" is left out.*Kerberos
exports:8: "gss/krb5" of "/srv/krb" is left out
exports:8: "c" of "/srv/krb" is left out.*TLS
exports:8: "rww" is not carried over
'secure'.* does not bind RDMA clients
add manage_gids
END
expect 0 '"/srv/krb" cannot be served now: No such file' "$bin/rdmarpcd" --config imported.toml --check

{ printf '\xef\xbb\xbf' && sed 's/$/\r/' exports; } >windows
"$bin/rdmarpcd" --import-exports windows 2>/dev/null | diff expected -
head -3 exports >first
tail -n +4 exports >second
"$bin/rdmarpcd" --import-exports first --import-exports second 2>/dev/null | diff expected -
printf '%s\n' '/srv/q\042\134ü a' '/srv/\377 a' '/srv/\033 a' >odd
expect 0 'odd:2: .*not printable UTF-8' "$bin/rdmarpcd" --import-exports odd
"$bin/rdmarpcd" --import-exports odd 2>/dev/null | diff - <(table '/srv/q\"\\ü' '"a"' true root true)

echo '/srv *.example.com(ro) build-server-*(rw) *.much.longer.org(rw) localhost(ro) 127.0.0.1(rw)' >order
[[ $("$bin/rdmarpcd" --import-exports order 2>&1 | grep -oP 'matches both \K.*(?= gets)') == \
  $'"*.example.com" and "build-server-*"\n"localhost" and "127.0.0.1"' ]] || fail "a change of order was not named"

# refuses PATTERN TEXT
refuses() {
  printf '/ok a\n%s\n' "$2" >bad
  expect 2 "bad:2: $1" "$bin/rdmarpcd" --import-exports bad
  [[ -z $("$bin/rdmarpcd" --import-exports bad 2>/dev/null) ]] || fail "a part was printed"
}
refuses '"srv" is not an absolute path' 'srv a(rw)'
refuses '"a.rw," is not CLIENT' '/srv a(rw, sync)'
refuses 'a quote is not closed' '"/srv a(rw)'
refuses '"nobody" is not a user' '/srv a(anonuid=nobody)'
refuses '.*carriage return alone' $'/a b\r/c d'
iconv -t UTF-16 exports >wide
expect 2 'save it as UTF-8' "$bin/rdmarpcd" --import-exports wide
expect 2 'cannot read "absent": No such file' "$bin/rdmarpcd" --import-exports absent
