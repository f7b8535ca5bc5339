#!/usr/bin/env bash
# The Catch2 tests on $DEVICE, rxe or siw, as each family of adapters that it plays.
# If $SANITIZED names a build with ASan, that plays the first family.
source "$(dirname "$0")/lib.sh"

mapfile -t profiles < <("$bin/list_profiles" "$DEVICE")
((${#profiles[@]})) || fail "$DEVICE plays no profile"

# passes_as PROFILE CONDITION   runs those of a family's tests that also meet Catch2's CONDITION.
passes_as() {
  local filter folder=$bin tags=(device profile)
  [[ $1 != "${profiles[0]}" ]] || folder=${SANITIZED:-$bin}
  if [[ $DEVICE == rxe ]]; then tags+=(roce); else tags+=(iwarp_family); fi
  [[ $1 != mlx5 ]] || tags+=(mlx5)
  filter=$(printf "[%s]$2," "${tags[@]}")
  passes in_guest env "RDMARPC_TEST_PROFILE=$1" "RDMARPC_TEST_RDMA_HOST=$GUEST_IP" \
    "$folder/rdmarpc_tests" --abortx 3 "${filter%,}"
}

# doctor_on_old_kernel [VARIABLE=VALUE]...
doctor_on_old_kernel() {
  in_guest env "LD_PRELOAD=$bin/libprofiles.so" "RDMARPC_TEST_PROFILE=${profiles[0]}" \
    RDMARPC_TEST_OLD_KERNEL=1 "$@" "$bin/rdmarpc" doctor
}

guest "guest-device $DEVICE"
for profile in "${profiles[@]}"; do
  passes_as "$profile" '~[waits]'
  echo "$profile has passed after $SECONDS s"
done

# These spend most of their time asleep, so the families share it.
waiting=()
for profile in "${profiles[@]}"; do
  passes_as "$profile" '[waits]' &
  waiting+=($!)
done
for job in "${waiting[@]}"; do wait "$job"; done
echo "the tests that wait have passed after $SECONDS s"

expect 0 '^note +fork: .*can corrupt' doctor_on_old_kernel
expect 0 '^ok +fork' doctor_on_old_kernel RDMAV_FORK_SAFE=1
check_console
