#!/usr/bin/env bash
# A .x file that cannot be handled gives its line and the reason. Hostile input stays within a cap.
source "$(dirname "$0")/../support/lib.sh"
generator=$(readlink -f "$(dirname "$0")/../../rpc/cmake/generator")
cd "$scratch"
generate() { python3 -B "$generator" "$@" --output out; }

# refuses LINE REASON TEXT [FLAG]...   TEXT starts on line 3.
refuses() {
  printf '/* A comment\n   of two lines. */\n%b\n' "$3" >bad.x
  expect 1 "^bad.x:$1: error: .*$2" generate bad.x "${@:4}"
}
program() { echo "program P { version V {\n$1\n} = 1; } = 7;"; }

refuses 4 "expected ';', and found '}'" 'struct s {\nint a }; '
refuses 3 "found the end of the file" 'struct s { int a;'
refuses 4 "'mystery' is not defined" 'struct s {\nmystery m; };'
refuses 3 "'class' is a keyword of C\+\+" 'struct s { int class; };'
refuses 3 "nested type" 'struct s { struct { int a; } inner; };'
refuses 3 "'s' is used before it is defined" 'struct s { s again; };'
refuses 4 "defined twice" 'typedef int t;\ntypedef int t;'
refuses 3 "a string needs" 'struct s { string name[8]; };'
refuses 4 "several arguments" "$(program 'int ADD(int, int) = 1;')"
refuses 5 "no largest size, because of 'all' at bad.x:3; add MAX_REPLY LIST=BYTES" \
  "typedef int all<>;\n$(program 'all LIST(void) = 1;')"
refuses 3 "only a variable-length opaque" 'struct s { int a; };' --bulk s.a
refuses 3 "with a real field" 'struct s { int a; };' --bulk s.b
refuses 1 "no such procedure" 'struct s { int a; };' --max-reply GET=8
refuses 4 "cannot be in an array" \
  "struct s { opaque d<8>; };\ntypedef s many<4>;\n$(program 'many GET(void) = 1;')" --bulk s.d
expect 1 'missing.x' generate missing.x

# As an editor on Windows saves it, with a comment in Latin-1.
spray=/usr/include/rpcsvc/spray.x
generate "$spray"
mv out clean
{ printf '\xef\xbb\xbf/* \xe9 */\r\n'; sed 's/$/\r/' "$spray"; } >spray.x
generate spray.x
diff -r clean out

prlimit --as=400000000 "$bin/rdmarpc_tests" '[bounded]'
