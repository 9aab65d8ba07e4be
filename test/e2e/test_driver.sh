#!/bin/bash
# The driver kit: the loader, "torusctl driver" and the example driver.

# shellcheck source=test/e2e/lab.sh
source "$(dirname "$0")/lab.sh"

readonly MIB=$((1 << 20))
export PKG_CONFIG_PATH=$TORUS_PREFIX/lib/pkgconfig

# build_driver SOURCE LIBRARY: with nothing of ours but the installed header.
build_driver() {
    # shellcheck disable=SC2046 # They are words
    cc -O2 -Wall -Wextra -Werror -shared -fPIC $(pkg-config --cflags ucx-torus) "$1" -o "$2"
}

use_example() {
    cp "$TORUS_PREFIX/share/doc/ucx-torus/examples/unix_driver.c" .
    build_driver unix_driver.c libtorus_nic_unix.so
    export UCX_TORUS_NIC=$PWD/libtorus_nic_unix.so:2x2
}

use_broken() {
    build_driver "$TORUS_SOURCE/test/e2e/programs/broken_driver.c" broken.so
    export UCX_TORUS_NIC=$PWD/broken.so:2x2
}

# conforms COMMAND...: which must reach the end of the trials.
conforms() {
    "$@" | tee output
    expect_match '^ok +bandwidth: [0-9.]+ [kMG]bit/s' output
    expect_match 'refusal' output
}

# carries_mpi KIB [OPTION]...: the options are those of "torusctl run".
carries_mpi() {
    torusctl run "${@:2}" -- mpirun -np 4 --mca osc ucx "$(test_program mpi_check)" \
        --max "$1K" 2>&1 | tee output
    expect_match '^mpi_check: passed' output
    expect_no_match 'UCX +(WARN|ERROR)' output
    expect_report fabric tx_bytes -gt $((4 * $1 * 1024))
    expect_report local tx_bytes -lt "$(report_sum "$UCX_TORUS_REPORT" fabric tx_bytes)"
    expect_equal "$(grep -Eo 'fabric node=[0-9,]+' "$UCX_TORUS_REPORT" | sort -u | wc -l)" 4
}

example_conforms() {
    use_example
    conforms torusctl driver
    expect_match 'declares reliable ordered wakeup gather refusals$' output
    expect_match 'flood.* until -EAGAIN, [0-9]+ back in order' output
    expect_match "^ok +refusal: by a killed process's slot" output
    torusctl driver --json | jq -e '.faults == 0 and .latency_s > 0 and .bytes_per_s > 0'
}

example_carries_mpi() {
    use_example
    carries_mpi 2048
    expect_report fabric resent_bytes -eq 0
}

example_is_found_by_name() {
    use_example
    expect_failure "libtorus_nic_unix.so.*others go in $(pkg-config --variable=driverdir ucx-torus)" \
        torusctl driver unix:2
    LD_LIBRARY_PATH=$PWD UCX_TORUS_NIC=unix:2 torusctl run -- ucx_info -d >devices
    expect_match 'Device: fabric' devices
    torusctl run -- torusctl doctor >output
    expect_match '^ok +the driver joins a 2x2 torus' output
    UCX_TORUS_NIC=unix:2 expect_failure 'FAULT +cannot load the driver' torusctl run -- torusctl doctor
    expect_failure 'expected a shape' torusctl driver ./libtorus_nic_unix.so:2x
}

# No ability, and one 256-byte packet at a time
plainest_driver_carries_mpi() {
    use_broken
    export FLAW=plain
    conforms torusctl driver
    expect_match 'declares nothing$' output
    carries_mpi 32
}

