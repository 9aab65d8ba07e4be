#!/bin/bash
# The protocol on the virtual clock: its scale, a million seeds, and whether
# those would notice a bug. The unit tests run the first few thousand.

# shellcheck source=test/e2e/lib.sh
source "$(dirname "$0")/lib.sh"

# build FOLDER TARGET
build() {
    make -s -C "$TORUS_BUILD/test/sim" check >/dev/null
    make -s -C "$TORUS_BUILD/$1" -j "$(nproc)" "$2" >/dev/null
}

# simulate CASE...: each has a target.
simulate() {
    build bench/simulate simulate
    "$TORUS_BUILD/bench/simulate/simulate" "$@"
}

# seeds TEST COUNT
seeds() {
    build test/gtest test_protocol
    TORUS_SIM_SEEDS=$2 "$TORUS_BUILD/test/gtest/test_protocol" \
        --gtest_filter="protocol_random.$1" | tee output
    expect_match 'PASSED +\] 1 test' output
}

planted_bugs() {
    build test/gtest test_protocol
    "$TORUS_SOURCE/test/sim/planted_bugs" "$TORUS_BUILD"
}

test_case "link efficiency on 8 and 64 nodes" 300 simulate {halo,all-to-all}-{8,64}
long_case "striping, loss and incast" 600 simulate
long_case "link efficiency on 512 and 4,096 nodes" 3600 \
    simulate {halo,permutation}-{512,4096} all-to-all-512
long_case "quiet peers take no time" 300 simulate quiet
long_case "ten planted bugs are caught" 1800 planted_bugs
long_case "a million seeds" 3600 seeds keeps_its_promises 1000000
long_case "100,000 seeds on lossless hardware" 900 \
    seeds keeps_them_on_lossless_hardware 100000
finish
