#!/bin/bash
# The short cut of ranks with CAP_NET_RAW: bare Ethernet frames to neighbours.

# shellcheck source=test/e2e/lab.sh
source "$(dirname "$0")/lab.sh"

readonly ETHERTYPE=0x88b5
round_trips=20000

# watch_frames NODE PORT [VERDICT]: counts the frames that arrive with a packet.
watch_frames() {
    on "$1" nft -f - <<END
add table netdev frames
add chain netdev frames watch { type filter hook ingress device $2 priority 1; }
flush chain netdev frames watch
add rule netdev frames watch ether type $ETHERTYPE @ll,160,16 0 counter ${3:-}
END
}

frames_seen() {
    on "$1" nft list table netdev frames | sed -n 's/.*counter packets \([0-9]*\).*/\1/p'
}

# has_seen NODE FRAMES
has_seen() {
    (($(frames_seen "$1") >= $2))
}

make_pair() {
    need_command mpirun
    make_lab 2 --wrap no --management "$@"
    watch_frames n1 xm
}

# ping_pong SERVER-USER CLIENT-USER [OPTION]...: n0 is the client. The waiters
# sleep, so that a busy machine does not slow each turn to a time slice.
ping_pong() {
    local test=(ucx_perftest -p 13337 -t tag_lat -E sleep -n "$round_trips" -w 0 "${@:3}")
    local server
    torusctl run -- torus-lab run --user "$1" n1 "${test[@]}" >/dev/null &
    server=$!
    await_listener 13337 on n1
    torusctl run -- torus-lab run --user "$2" n0 "${test[@]}" n1
    wait "$server"
    expect_report fabric rx_messages -ge $((2 * round_trips))
}

chosen_by_itself() {
    make_pair
    ping_pong root root
    has_seen n1 1000 || fail "only $(frames_seen n1) frames came"
}

# without_frames SERVER-USER CLIENT-USER [NIC]
without_frames() {
    need_public_build
    make_pair
    UCX_TORUS_NIC=${3:-auto} ping_pong "$1" "$2"
    expect_equal "$(frames_seen n1)" 0
}

# Leases are still granted, so every frame that is tried must be sent again.
frames_stop_arriving() {
    make_pair
    watch_frames n1 xm drop
    round_trips=4000 ping_pong root root
    has_seen n1 1 || fail "no frame was tried"
    expect_report fabric resent_bytes -ge 1
}

# mixed_sizes [LAB-OPTION]...: checked data, in frames and datagrams by turns.
mixed_sizes() {
    make_pair "$@"
    torusctl run -- torus-lab mpirun --mca osc ucx "$(test_program mpi_check)" --max 64K
    has_seen n1 1 || fail "no frame came"
    expect_report fabric rx_bytes -ge 65536
}

test_case "frames are chosen where they are allowed, and wake sleepers" 120 chosen_by_itself
test_case "a peer without the capability gets UDP" 120 without_frames nobody root
test_case "udp:no-frames turns them off" 120 without_frames root root udp:no-frames
long_case "frames that are dropped go again by UDP" 300 frames_stop_arriving
long_case "checked data of all kinds" 300 mixed_sizes
long_case "checked data at MTU 1500 with 1% loss" 600 mixed_sizes --mtu 1500 --loss 1
finish
