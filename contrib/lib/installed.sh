# shellcheck shell=bash
# Sourced by tests and benchmarks. Puts the installed ucx-torus of the build
# folder TORUS_BUILD (default build/) first in PATH, with its UCX and its MPI.

TORUS_SOURCE=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
TORUS_BUILD=$(realpath -m "${TORUS_BUILD:-$TORUS_SOURCE/build}")

if [[ ! -f $TORUS_BUILD/config/paths.sh ]]; then
    echo "$0: nothing is built in $TORUS_BUILD: run contrib/quickstart," \
        "or set TORUS_BUILD to a build folder after 'make install'" >&2
    exit 2
fi
# shellcheck source=config/paths.sh.in
source "$TORUS_BUILD/config/paths.sh"

# An MPI in /usr/bin must not bring Debian's ucx_info in front of another UCX.
for prefix in "$TORUS_MPI_PREFIX" "$TORUS_UCX_PREFIX" "$TORUS_PREFIX"; do
    [[ -z $prefix || $prefix == /usr ]] || PATH=$prefix/bin:$PATH
done
unset prefix

# Containers run as root, and tori have more nodes than a machine has cores.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_rmaps_base_oversubscribe=1
export PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe

# mpi_program SOURCE [FLAG...]
# Builds a C file, named from the top of the tree, and prints the program's
# path. MPICC=oshcc builds an OpenSHMEM program.
mpi_program() {
    local source=$TORUS_SOURCE/$1 program
    program=$TORUS_BUILD/programs/$(basename "$1" .c)
    shift

    if [[ ! -x $program ||
        -n $(find "${source%/*}" -name '*.[ch]' -newer "$program") ]]; then
        mkdir -p "${program%/*}"
        # conda's wrappers name a compiler that is not installed with them.
        OMPI_CC=${CC:-cc} OSHMEM_CC=${CC:-cc} "${MPICC:-mpicc}" -O2 -g -Wall \
            -Wextra -Werror -D_GNU_SOURCE -o "$program.$BASHPID" "$source" \
            "$@" -lm >&2 || return
        mv "$program.$BASHPID" "$program"
    fi
    echo "$program"
}

# ucx_program SOURCE: builds a program that uses UCX and not MPI.
ucx_program() {
    mpi_program "$1" -isystem "$TORUS_UCX_PREFIX/include" "-L$TORUS_UCX_PREFIX/lib" \
        -Wl,--as-needed -lucp -luct -lucs
}

# ucx_version: prints, say, 1.18.1.
ucx_version() {
    ucx_info -v | sed -n '1s/^[^0-9]*//p'
}

# report_sum FILE DEVICE KEY[+KEY...]
# Adds up counters over the UCX_TORUS_REPORT lines of local, fabric or any.
report_sum() {
    awk -v device="$2" -v keys="+$3+" '
        /^torus: / && (device == "any" || index($0 " ", " device=" device " ")) {
            for (i = 2; i <= NF; i++) {
                if (split($i, pair, "=") == 2 && index(keys, "+" pair[1] "+")) {
                    sum += pair[2]
                }
            }
        }
        END { printf "%.0f\n", sum }' "$1"
}

# free_port: prints a TCP port below the ephemeral range that nothing uses.
free_port() {
    local port
    while port=$((20000 + SRANDOM % 10000)); [[ -n $(ss -Htan "sport = $port") ]]; do
        :
    done
    echo "$port"
}

# await_listener PORT [COMMAND...]
# Waits for a TCP server; COMMAND leads into its network namespace.
await_listener() {
    local port=$1 deadline=$((SECONDS + 20))
    shift
    until [[ -n $("$@" ss -Htln "sport = $port") ]]; do
        if ((SECONDS > deadline)); then
            echo "nothing listens on port $port" >&2
            return 1
        fi
        sleep 0.02
    done
}

# perftest_pair OPTION...
# Runs ucx_perftest's server and client on this machine, and prints the client's
# output. The arrays perftest_server and perftest_client hold the commands.
perftest_server=(ucx_perftest) perftest_client=(ucx_perftest)
perftest_pair() {
    local port server log status=0
    port=$(free_port) log=$(mktemp)

    "${perftest_server[@]}" -p "$port" "$@" >"$log" 2>&1 &
    server=$!
    if ! await_listener "$port" ||
        ! "${perftest_client[@]}" 127.0.0.1 -p "$port" "$@"; then
        kill "$server" 2>/dev/null
        status=1
    fi
    wait "$server" || status=1
    ((status == 0)) || tail "$log" >&2
    rm "$log"
    return "$status"
}
