# shellcheck shell=bash disable=SC2034  # The scripts use the variables.
# For the scripts of this folder. Their argument is the folder that "prepare" has filled.
source "$(dirname "${BASH_SOURCE[0]}")/../support/lib.sh"
here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
released_source=$bin/source
released=$bin/released
today=$bin/today
cd "$scratch"
chmod 755 .
