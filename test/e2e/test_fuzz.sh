#!/bin/bash
# The libFuzzer targets of test/fuzz. Inputs that fail are kept in the build's
# test/fuzz, where "bin/TARGET FILE" replays one; long runs keep a corpus there.

# shellcheck source=test/e2e/lib.sh
source "$(dirname "$0")/lib.sh"

readonly TARGETS=(packets records frames addresses keys fabric_file)
readonly FUZZ=$TORUS_BUILD/test/fuzz

# An hour in all
readonly LONG_SECONDS=${TORUS_FUZZ_SECONDS:-$((3600 / ${#TARGETS[@]}))}

# fuzz TARGET CORPUS OPTION...
fuzz() {
    local seeds=$TORUS_SOURCE/test/fuzz/seeds/$1
    need_command clang
    make -s -C "$FUZZ" -j "$(nproc)" -f Makefile \
        -f "$TORUS_SOURCE/test/fuzz/fuzz.mk" "bin/$1"
    [[ -d $seeds ]] || seeds=
    mkdir -p "$2"

    # With wider random addresses, ASan before LLVM 18 may fail to start.
    env -u UCX_TORUS_REPORT UCX_HANDLE_ERRORS=none setarch -R "$FUZZ/bin/$1" -max_len=1024 \
        -len_control=20 -timeout=120 -artifact_prefix="$FUZZ/failed-$1-" "${@:3}" \
        "$2" ${seeds:+"$seeds"} 2>&1 | grep -Ev '(NEW|REDUCE|pulse) |NEW_FUNC|^"' | tee output
    expect_match 'DONE +cov: [0-9]{2}' output
}

for target in "${TARGETS[@]}"; do
    test_case "$target, seeded" 300 fuzz "$target" corpus -seed=1 -runs=4000
    long_case "$target, long" $((LONG_SECONDS + 600)) \
        fuzz "$target" "$FUZZ/corpus/$target" -max_total_time="$LONG_SECONDS"
done
finish
