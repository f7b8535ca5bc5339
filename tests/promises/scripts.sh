#!/usr/bin/env bash
# The release's own tests of its commands pass on today's programs, but for the wording of messages.
source "$(dirname "$0")/lib.sh"
cp -r "$released_source/tests" .
mkdir programs
cp "$today"/bin/* "$released/bin/lying_server" programs

cat >>tests/support/lib.sh <<'END'
expect() {
  local status=0 output
  output=$("${@:3}" 2>&1) || status=$?
  [[ $status == "$1" ]] || fail "'${*:3}' gave status $status, not $1: $output"
}
END

# The metric still counts Sends. There is one more, since the client now asks for its grant first.
sed -i 's/^\(rdma_operations_total{kind="send"}\) 102$/\1 103/' tests/programs/reload.sh

# A host's name was an error, and is now a client. What is neither must still be refused.
sed -i 's/clients = \["host"\]/clients = ["a host"]/' tests/programs/config.sh

for script in commands config nfs_commands reload; do
  "tests/programs/$script.sh" programs >output 2>&1 || fail "the released $script.sh: $(tail -n 20 output)"
done
