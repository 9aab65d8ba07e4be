#!/bin/bash
# MPI and ucx_perftest across the lab's cables, as an unprivileged user and,
# unless a case says otherwise, with no management network.

# shellcheck source=test/e2e/lab.sh
source "$(dirname "$0")/lab.sh"

readonly MIB=$((1 << 20))

# make_cluster SHAPE [OPTION]...
make_cluster() {
    need_command mpirun
    need_public_build
    make_lab "$@"
}

# job NODES PROGRAM [ARGUMENT]...: NODES is a list, or empty for all.
job() {
    torusctl run -- torus-lab mpirun --user nobody --nodes "$1" --mca osc ucx \
        "$(test_program "$2")" "${@:3}"
}

# expect_carried BYTES: torus took at least so many, and the cables all it took.
expect_carried() {
    expect_report fabric tx_bytes -ge "$1"
    expect_report fabric rx_bytes -ge "$1"
    expect_report fabric tx_bytes -le "$(bytes_sent)"
}

# expect_striped NODE BYTES: each of its cables carried at least so many.
expect_striped() {
    torus-lab counters | awk -v node="$1" -v least="$2" '
        $1 == node && $4 < least { print; idle = 1 } END { exit idle }' ||
        fail "a cable of $1 carried under $2 bytes"
}

# perftest SERVER OPTION...: from n0.
perftest() {
    local run=(torusctl run -- torus-lab run --user nobody) port=13337 server
    "${run[@]}" "$1" ucx_perftest -p "$port" "${@:2}" >/dev/null &
    server=$!
    await_listener "$port" on "$1"
    "${run[@]}" n0 ucx_perftest "$1" -p "$port" "${@:2}"
    wait "$server"
}

# every_node MIB SHAPE [OPTION]...
every_node() {
    make_cluster "${@:2}"
    job '' mpi_check --max "$1M"
    expect_carried $(($1 * MIB))
}

# two_nodes FAR SHAPE [OPTION]...: the nodes between run nothing.
two_nodes() {
    make_cluster "${@:2}"
    job "n0,$1" mpi_check --max 16M
    expect_carried $((16 * MIB))

    : >"$UCX_TORUS_REPORT"
    perftest "$1" -x torus -d fabric -t am_lat -n 1000 -w 10
    perftest "$1" -t tag_lat -n 1000 -w 10
    perftest "$1" -t ucp_get -s "$MIB" -n 20 -w 1
    perftest "$1" -t tag_bw -s "$MIB" -n 20 -w 1
    expect_carried $((40 * MIB))
}

# shape RUNNER NAME FAR SHAPE [OPTION]...: RUNNER is test_case or long_case.
shape() {
    "$1" "$2, every node" 600 every_node 4 "${@:4}"
    "$1" "$2, two far nodes" 300 two_nodes "${@:3}"
}

mixed_mtus() {
    make_cluster 4 --wrap no
    torus-lab set n0 xp --mtu 65520
    torus-lab set n1 xm --mtu 65520
    torus-lab set n1 xp --mtu 1500
    torus-lab set n2 xm --mtu 1500
    job n0,n3 mpi_check --max 4M
    expect_carried $((4 * MIB))
}

strict_filter() {
    local node
    make_cluster 4
    for node in n0 n1 n2 n3; do
        on "$node" sysctl -qw net.ipv4.conf.all.rp_filter=1
        on "$node" torusctl up "$(torus-lab file)"
    done
    torus-lab cut n2 xp
    job n0,n1 mpi_check --max 4M
    expect_carried $((4 * MIB))
}

management_carries_no_data() {
    every_node 4 3 --management
    (($(on n0 cat /sys/class/net/mgmt/statistics/tx_bytes) < MIB)) ||
        fail "the management network carried the data"
}

# Streams checked data from n0 to a node while the case does its damage.
start_stream() {
    job "n0,$1" mpi_stream --seconds "$2" >stream &
    stream=$!
    eventually grep -q streaming stream
}

