#!/bin/bash
# Hosts on which other transports failed: confined, short of things, or with
# several networks.

# shellcheck source=test/e2e/places.sh
source "$(dirname "$0")/places.sh"

readonly BOTH="local emulator"
readonly MIB=$((1 << 20))

# checks MIB [WRAPPER]...: two ranks, each started by the wrapper.
checks() {
    local program
    program=$(test_program mpi_check)
    OMPI_MCA_osc=ucx launch_ranks 2 "${@:2}" "$program" --max "$1M" \
        nonblocking win_create win_allocate
    expect_match '^mpi_check: passed' output
    expect_no_warning
    expect_carried $(($1 * MIB))
}

# in_containers UNSHARE_OPTION...: PMIx must not keep its own data in shared files.
in_containers() {
    need_namespaces "$@"
    PMIX_MCA_gds='hash' checks 4 unshare "$@"
}

# small_shm SIZE
small_shm() {
    need_namespaces --mount
    # shellcheck disable=SC2016
    checks 64 unshare --mount sh -ec \
        'mount -t tmpfs -o "size=$0" small /dev/shm; exec "$@"' "$1"
}

# A program that its user cannot read is not dumpable, so nobody may trace it.
no_ptrace() {
    local copy=$PWD/mpi_check
    need_public_build
    install -m 711 "$(test_program mpi_check)" "$copy"
    launch setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups \
        env HOME="$PWD" mpirun -np 2 --bind-to none --mca osc ucx "$copy" \
        nonblocking win_create win_allocate
    expect_match '^mpi_check: passed' output
    expect_no_warning
    expect_carried $((64 * MIB))
}

# Two hosts with two cables, a management network and, as Docker makes it, a
# bridge with the same address on both.
make_multihomed_pair() {
    local node
    make_lab 2 --management
    for node in n0 n1; do
        on "$node" ip link add docker0 up type bridge
        on "$node" ip address add 172.17.0.1/16 dev docker0
    done
    place=lab
}

both_directions() {
    local nodes
    make_multihomed_pair
    export OMPI_MCA_oob_tcp_if_include=mgmt PRTE_MCA_prte_if_include=mgmt
    for nodes in n0,n1 n1,n0; do
        launch torus-lab mpirun --nodes "$nodes" \
            "$(test_program mpi_sizes)" 16000 16500
        expect_passed
    done
}

# Starts an endless transfer from n0 to n1, with no launcher to end it.
start_transfer() {
    local run=(torusctl run -- torus-lab run) port=13337
    make_multihomed_pair
    "${run[@]}" n1 ucx_perftest -p "$port" >server 2>&1 &
    server=$!
    await_listener "$port" on n1
    "${run[@]}" n0 ucx_perftest n1 -p "$port" -t tag_bw -s 16362 -n 1000000000 >client 2>&1 &
    client=$!
    eventually has_sent n0 "$MIB"
}

# expect_sender_fails CAUSE
expect_sender_fails() {
    never wait "$client"
    cat client
    expect_match "torus: .*n0.*n1.*$1" client
}

peer_goes() {
    start_transfer
    kill -KILL "$server"
    expect_sender_fails 'is gone'
}

# The management network still works, and so does the other direction.
one_direction_blocks() {
    export UCX_TORUS_TIMEOUT=1s
    start_transfer
    on n1 nft -f - <<'END'
add table ip deaf
add chain ip deaf input { type filter hook input priority 0; }
add rule ip deaf input iifname { xp, xm } drop
END
    expect_sender_fails 'does not answer'
}

# flap CUT_OPTION...: the only cable is out for 30 s.
flap() {
    local job
    make_lab 2 --wrap no --management --rate 100mbit
    place=lab
    launch_ranks 2 "$(test_program mpi_stream)" --seconds 3 &
    job=$!
    eventually has_sent n0 "$MIB"
    torus-lab cut "$@" n0 xp
    sleep 30
    torus-lab mend n0 xp
    wait "$job"
    expect_match 'longest_stall_ms=(29|3[0-9])[0-9]{3}' output
    expect_no_warning
    expect_carried "$MIB"
}

test_case "multi-homed pair, both directions" 120 both_directions
test_case "multi-homed pair, the peer goes" 60 peer_goes
test_case "multi-homed pair, one direction blocks" 60 one_direction_blocks
long_case "a port down for 30 s" 120 flap
long_case "all frames lost for 30 s" 120 flap --silent

in_places test_case local "ranks in PID, IPC and mount namespaces" 120 \
    in_containers --pid --fork --kill-child --ipc --mount-proc
# The emulator is reached through its creator's entry in /proc, so that stays.
in_places test_case emulator "ranks in PID, IPC and mount namespaces" 120 \
    in_containers --pid --fork --kill-child --ipc --mount
in_places test_case local "ranks in user namespaces" 120 \
    in_containers --map-root-user --pid --fork --kill-child --ipc --mount-proc
in_places long_case "$BOTH" "/dev/shm of 64 MB" 300 small_shm 64m
in_places test_case local "/dev/shm of 1 MB" 300 small_shm 1m
in_places test_case local "no ptrace" 300 no_ptrace
in_places test_case "$BOTH" "fork and system during traffic" 60 mpi_passes 2 mpi_fork
finish
