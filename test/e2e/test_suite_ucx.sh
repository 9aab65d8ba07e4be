#!/bin/bash
# UCX's own googletest suite judges the transport. See docs/conformance.md.

# shellcheck source=test/e2e/lib.sh
source "$(dirname "$0")/lib.sh"

readonly VERSION=1.18.1
readonly HELPERS=$TORUS_SOURCE/test/suites
readonly FOLDER=$TORUS_BUILD/suites/ucx

# At once. UCP's tests mostly sleep, and some of UCT's take gigabytes.
declare -rA JOBS=([uct]=1 [ucp]=4)

# Each of these takes seconds or minutes, or depends on the machine being idle.
long=':*_perf.*:*_loopback.*:*_rma_test.*_zcopy/*:*.am_sync/*:*_fairness/*'
long+=':*_failure_multiple.*:*_cancel_test.*:*test_uct_event.*'
! full_run || long=

one_sided='torus/uct_amo*:torus/uct_fence*:torus/uct_flush*:torus/uct_cancel*'
one_sided+=':torus/uct_p2p_mix*:torus/*_rma_*:torus/test_zcopy*'

readonly UCT="torus/*:alloc_methods/test_mem.md_*-$long"
readonly ONE_SIDED="$one_sided-$long"
readonly OTHERS='posix/*:cma/*:tcp/*'

build() {
    mkdir -p "$FOLDER"
    (
        cd "$TORUS_SOURCE"
        # shellcheck source=contrib/lib/debian.sh
        source contrib/lib/debian.sh
        fetch_ucx_source "$VERSION"
    )
    make -s -j "$(nproc)" -C "$FOLDER" -f "$HELPERS/ucx.mk" "bin/$1" \
        UCX_SOURCE="$TORUS_SOURCE/deps/ucx-$VERSION" UCX_FOLDER="$TORUS_BUILD/ucx"
}

# isolated PLACE COMMAND...
# Runs it with torus loaded, where loopback is the only network: tcp and the
# tests of socket addresses use every interface that they find.
isolated() {
    local options=() settings=()
    case $1 in
    registered) settings=(UCX_TORUS_ALLOC=heap) ;;
    lossless) options=(--lossless) ;&
    fabric) options+=(--emulate 2x2x2) settings=(UCX_TORUS_NODE=worker) ;;
    esac
    unshare -rn sh -c 'ip link set lo up && exec "$@"' sh \
        torusctl run "${options[@]}" -- \
        env -u UCX_TLS -u UCX_ALLOC_PRIO "${settings[@]}" "${@:2}"
}

# Whether UCX was built with its assertions and checks of parameters.
ucx_kind() {
    if grep -Eq 'ENABLE_ASSERT +1' "$TORUS_BUILD/ucx/config.h"; then
        echo checked
    else
        echo unchecked
    fi
}

# not_excluded SUITE...: passes on the names that have no exclusion.
not_excluded() {
    local patterns name pattern
    mapfile -t patterns < <(awk -v suites=" $* " \
        'index(suites, " " $1 " ") { print $2 }' "$HELPERS/exclusions")

    while read -r name; do
        for pattern in "${patterns[@]}"; do
            # shellcheck disable=SC2053 # It is a pattern
            [[ $name != $pattern ]] || continue 2
        done
        echo "$name"
    done
}

# run_suite PROGRAM PLACE FILTER
run_suite() {
    local program=$FOLDER/bin/$1 place=${2/lossless/fabric} results=$FOLDER/$1-$2.results
    local part jobs=()

    [[ -n ${TORUS_TEST_RESUME:-} ]] || rm -f "$results" "$results".{report,links}
    export UCX_TORUS_REPORT=$results.report
    unshare -rn true || skip "needs a network namespace"
    build "$1"

    # With a node for each worker, the local device reaches nobody
    isolated "$place" "$program" --gtest_list_tests --gtest_filter="$3" 2>/dev/null |
        awk -v place="$place" '/^[^ ]/ { suite = $1 }
            /^  / && !/DISABLED_/ && !(place == "fabric" && /torus\/local/) {
                print suite $1 }' |
        not_excluded ucx "ucx/$place" "ucx/$(ucx_kind)" >list

    split -n "r/${JOBS[$1]}" list part.
    for part in part.*; do
        isolated "$2" "$HELPERS/ucx_gtest" "$program" "$part" "$results" \
            2>>"$results.links" &
        jobs+=($!)
    done
    for part in "${jobs[@]}"; do
        wait "$part"
    done
    cut -d ' ' -f 1 "$results" | sort | uniq -c | xargs
    expect_match '^passed ' "$results"
}

# judge PROGRAM PLACE FILTER
judge() {
    run_suite "$@"
    expect_no_match '^failed ' "$FOLDER/$1-$2.results"
    if [[ $2 == fabric || $2 == lossless ]]; then
        expect_report fabric tx_bytes -gt 1000000
        expect_match '^ +[1-9][0-9]* of 48 links used' "$FOLDER/$1-$2.results.links"
    else
        expect_report local tx_bytes -gt 1000000
    fi
}

# ran PLACE: the UCT tests that passed, without transport and variant.
ran() {
    awk '$1 == "passed" { split($2, part, "/"); print part[2] }' \
        "$FOLDER/uct-$1.results" | sort -u
}

runs_what_others_run() {
    local place missing

    [[ -s $FOLDER/uct-local.results && -s $FOLDER/uct-fabric.results ]] ||
        skip "needs the results of UCT on local and on the emulator"
    run_suite uct others "$OTHERS"
    ran others | not_excluded ucx/coverage >wanted
    (($(wc -l <wanted) > 50)) || fail "posix, cma and tcp ran only: $(cat wanted)"

    for place in local fabric; do
        missing=$(ran "$place" | comm -13 - wanted)
        [[ -z $missing ]] || fail "torus skips on $place: $missing"
    done
}

if [[ $(ucx_version) != "$VERSION" ]]; then
    skip_case "UCX's suite" "it is adapted for UCX $VERSION only"
    finish
fi

limit=900
! full_run || limit=14400

test_case "UCT on local" "$limit" judge uct local "$UCT"
test_case "UCT on local, registered memory" "$limit" judge uct registered "$ONE_SIDED"
test_case "UCT on the emulator" "$limit" judge uct fabric "$UCT"
long_case "UCT on the lossless emulator" "$limit" judge uct lossless "$UCT"
long_case "UCT: torus runs what posix, cma and tcp run" "$limit" runs_what_others_run
long_case "UCP on local" "$limit" judge ucp local 'torus/*'
long_case "UCP on the emulator" "$limit" judge ucp fabric 'torus/*'
finish