# finish_stream PORT: data still leaves by it, and all arrives intact.
finish_stream() {
    eventually has_sent n0 $(($(bytes_sent n0 "$1") + MIB)) "$1"
    wait "$stream"
    cat stream
    expect_report fabric path_failures -ge 1
    expect_carried "$(sed -n 's/^stream: bytes=\([0-9]*\).*/\1/p' stream)"
}

# five_cuts LAB_OPTION: the cuts are for good, and mpirun must still end.
five_cuts() {
    local cut
    make_cluster 3x3x3 --rate 100mbit "$1"
    start_stream n13 6
    sleep 0.5
    expect_striped n0 $((MIB / 4))
    for cut in 'n0 xp' '--silent n0 yp' 'n2 xp' '--silent n0 zp' 'n0 ym'; do
        # shellcheck disable=SC2086
        torus-lab cut $cut
        sleep 0.3
    done
    finish_stream zm
}

# transit_off [--silent]
transit_off() {
    make_cluster 4 --rate 100mbit --watch
    start_stream n2 3
    eventually has_sent n0 "$MIB" xp
    torus-lab off "$@" n1
    finish_stream xm
}

stopped_transit_rank() {
    local rank
    make_cluster 3 --wrap no --rate 100mbit
    start_stream n1,n2 3
    rank=$(pid_on n1 mpi_stream)
    kill -STOP "$rank"
    eventually has_sent n1 $(($(bytes_sent n1 xp) + MIB)) xp
    kill -CONT "$rank"
    wait "$stream"
    expect_carried "$MIB"
}

# Random bytes, some shorter than a header, at the port that the rank reads.
junk_at_the_port() {
    local port
    make_cluster 2 --rate 10mbit
    start_stream n1 4
    port=$(on n1 ss -Hulnp | awk '/mpi_stream/ && sub(/^0.0.0.0:/, "", $4) { print $4 }')
    # shellcheck disable=SC2016
    on n1 bash -ec 'for length in {1..100..5}; do
        head -c "$length" /dev/urandom >"/dev/udp/$0/$1"
    done' "$(address 1)" "$port"
    wait "$stream"
    expect_report fabric dropped_packets -ge 20
    expect_carried "$MIB"
}

# Only a path that was taken back can carry the end of the stream.
mended_cable_is_used() {
    make_cluster 2 --rate 100mbit --management
    start_stream n1 6
    torus-lab cut "$@" n0 xp
    sleep 1
    torus-lab mend n0 xp
    torus-lab cut --silent n0 xm
    finish_stream xp
}

shape test_case "pair, two cables" n1 2
shape test_case "ring of 4" n2 4
shape long_case "pair, one cable" n1 2 --wrap no
shape long_case "line of 4" n3 4 --wrap no
shape long_case "triangle" n2 3
shape long_case "ring of 5" n2 5
shape long_case "ring of 8" n4 8
shape long_case "3x3" n4 3x3
shape long_case "4x2, ring by line" n6 4x2 --wrap yes,no
shape long_case "cube of three-port nodes" n7 2x2x2 --wrap no,no,no
shape long_case "2x2x2" n7 2x2x2
long_case "3x3x3, every node" 900 every_node 4 3x3x3
test_case "3x3x3, two far nodes" 300 two_nodes n13 3x3x3

test_case "MTU 1280 with no offloads" 300 every_node 1 3 --mtu 1280 --no-offloads
test_case "MTUs mixed along a path" 300 mixed_mtus
long_case "1% loss" 600 every_node 1 4 --loss 1 --mtu 1500 --no-offloads
long_case "strict rp_filter and a cut" 300 strict_filter
long_case "beside a management network" 300 management_carries_no_data

test_case "five of six cables cut" 120 five_cuts --watch
long_case "five of six cables cut, with no watcher" 120 five_cuts --management
test_case "transit node off" 120 transit_off
long_case "transit node hung" 120 transit_off --silent
long_case "transit rank stopped" 120 stopped_transit_rank
long_case "junk at a rank's port" 120 junk_at_the_port
long_case "mended port" 120 mended_cable_is_used
long_case "mended silent cable" 120 mended_cable_is_used --silent
finish
