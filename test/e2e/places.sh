# shellcheck shell=bash
# Runs one job in any of these places; it includes lab.sh.
#
#     local      one node
#     emulator   an emulated 2x2 torus
#     lossless   the same, with a reliable NIC and 256-byte packets
#     lab        2x2 namespaces and their cables
#     sm, tcp    UCX's own transports and no torus, to compare with
#
# TORUS_TEST_PLACES="PLACE..." replaces the places that a script would use.

# shellcheck source=test/e2e/lab.sh
source "$(dirname "${BASH_SOURCE[0]}")/lab.sh"

readonly PLACE_SHAPE=2x2

# Only UCX may carry data, and ranks that wait leave the cores to the others.
export OMPI_MCA_btl=self OMPI_MCA_mpi_yield_when_idle=1

# Debian's programs get this build's UCX and Open MPI.
for prefix in "$TORUS_MPI_PREFIX" "$TORUS_UCX_PREFIX"; do
    [[ -z $prefix || $prefix == /usr ]] ||
        export LD_LIBRARY_PATH=$prefix/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
done
unset prefix

# places PLACE...: prints them, or the caller's choice.
places() {
    echo "${TORUS_TEST_PLACES:-$*}"
}

# Prints 4 or 5.
open_mpi_major() {
    mpirun --version | sed -n '1s/.*) \([0-9]*\)\..*/\1/p'
}

# Inside a case

# at PLACE COMMAND...: the functions below then know the place.
at() {
    place=$1
    case $place in
    local | emulator | lossless) ;;
    lab) make_lab "$PLACE_SHAPE" ;;
    sm) export UCX_TLS=sm,self ;;
    tcp) export UCX_TLS=tcp UCX_NET_DEVICES=lo ;;
    *) fail "there is no place '$place'" ;;
    esac
    "${@:2}"
}

# launch COMMAND...: its output is shown, and kept in the file "output".
launch() {
    local emulate=()
    case $place in
    sm | tcp)
        env -u UCX_TORUS_REPORT OMPI_MCA_pml=ucx OMPI_MCA_osc="${OMPI_MCA_osc:-ucx,sm}" \
            OMPI_MCA_opal_common_ucx_tls=any OMPI_MCA_opal_common_ucx_devices=any "$@"
        ;;
    lossless) emulate=(--lossless) ;&
    emulator) emulate+=(--emulate "$PLACE_SHAPE" ${emulated_loss:+--loss "$emulated_loss"}) ;&
    *) torusctl run "${emulate[@]}" -- "$@" ;;
    esac 2>&1 | tee output
}

# launch_ranks RANKS [MPIRUN_OPTION]... PROGRAM...
launch_ranks() {
    if [[ $place == lab ]]; then
        launch torus-lab mpirun -np "$1" ${LD_LIBRARY_PATH:+-x LD_LIBRARY_PATH} "${@:2}"
    else
        launch mpirun -np "$1" --bind-to none "${@:2}"
    fi
}

# expect_carried BYTES: by torus's counters, and then by the links' own.
expect_carried() {
    case $place in
    local) expect_report local tx_bytes+direct_bytes -ge "$1" ;;
    emulator | lossless)
        expect_report fabric tx_bytes -ge "$1"
        expect_match ' [1-9][0-9]* of [0-9]+ links used' output
        ;;
    lab)
        expect_report fabric tx_bytes -ge "$1"
        expect_report fabric tx_bytes -le "$(bytes_sent)"
        ;;
    esac
}

expect_no_warning() {
    expect_no_match 'UCX +(WARN|ERROR)' output
}

# expect_passed: the program printed "passed: bytes=N", and torus carried those.
expect_passed() {
    expect_match '^passed: bytes=[1-9]' output
    expect_no_warning
    expect_carried "$(sed -n 's/^passed: bytes=//p' output)"
}

# mpi_passes RANKS PROGRAM [ARGUMENT]...: one of test/e2e/programs.
mpi_passes() {
    local program
    program=$(test_program "$2")
    OMPI_MCA_osc=ucx launch_ranks "$1" "$program" "${@:3}"
    expect_passed
}

# Outside a case

# in_places RUNNER "PLACE..." NAME SECONDS COMMAND...
# A case for each place; RUNNER is test_case or long_case.
in_places() {
    local where
    for where in $(places "$2"); do
        "$1" "$3, $where" "$4" at "$where" "${@:5}"
    done
}
