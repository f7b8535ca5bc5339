#!/usr/bin/env bash
# The [nfs] tests again, with a server that has no privileges.
source "$(dirname "$0")/../support/lib.sh"
((EUID == 0)) || exit 77 # They have run that way already.
cp "$bin/rdmarpc_tests" "$scratch"
drop_privileges
passes "${runner[@]}" "$scratch/rdmarpc_tests" '[nfs]'
