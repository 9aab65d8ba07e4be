#!/bin/bash
# mpi4py's tests, a module at a time, with Debian's python3-mpi4py.

# shellcheck source=test/suites/mpi.sh
source "$(dirname "$0")/../suites/mpi.sh"

readonly SOURCE=$TORUS_SOURCE/deps/mpi4py/test
readonly PYTHON=/usr/bin/python3
readonly LIMIT=${TORUS_TEST_SECONDS:-300}
readonly RANKS=3 # The fewest for which left and right neighbours differ
readonly QUICK='^test_(p2p_buf_matched|msgzero)$'

# Only osc/sm has shared windows, and it would take all the others too.
readonly SHARED_WINDOWS='^test_win$'

# run_module NAME
run_module() {
    local osc=ucx
    "$PYTHON" -c 'import mpi4py' || skip "needs python3-mpi4py"
    [[ ! $1 =~ $SHARED_WINDOWS ]] || osc=ucx,sm

    OMPI_MCA_osc=$osc launch_ranks "$RANKS" "$PYTHON" -B "$SOURCE/runtests.py" \
        --no-builddir --failfast --include "^$1\$"
    expect_equal "$(grep -Eo 'Ran [0-9]+ tests? in' output | wc -l)" "$RANKS"
    grep -Eq 'Ran [1-9]' output || skip "the module has no test for this installation"
    grep -Eo -m 1 'Ran [0-9]+ tests?' output

    # Many modules send nothing, but MPI_Finalize does.
    expect_carried 1
}

suite_start mpi4py
suite_fetch mpi4py
full_run || skip_case "mpi4py, the rest" "long; contrib/check --full runs it"

for where in $(places local emulator); do
    for file in "$SOURCE"/test_*.py; do
        module=$(basename "$file" .py)
        if full_run || [[ $module =~ $QUICK ]]; then
            suite_case "$where" "$module" "$LIMIT" run_module "$module"
        fi
    done
done
finish