# Both by the test and by a job.
refused_by_name() {
    local message
    use_broken
    while read -r FLAW message; do
        export FLAW
        expect_failure "^FAULT +the driver $message" torusctl driver
        torusctl run -- ucx_info -d >output 2>&1 || true
        expect_match "ERROR.*the driver $message" output
    done <<'END'
version   was built for version 2 of torus_nic.h, and this is version 1
no-attach lacks the operation 'attach'
no-open   lacks the operation 'open'
no-close  lacks the operation 'close'
no-send   lacks the operation 'send'
no-poll   lacks the operation 'poll'
no-arm    declares TORUS_NIC_WAKEUP and lacks the operation 'arm'
no-paths  declares TORUS_NIC_MULTIPATH and lacks the operation 'paths'
tiny      must give a 'safe_packet' from 256
END
    cc -shared -x c /dev/null -o empty.so
    expect_failure "does not define 'torus_nic_driver'" torusctl driver ./empty.so
    expect_failure 'cannot load the driver.*absent.so' torusctl driver ./absent.so
}

flaws_are_caught() {
    local message
    use_broken
    FLAW=none conforms torusctl driver
    while read -r FLAW message; do
        export FLAW
        expect_failure "$message" torusctl driver --timeout 1
    done <<'END'
lonely     two processes get different 'id's
twin-paths 'paths' to node 1: a plane is listed twice
leaking    'close' leaves descriptors open
crashing   the second process died
altering   a packet came altered
short      4096 bytes in packets of 4096 .*not all came back
repeating  came twice, despite TORUS_NIC_RELIABLE
uncut      altered or cut wrongly
ungathered altered or cut wrongly
blocking   'send' blocks
dropping   lost in a flood, despite TORUS_NIC_RELIABLE
greedy     'poll' returned [2-8] events, and max was 1
overtaking overtaken, despite TORUS_NIC_ORDERED
clinging   the child of a fork keeps descriptors
restless   never let an idle process sleep
sleepy     did not wake a sleeper
silent     the vacant slot was not refused
misquoting does not quote the packet's first 48 bytes
END
}

# emulator_conforms ABILITIES OPTION...
emulator_conforms() {
    conforms torusctl run --emulate 3x3 "${@:2}" -- torusctl driver
    expect_match "declares $1 wakeup gather refusals\$" output
}

lossless_emulator_carries_mpi() {
    carries_mpi 2048 --emulate 2x2 --lossless
    expect_match ' carried, 0 lost' output
    expect_report fabric resent_bytes -eq 0
    expect_report fabric tx_packets -gt $((4 * 2 * MIB / 256))
}

udp_conforms() {
    local peer
    make_lab 3
    conforms on n0 torusctl driver
    expect_match '^note +both ends are on this node' output

    on n1 torusctl driver --mirror >mirror &
    eventually grep -q -- --peer mirror
    peer=$(awk '{ print $NF }' mirror)
    conforms on n0 torusctl driver udp --peer "$peer"
    expect_match 'and 2 to the peer' output
    has_sent n0 $((10 * MIB)) || fail "the cables carried too little"
    expect_failure 'no node 7' on n0 torusctl driver --peer 7:9
    expect_failure 'expected the NODE:SLOT' on n0 torusctl driver --peer 1:70000
}

test_case "the example builds outside the tree, and conforms" 60 example_conforms
test_case "the example carries MPI" 120 example_carries_mpi
test_case "a driver is found by name, and doctor knows of it" 30 example_is_found_by_name
test_case "the plainest driver conforms, and carries MPI" 180 plainest_driver_carries_mpi
test_case "a wrong version or a missing operation is refused by name" 60 refused_by_name
test_case "each flaw of a driver is caught" 120 flaws_are_caught
test_case "the emulator conforms" 60 emulator_conforms multipath
test_case "the emulator conforms with 1% loss" 90 emulator_conforms multipath --loss 1%
test_case "the lossless emulator conforms" 60 emulator_conforms 'reliable ordered' --lossless
test_case "the lossless emulator carries MPI" 120 lossless_emulator_carries_mpi
test_case "udp conforms, on one node and over cables" 90 udp_conforms
finish
