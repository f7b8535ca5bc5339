#!/usr/bin/env bash
# The manual's commands, taken from its pages, work in a new clone. What they write to the system goes
# to overlays that only this test sees.
export TMPDIR=/var/tmp # The README uses /tmp, so that is replaced below.
source "$(dirname "$0")/../support/namespace.sh"
snapshot_project "$scratch/repository"
git clone -q "$scratch/repository" "$scratch/clone"
cd "$scratch/clone"

mount -t tmpfs run /run
mount -t tmpfs tmp /tmp
for folder in /etc /usr /var/cache /var/lib; do
  mkdir -p "/run/layers$folder"/{upper,work}
  mount -t overlay -o "lowerdir=$folder,upperdir=/run/layers$folder/upper,workdir=/run/layers$folder/work" overlay "$folder"
done
CCACHE_DIR=$(ccache --get-config cache_dir)
export CCACHE_DIR HOME=$scratch/home
mkdir "$HOME"
unset RUNTIME_DIRECTORY
sudo() { "$@"; }

# follow PAGE HEADING [PATTERN]   types the section's commands, but for those that match, as a reader would.
follow() {
  local commands command
  commands=$(commands_in "$1" "$2")
  while read -r -u 3 command; do
    if [[ -n ${3:-} && $command =~ $3 ]]; then continue; fi
    echo "\$ $command"
    eval "$command" || fail "in $1: $command"
    if [[ $command =~ \&\ *(#|$) ]]; then # A reader is slower than the daemon's start.
      server=$!
      started+=("$server")
      wait_for ./rdmarpc status &>/dev/null
    fi
  done 3<<<"$commands"
  cd "$scratch/clone"
}

# The tutorial is first, so that nothing has been built for it.
follow docs/tutorial.md '## 1. Get the library'

# "./dev test" is what runs this.
follow README.md '# rdmarpc' '^\./dev test'
cmp /etc/services /tmp/data/services
kill "$server"
wait "$server"

follow docs/installing.md '## Build and install'
expect 0 '/usr/local/.*librdmarpc-nfs\.so' ldconfig -p

# No systemd runs here, so the unit is enabled but not started.
systemctl() { command systemctl --root / "$1" "${@:3}"; }
follow docs/installing.md '## Start the service' doctor
expect 0 '^rdmarpc:' getent passwd rdmarpc
expect 0 '^/usr/local/lib/systemd/system/rdmarpcd.service$' readlink /etc/systemd/system/multi-user.target.wants/rdmarpcd.service
echo "The manual's commands work."
