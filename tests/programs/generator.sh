#!/usr/bin/env bash
# A .x file that cannot be handled gives its line and the reason. Hostile input stays within a cap.
source "$(dirname "$0")/../support/lib.sh"
generator=$(readlink -f "$(dirname "$0")/../../rpc/generator")
cd "$scratch"
generate() { python3 -B "$generator" "$@" --output out; }

# refuses LINE REASON TEXT [FLAG]...   TEXT starts on line 3.
refuses() {
  printf '/* A comment\n   of two lines. */\n%b\n' "$3" >bad.x
  expect 1 "^bad.x:$1: error: .*$2" generate bad.x "${@:4}"
}
program() { printf 'program P { version V {\n%s\n} = 1; } = 7;' "$1"; }

refuses 4 "expected ';', and found '}'" 'struct s {\nint a }; '
refuses 3 "found the end of the file" 'struct s { int a;'
refuses 4 "'mystery' is not defined" 'struct s {\nmystery m; };'
refuses 3 "'static' is a keyword of C," 'struct s { int static; };'
refuses 3 "nested type" 'struct s { struct { int a; } inner; };'
refuses 3 "'s' is used before it is defined" 'struct s { s again; };'
refuses 4 "defined twice" 'typedef int t;\ntypedef int t;'
refuses 3 "a string needs" 'struct s { string name[8]; };'
refuses 4 "void beside other arguments" "$(program 'int ADD(int, void) = 1;')"
refuses 5 "no largest size, because of 'all' at bad.x:3; add MAX_REPLY LIST=BYTES" \
  "typedef int all<>;\n$(program 'all LIST(void) = 1;')"
refuses 3 "only a variable-length opaque" 'struct s { int a; };' --bulk s.a
refuses 3 "with a real field" 'struct s { int a; };' --bulk s.b
refuses 1 "no such procedure" 'struct s { int a; };' --max-reply GET=8
printf '%b\n' "typedef int all<>;\n$(program 'all ONE(void) = 1;\nstring TWO(void) = 2;')" >two.x
expect 1 'two.x:3: .*ONE=BYTES' generate two.x
expect 1 'two.x:4: .*TWO=BYTES' generate two.x
expect 2 'such as 512, 64KiB' generate two.x --max-reply ONE=1MB
generate two.x --max-reply ONE=2KiB default=1MiB
[[ $(grep -oP 'call_.max_results\(\K\d+' out/two.rdmarpc.h | xargs) == '2048 1048576' ]] || fail "wrong bounds"
printf '%b\n' "typedef string n<65535>;\ntypedef n all<65535>;\n$(program 'all ERRNO(void) = 1;')" >huge.x
generate huge.x
includes=(-I/usr/include/tirpc)
for layer in proto transport rpc/channel rpc; do includes+=("-I$generator/../../$layer/include"); done
printf '#include <rdmarpc/%s>\n' typed.h typed_foreign.h >common.h
c++ -std=c++20 -w "${includes[@]}" -xc++-header common.h
compiles() { c++ -std=c++20 -fsyntax-only -fmax-errors=1 -w "${includes[@]}" -Iout -include common.h -xc++ "$1"; }
expect 1 'huge.x:4: the reply of ERRNO can exceed 1 GiB' compiles out/huge.rdmarpc.h
generate huge.x --max-reply default=1MiB
compiles out/huge.rdmarpc.h

cat >odd.x <<'END'
const max = 8;
const ROOT = "/export/home";
%#define IS_PUBLIC(class) (class)
typedef struct later alias;
struct later { int export; opaque class<max>; struct pmap map; };
union either switch (int kind) { case max: alias one; default: void; };
program P { version V {
  either virtual(later *) = 1;
  int CLNT_CALL(later *first, int second) = 2;
} = 1; } = 7;
END
generate odd.x --max-reply default=512
cat >odd.cpp <<'END'
#include "odd.rdmarpc.h"
static_assert(std::string_view(ROOT) == "/export/home" && max == 8);
constexpr auto kFirst = &p_1_client::virtual__;
constexpr auto kSecond = &p_1_client::clnt_call_;
END
compiles odd.cpp

# The system's files, but for any that rpcgen itself refuses.
for file in /usr/include/rpcsvc/*.x /usr/include/tirpc/*/*.x; do
  rpcgen -h "$file" &>/dev/null || continue
  generate "$file" --max-reply default=64KiB
  compiles "out/$(basename "$file" .x).rdmarpc.h"
done
[[ -e out/rpcb_prot.rdmarpc.h && -e out/nis_callback.rdmarpc.h ]] || fail "files were skipped"
rm -r out
expect 1 'missing.x' generate missing.x

# As an editor on Windows saves it, with a comment in Latin-1.
spray=/usr/include/rpcsvc/spray.x
cp "$spray" .
generate spray.x
mv out clean
{ printf '\xef\xbb\xbf/* \xe9 */ '; sed 's/$/\r/' "$spray"; } >spray.x
generate spray.x
diff -r clean out

passes prlimit --as=400000000 "$bin/rdmarpc_tests" '[bounded]'
