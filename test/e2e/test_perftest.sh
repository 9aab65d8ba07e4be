#!/bin/bash
# Every test of ucx_perftest, in each layout, on both devices. On fabric, server
# and client are two commands that share an emulated ring by its name, two hops
# apart.
source "$(dirname "$0")/lib.sh"

# More than any window in flight. Where both sides must share a core, each turn
# of a latency test takes a time slice, so those are few.
readonly STREAM_ITERATIONS=300 LATENCY_ITERATIONS=20

# perftest DEVICE SIZE OPTION...
perftest() {
    local device=$1 size=$2 total=$((${2//,/+})) count=$STREAM_ITERATIONS
    [[ $* != *_lat* ]] || count=$LATENCY_ITERATIONS

    if [[ $device == local ]]; then
        eval "$(torusctl env)"
        export UCX_TLS=torus
    else
        local ring=(torusctl run --emulate 4 --name "perftest-$BASHPID" -- ucx_perftest)
        perftest_server=(env UCX_TORUS_NODE=0 "${ring[@]}")
        perftest_client=(env UCX_TORUS_NODE=2 "${ring[@]}")
    fi

    perftest_pair -n "$count" -w 2 -f -v -s "$size" "${@:3}" | tee output
    expect_match "^ *$count," output
    expect_no_match 'UCX +(WARN|ERROR)' output
    expect_report "$device" tx_bytes+rx_bytes+direct_bytes -ge $((count * total))
}

# uct_case DEVICE TEST LAYOUT SIZE
uct_case() {
    test_case "$1 $2 $3 $4" 20 perftest "$1" "$4" -t "$2" -D "$3" -x torus -d "$1"
}

uct_cases() {
    case $2 in
    am_*) uct_case "$1" "$2" shortiov 40,60 ;;&
    am_* | put_*) uct_case "$1" "$2" short 100 ;;&
    am_* | put_* | get*)
        uct_case "$1" "$2" bcopy 1000
        uct_case "$1" "$2" zcopy 1000
        ;;
    *) # Atomics
        uct_case "$1" "$2" short 8
        ! full_run || uct_case "$1" "$2" short 4
        ;;
    esac
    [[ $2 != put_bw && $2 != get ]] || uct_case "$1" "$2" zcopy 300000
}

# ucp_case DEVICE TEST SIZE [OPTION...]
ucp_case() {
    if [[ $* == *ucp_am_bw*,200000*iov* && $(ucx_version) == 1.22.* ]]; then
        skip_case "$*" "this ucx_perftest crashes in it, also over tcp and sm"
    else
        test_case "$*" 20 perftest "$1" "$3" -t "$2" "${@:4}"
    fi
}

ucp_cases() {
    case $2 in
    ucp_add | ucp_fadd | ucp_swap | ucp_cswap)
        ucp_case "$1" "$2" 8
        ! full_run || ucp_case "$1" "$2" 4
        return
        ;;
    esac

    ucp_case "$1" "$2" 8
    ucp_case "$1" "$2" 300000
    # The one-sided tests have no other layout, and watch memory instead of waiting.
    [[ $2 != ucp_put* && $2 != ucp_get ]] || return 0
    if full_run || [[ $2 == tag_lat || $2 == ucp_am_bw ]]; then
        ucp_case "$1" "$2" 8 -E sleep
        ucp_case "$1" "$2" 300000 -E sleep
        ucp_case "$1" "$2" 16,48,8192,14 -D iov,iov
        ucp_case "$1" "$2" 100000,7,200000 -D iov,iov
    fi
}

# tests_of LAYER: as this version of ucx_perftest lists them.
tests_of() {
    ucx_perftest -h 2>&1 | awk -v layer="$1" '$2 == "-" && $3 == layer && !/device/ { print $1 }'
}

for device in local fabric; do
    for test in $(tests_of UCT); do
        uct_cases "$device" "$test"
    done
    for test in $(tests_of UCP); do
        ucp_cases "$device" "$test"
    done
done
full_run || skip_case "32-bit atomics, and -E sleep and iov in every test" "long; contrib/check --full runs them"
finish
