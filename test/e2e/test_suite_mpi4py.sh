#!/bin/bash
# mpi4py's tests, a module at a time, with Debian's python3-mpi4py.

# shellcheck source=test/suites/mpi.sh
source "$(dirname "$0")/../suites/mpi.sh"

readonly SOURCE=$TORUS_SOURCE/deps/mpi4py/test
readonly PYTHON=/usr/bin/python3
readonly LIMIT=${TORUS_TEST_SECONDS:-900}
readonly RANKS=3 # The fewest for which left and right neighbours differ
readonly QUICK='^test_(p2p_obj|cco_obj)$'
readonly COMMUNICATING='^test_(cco_|comm|io|p2p_|rma|util_pkl5)'

# Open MPI's osc/ucx fails some of these modules' tests, so each runs by itself.
readonly SPLIT='^test_(rma|rma_nb|win)$'

# Prints MODULE or MODULE.METHOD, for all tests.
list_tests() {
    local file module
    for file in "$SOURCE"/test_*.py; do
        module=$(basename "$file" .py)
        if [[ $module =~ $SPLIT ]]; then
            sed -n "s/^ *def \(test\w*\)(.*/$module.\1/p" "$file" | sort -u
        else
            echo "$module"
        fi
    done
}

# run_test TEST
run_test() {
    local module=${1%.*} method=() osc=ucx
    "$PYTHON" -c 'import mpi4py' || skip "needs python3-mpi4py"
    [[ $1 != *.* ]] || method=(--pattern "*.${1#*.}")

    # osc/sm would take every window that it can, but only it has shared ones.
    [[ $module != test_win ]] || osc=ucx,sm
    OMPI_MCA_osc=$osc launch_ranks "$RANKS" "$PYTHON" -B "$SOURCE/runtests.py" \
        --no-builddir --failfast --include "^$module\$" "${method[@]}"
    expect_equal "$(grep -Eo 'Ran [0-9]+ tests? in' output | wc -l)" "$RANKS"

    local ran skipped
    ran=$(sed -En '/^.*Ran ([0-9]+) test.*/{s//\1/p;q}' output)
    skipped=$(sed -En '/^.*OK \(skipped=([0-9]+).*/{s//\1/p;q}' output)
    ((ran > ${skipped:-0})) || skip "mpi4py skips it with this MPI or these modules"
    [[ ! $module =~ $COMMUNICATING ]] || expect_carried 1
}

suite_start mpi4py
if [[ $TORUS_MPI_PREFIX != /usr ]]; then
    skip_case mpi4py "Debian's mpi4py is built for Debian's Open MPI"
    finish
fi
suite_fetch mpi4py
mapfile -t tests < <(list_tests)
full_run || skip_case "mpi4py, the rest" "long; contrib/check --full runs it"

for where in $(places local emulator); do
    for test in "${tests[@]}"; do
        if full_run || [[ $test =~ $QUICK ]]; then
            suite_case "$where" "$test" "$LIMIT" run_test "$test"
        fi
    done
done
finish
