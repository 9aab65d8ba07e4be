# shellcheck shell=bash
# The harness of the end-to-end tests, which run against an installed build:
#
#     #!/bin/bash
#     source "$(dirname "$0")/lib.sh"
#
#     ring() {
#         torusctl run -- mpirun -np "$1" "$(test_program mpi_check)" ring
#         expect_report local tx_bytes -gt 1000000
#     }
#
#     test_case "ring of 2" 30 ring 2
#     long_case "ring of 64" 300 ring 64
#     finish
#
# Run one as: [TORUS_BUILD=DIR] [TORUS_TEST_FULL=1] test/e2e/test_x.sh [REGEX]
#
# A case is a command. It runs under "set -e -o pipefail" in a subshell and in
# an empty folder, with UCX_TORUS_REPORT naming an empty file. Its output is
# shown if it fails, or with TORUS_TEST_VERBOSE=1. Its background jobs end
# with it.

set -u

# shellcheck source=contrib/lib/installed.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../contrib/lib/installed.sh"

readonly E2E_SKIPPED=77 # Automake's exit status for a skipped test
readonly E2E_GRACE=15   # Seconds for mpirun and at_exit to clear up

e2e_filter=${1:-}
e2e_passed=0 e2e_failed=0 e2e_skipped=0
e2e_running=
e2e_undo=()
e2e_dir=$(mktemp -d)
chmod 755 "$e2e_dir"

# The caller's settings must not decide a result.
unset "${!UCX_@}" LD_PRELOAD OMPI_MCA_pml OMPI_MCA_osc

trap 'trap "" INT TERM; e2e_stop_case; e2e_run_undo; rm -rf "$e2e_dir"' EXIT
trap 'exit 130' INT TERM

# Inside a case

fail() {
    echo "failed: $*" >&2
    exit 1
}

skip() {
    echo "$*" >"$e2e_dir/reason"
    exit "$E2E_SKIPPED"
}

need_root() {
    ((EUID == 0)) || skip "needs root"
}

# need_namespaces UNSHARE_OPTION...
need_namespaces() {
    need_root
    unshare "$@" true || skip "needs the right to make namespaces"
}

need_command() {
    command -v "$1" >/dev/null || skip "needs $1"
}

# at_exit COMMAND...: runs when the case ends, however it ends, last first.
# Outside a case: when the script ends.
at_exit() {
    e2e_undo=("${*@Q}" "${e2e_undo[@]}")
}

# test_program NAME: prints the path of test/e2e/programs/NAME.c, built.
test_program() {
    mpi_program "test/e2e/programs/$1.c" "${@:2}"
}

# ucx_source VERSION: prints the path of Debian's source of that UCX, fetched.
ucx_source() (
    cd "$TORUS_SOURCE" || exit
    # shellcheck source=contrib/lib/debian.sh
    source contrib/lib/debian.sh
    fetch_ucx_source "$1" >&2
    echo "$PWD/deps/ucx-$1"
)

# expect_report DEVICE KEY[+KEY...] OPERATOR NUMBER
# Compares the sum of counters over the case's interfaces of one device.
expect_report() {
    local sum
    sum=$(report_sum "$UCX_TORUS_REPORT" "$1" "$2")
    test "$sum" "$3" "$4" || fail "$2 on $1 is $sum, expected $3 $4"
}

# expect_equal ACTUAL EXPECTED
expect_equal() {
    [[ $1 == "$2" ]] || fail "got '$1', expected '$2'"
}

# expect_match REGEX FILE, expect_no_match REGEX FILE
expect_match() {
    grep -Eq -- "$1" "$2" || fail "no '$1' in: $(cat "$2")"
}

expect_no_match() {
    [[ -f $2 ]] || fail "there is no file $2"
    ! grep -E -- "$1" "$2" || fail "'$1' is in $2"
}

# expect_failure REGEX COMMAND...: it must fail, and say why.
expect_failure() {
    local output
    ! output=$("${@:2}" 2>&1) || fail "'${*:2}' succeeded: $output"
    grep -Eq -- "$1" <<<"$output" || fail "no '$1' in: $output"
}

# Running cases

e2e_run_undo() {
    local command
    for command in "${e2e_undo[@]}"; do
        eval "$command" || true
    done
}

e2e_case_body() {
    e2e_undo=()
    trap e2e_run_undo EXIT
    trap 'exit 143' TERM
    trap 'echo "failed: ${BASH_SOURCE[0]##*/}:$LINENO: $BASH_COMMAND" >&2' ERR
    set +m -eE -o pipefail
    shopt -s inherit_errexit
    cd "$(mktemp -d "$e2e_dir/case.XXXXXX")"
    chmod 1777 . # Cases may drop their privileges
    export UCX_TORUS_REPORT=$PWD/report
    install -m 666 /dev/null "$UCX_TORUS_REPORT"
    "$@"
}

# e2e_await PID SECONDS: fails if the process, or group -PID, outlives them.
e2e_await() {
    local start=$SECONDS deadline=$((SECONDS + $2))
    while kill -0 -- "$1" 2>/dev/null; do
        ((SECONDS <= deadline)) || return 1
        sleep "0.$((SECONDS - start > 2 ? 1 : 0))3"
    done
}

e2e_stop_case() {
    [[ -n $e2e_running ]] || return 0
    if kill -TERM -- "-$e2e_running" 2>/dev/null; then
        e2e_await "-$e2e_running" "$E2E_GRACE" ||
            kill -KILL -- "-$e2e_running" 2>/dev/null
    fi
    e2e_running=
}

# skip_case NAME REASON
skip_case() {
    [[ $1 =~ $e2e_filter ]] || return 0
    echo "SKIP $1: $2"
    e2e_skipped=$((e2e_skipped + 1))
}

# test_case NAME SECONDS COMMAND...
test_case() {
    local name=$1 limit=$2 log=$e2e_dir/log start=$SECONDS status=timeout
    [[ $name =~ $e2e_filter ]] || return 0

    # Job control gives the case a process group of its own.
    set -m
    (e2e_case_body "${@:3}") </dev/null >"$log" 2>&1 &
    e2e_running=$!
    set +m
    if e2e_await "$e2e_running" "$limit"; then
        wait "$e2e_running"
        status=$?
    fi
    e2e_stop_case

    if [[ $status == 0 ]]; then
        echo "PASS $name ($((SECONDS - start)) s)"
        [[ ${TORUS_TEST_VERBOSE:-0} == 0 ]] || sed 's/^/    /' "$log"
        e2e_passed=$((e2e_passed + 1))
    elif [[ $status == "$E2E_SKIPPED" && -f $e2e_dir/reason ]]; then
        skip_case "$name" "$(cat "$e2e_dir/reason")"
    else
        echo "FAIL $name (status $status after $((SECONDS - start)) s)"
        tail -n 60 "$log" | sed 's/^/    /'
        e2e_failed=$((e2e_failed + 1))
    fi
    rm -rf "$e2e_dir/reason" "$e2e_dir"/case.*
}

full_run() {
    [[ ${TORUS_TEST_FULL:-0} == 1 ]]
}

# long_case NAME SECONDS COMMAND...
long_case() {
    if full_run; then
        test_case "$@"
    else
        skip_case "$1" "long; contrib/check --full runs it"
    fi
}

# Ends the script. A script that had no case has failed.
finish() {
    echo "${0##*/}: $e2e_passed passed, $e2e_failed failed, $e2e_skipped skipped"
    exit $((e2e_failed > 0 || e2e_passed + e2e_skipped == 0))
}
