#!/bin/bash
# The HPC Challenge benchmark on four ranks, judged by its own verification.

# shellcheck source=test/suites/mpi.sh
source "$(dirname "$0")/../suites/mpi.sh"

readonly EXAMPLE=/usr/share/doc/hpcc/examples/_hpccinf.txt
readonly ORDER=320 # Of HPL's matrix; it sizes every other part too

# expect_result KEY AWK_CONDITION: on the value v in HPCC's summary.
expect_result() {
    awk -F = -v key="$1" "\$1 == key { v = \$2 + 0; print; held = ($2) } END { exit !held }" \
        hpccoutf.txt || fail "$1 does not satisfy $2"
}

verifies() {
    need_command hpcc
    [[ -f $EXAMPLE ]] || skip "needs $EXAMPLE"
    sed "s/^[0-9]* *Ns/$ORDER Ns/" "$EXAMPLE" >hpccinf.txt
    launch_ranks 4 hpcc
    expect_no_warning

    expect_result Success 'v == 1'
    expect_result HPL_N "v == $ORDER"
    expect_result PTRANS_residual 'v == 0'
    expect_result MPIRandomAccess_Errors 'v == 0'
    expect_result MPIRandomAccess_LCG_Errors 'v == 0'
    expect_result MPIFFT_maxErr 'v > 0 && v < 1e-12'
    expect_match '\.\.\. PASSED' hpccoutf.txt
    expect_no_match FAILED hpccoutf.txt
    expect_carried $((8 * ORDER * ORDER))
}

suite_start hpcc
for where in $(places local emulator lossless lab); do
    if full_run || [[ $where == local ]]; then
        suite_case "$where" verifies 600 verifies
    else
        skip_case "hpcc $where verifies" "long; contrib/check --full runs it"
    fi
done
finish
