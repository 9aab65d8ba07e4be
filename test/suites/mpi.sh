# shellcheck shell=bash
# What the runs of outside MPI suites share; it includes places.sh.
#
#     TORUS_TEST_RESUME=LOG        leaves out the cases that LOG has a result for
#     TORUS_TEST_STOP_AFTER=SECS   starts no case after so long
#     TORUS_TEST_EXCLUDED=1        runs the excluded tests, and no others

# shellcheck source=test/e2e/places.sh
source "$(dirname "${BASH_SOURCE[0]}")/../e2e/places.sh"
# shellcheck source=contrib/lib/debian.sh
source "$TORUS_SOURCE/contrib/lib/debian.sh"

declare -A suite_done=()
suite_exclusions=()

# suite_start NAME: reads its exclusions, and the results so far.
suite_start() {
    local name
    suite=$1
    mapfile -t suite_exclusions < <(awk -v any="$1" -v this="$1/ompi$(open_mpi_major)" \
        '$1 == any || $1 == this' "$TORUS_SOURCE/test/suites/exclusions")

    [[ -f ${TORUS_TEST_RESUME:-} ]] || return 0
    while read -r name; do
        suite_done[$name]=1
    done < <(sed -En 's/^(PASS|FAIL) (.*) \([^(]*\)$/\2/p; s/^SKIP ([^ ]+ [^ ]+ [^ ]+): .*/\1/p' \
        "$TORUS_TEST_RESUME")
}

# suite_fetch PACKAGE: Debian's source of it, into deps/PACKAGE.
suite_fetch() {
    [[ ! -d $TORUS_SOURCE/deps/$1 ]] || return 0
    if ! has_apt; then
        skip_case "$suite" "needs the source of $1 in deps/$1"
        finish
    fi
    (set -e && cd "$TORUS_SOURCE" && fetch_source "$1" "deps/$1") || exit
}

# exclusion_of TEST: sets reason, or fails if the test is to run.
exclusion_of() {
    local line pattern
    for line in "${suite_exclusions[@]}"; do
        read -r _ pattern reason <<<"$line"
        # shellcheck disable=SC2053 # It is a pattern
        [[ $1 != $pattern ]] || return 0
    done
    return 1
}

# suite_case PLACE TEST SECONDS COMMAND...
suite_case() {
    local name="$suite $1 $2" reason
    [[ $name =~ $e2e_filter && -z ${suite_done[$name]:-} ]] || return 0

    if ((SECONDS >= ${TORUS_TEST_STOP_AFTER:-SECONDS + 1})); then
        echo "Stopped before $name"
        finish
    elif [[ ${TORUS_TEST_EXCLUDED:-0} == 1 ]]; then
        ! exclusion_of "$2" || test_case "$name" "$3" at "$1" "${@:4}"
    elif exclusion_of "$2"; then
        skip_case "$name" "$reason"
    else
        test_case "$name" "$3" at "$1" "${@:4}"
    fi
}
