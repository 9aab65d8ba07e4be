#!/bin/bash
# Ways in which other transports lost, mangled or stalled messages.

# shellcheck source=test/e2e/places.sh
source "$(dirname "$0")/places.sh"

readonly BOTH="local emulator"

# uct_field TEST: its two workers are on different nodes.
uct_field() {
    local program device=fabric
    program=$(ucx_program test/e2e/programs/uct_field.c)
    [[ $place != local ]] || device=local
    UCX_TORUS_NODE=worker launch "$program" "$device" "$1"
}

uct_passes() {
    uct_field "$1"
    expect_passed
}

# Headers move a boundary down by up to 64 bytes, and the test goes 64 further.
near_boundaries() {
    local segment edge ranges=(0 320 $((16362 - 64)) $((16362 + 64)))
    segment=$(torusctl run -- ucx_info -c -a | sed -n 's/^UCX_TORUS_SEG_SIZE=//p')
    for edge in "$segment" $((2 * segment)) $((256 << 10)); do
        ranges+=($((edge - 128)) $((edge + 64)))
    done
    mpi_passes 2 mpi_sizes "${ranges[@]}"
}

# With the smallest segments, a few thousand sizes cross every protocol.
small_segments() {
    UCX_TORUS_SEG_SIZE=1088 UCX_ZCOPY_THRESH=2500 UCX_RNDV_THRESH=4500 \
        UCX_RNDV_SEND_NBR_THRESH=4500 mpi_passes 2 mpi_sizes 0 4800
}

# The sanitizer intercepts the copies and system calls of every library.
buffered_sends() {
    local program
    program=$(test_program mpi_bsend -fsanitize=address)
    ASAN_OPTIONS=detect_leaks=0:handle_segv=0:verify_asan_link_order=0 launch_ranks 3 "$program"
    expect_passed
}

protector_recovers() {
    local program
    program=$(ucx_program examples/protector.c)
    launch "$program"
    expect_match '^rank 0: lost rank 1' output
    expect_match '^rank 1: replayed 50 messages from rank 2' output
    expect_equal "$(grep -c 'right result' output)" 4
    expect_match '^rank 3: right result, protected by rank 0' output
    expect_no_warning
    expect_carried $((4 * 100 * 24))
}

# The killed sender writes no report, so its bytes are missing from the sum.
sender_dies() {
    uct_field sender_dies
    expect_match '^passed: bytes=[1-9]' output
    expect_no_warning
    expect_carried $(($(sed -n 's/^passed: bytes=//p' output) * 6 / 7))
}

# leftovers KILLS: on the emulator, all the jobs share one torus.
leftovers() {
    local program
    need_namespaces --mount --ipc
    program=$(ucx_program examples/protector.c)
    mkdir tmp
    cat >jobs.sh <<'END'
mount -t tmpfs empty /dev/shm
for ((job = 0; job < $2; job++)); do
    timeout --foreground -s KILL "0.0$((RANDOM % 9))5" "$1" >/dev/null 2>&1 || echo killed
done
"$1"
find /dev/shm "$TMPDIR" -mindepth 1 -printf 'left: %p\n'
ipcs | sed -n 's/^0x/left: &/p'
END

    # Testing its memory hooks, UCX itself holds a System V segment for a moment.
    UCX_MEM_EVENTS=n TMPDIR=$PWD/tmp launch unshare --mount --ipc bash -e jobs.sh "$program" "$1"
    expect_match '^killed' output
    expect_no_match '^left' output
    expect_equal "$(grep -c 'right result' output)" 4
    expect_carried 1
}

# short_jobs COUNT: some job must lose a packet, or nothing was tested.
short_jobs() {
    local program emulated_loss=1% job
    program=$(test_program mpi_check)
    for ((job = 0; job < $1; job++)); do
        launch_ranks 4 "$program" --max 4K alltoall
        expect_match '^mpi_check: passed' output
        expect_no_warning
        cat output >>outputs
    done
    expect_match ' [1-9][0-9]* lost' outputs
}

flood() {
    mpi_passes 3 mpi_flood
    (($(wc -l <output) < 20)) || fail "the flood was logged"
}

in_places test_case "$BOTH" "sizes near each boundary" 120 near_boundaries
in_places test_case "$BOTH" "every size, with small segments" 120 small_segments
in_places long_case "$BOTH" "every size to 66,000" 900 mpi_passes 2 mpi_sizes 0 66000
in_places test_case "$BOTH" "pack returns less than offered" 120 uct_passes short_pack
in_places test_case "$BOTH" "header and payload apart" 60 uct_passes parts
in_places test_case "$BOTH" "64x64x64 FFT" 60 mpi_passes 4 mpi_fft
in_places test_case "$BOTH" "MPI_Bsend under AddressSanitizer" 120 buffered_sends
in_places test_case "$BOTH" "replies from a handler, with full queues" 60 uct_passes replies
in_places test_case "$BOTH" "the protector recovers a killed rank" 120 protector_recovers

in_places test_case "$BOTH" "last flush" 120 uct_passes last_flush
in_places test_case "$BOTH" "a sender dies within a write" 60 sender_dies
in_places test_case "$BOTH" "nothing is left by 15 killed jobs" 60 leftovers 15
in_places long_case "$BOTH" "nothing is left by 100 killed jobs" 300 leftovers 100
in_places test_case "$BOTH" "flood at a sleeping rank" 120 flood
test_case "last message lost, 4 jobs" 120 at emulator short_jobs 4
long_case "last message lost, 100 jobs" 900 at emulator short_jobs 100
finish
