#!/bin/bash
# MPICH's pt2pt, coll, rma, datatype and threads tests, built with Open MPI.
# A test is named FOLDER/PROGRAM,RANKS[,ARGUMENT]...

# shellcheck source=test/suites/mpi.sh
source "$(dirname "$0")/../suites/mpi.sh"

readonly SOURCE=$TORUS_SOURCE/deps/mpich/test/mpi
readonly BUILD=$TORUS_BUILD/programs/mpich
readonly FOLDERS=(pt2pt coll rma datatype threads/{pt2pt,comm,coll,init,rma})
readonly LIMIT=${TORUS_TEST_SECONDS:-900} # Some take minutes where ranks share a core

# The quick cut: each protocol, and each way to synchronize a window, once.
readonly QUICK='/(sendrecv2|bsend5|mprobe|huge_ssend|allred2|neighb_alltoallw|test[12]|flush|'\
'compare_and_swap|strided_putget_indexed|sendrecvt2|multisend),[1-4]$'

# conda's wrappers name a compiler that is not installed with them.
export OMPI_CC=${CC:-cc}

# Open MPI 4.1's vector sums saturate small integers, on any transport.
export OMPI_MCA_op=^avx

# Two names that MPI-3 has removed, and handles that are integers only in MPICH.
make_portable() {
    sed -Ei 's/MPI_Type_(hvector|hindexed)\(/MPI_Type_create_\1(/' \
        "$SOURCE/dtpools/src/dtpools_custom.c"
    sed -Ei 's/\bint (\*(send|recv)types)/MPI_Datatype \1/' "$SOURCE"/coll/nonblocking[23].c
    sed -i 's/\(message .= MPI\)_REQUEST_NULL/\1_MESSAGE_NULL/' \
        "$SOURCE/threads/pt2pt/mt_probe_impl.c"
}

# shorten FILE MACRO VALUE
shorten() {
    sed -Ei "s/^(#define $2) +\(?[0-9]+\)?/\1 $3/" "$SOURCE/$1"
    grep -q "^#define $2 $3\b" "$SOURCE/$1" || die "$1 has no $2"
}

# These take millions of round trips, and so many minutes where ranks share a core.
make_shorter() {
    local name
    shorten pt2pt/sendflood.c LOOP_COUNT 10000
    shorten coll/nonblocking3.c MAIN_ITERATIONS 5000
    shorten rma/atomic_get.c LOOP 1
    shorten rma/atomic_get.c OPS_NUM 1000
    shorten rma/atomic_rmw_cas.c LOOP_SIZE 1000
    shorten rma/atomic_rmw_gacc.c LOOP_SIZE 2
    shorten rma/atomic_rmw_gacc.c SHM_BUF_NUM 1000
    shorten rma/large_acc_flush_local.c LOOP 2
    shorten rma/wrma_flush_get.c ITER 1000
    shorten threads/pt2pt/multisend4.c MAX_LOOP 1

    # osc/ucx attaches at most 32 regions to a window
    shorten rma/window_attach.c NUM_WIN 30
    shorten rma/linked_list.c NUM_ELEMS 10
    for name in fop lockall bench_lock_{all,excl,shr}; do
        shorten "rma/linked_list_$name.c" NUM_ELEMS 20
    done
}

build_libraries() {
    [[ ! -f $BUILD/util/libmtest_thread.la ]] || return 0
    say "Configuring MPICH's tests"
    make_portable
    make_shorter
    mkdir -p "$BUILD"
    [[ -f $BUILD/dtpools/Makefile ]] ||
        quietly env -C "$BUILD" "$SOURCE/configure" --enable-strictmpi \
            --disable-{fortran,cxx,romio,spawn,part,perftest,collalgo-tests} \
            --disable-{shared,dependency-tracking} --enable-threads=multiple \
            CC=mpicc MPICC=mpicc CFLAGS=-O0
    quietly make -C "$BUILD/dtpools"
    quietly make -C "$BUILD/util"
}

# Prints the tests. Those marked strict=false use MPICH's extensions, and env=
# holds MPICH's settings. The generated lists repeat each program for many types
# and counts; one of these is taken.
list_tests() {
    local folder
    for folder in "${FOLDERS[@]}"; do
        {
            cat "$BUILD/$folder/testlist" 2>/dev/null || cat "$SOURCE/$folder/testlist"
            grep -sE 'type=MPI_INT .*(count|sendcnt)=512 ' "$BUILD/$folder/testlist.dtp" |
                awk '!seen[$1]++'
        } | awk -v folder="$folder" '
            /^ *(#|$)/ || tolower($0) ~ /strict=false/ { next }
            {
                test = folder "/" $1 "," $2
                for (i = 3; i <= NF; i++) if (sub(/^arg=/, "", $i)) test = test "," $i
                if (!seen[test]++) print test
            }'
    done
}

# run_test TEST
run_test() {
    local program=${1%%,*} words osc=ucx
    # A comma before a digit or a type is part of an argument.
    read -ra words <<<"${1//,-/ -}"
    local ranks=${words[0]#*,}
    flock "$BUILD" make -s -C "$BUILD/${program%/*}" "${program##*/}"

    # osc/sm would take every window that it can, but only it has shared ones.
    ! grep -q MPI_Win_allocate_shared "$BUILD/$program" || osc=ucx,sm
    OMPI_MCA_osc=$osc launch_ranks "$ranks" "$BUILD/$program" "${words[@]:1}"
    expect_match '^ No [Ee]rrors' output
    ((ranks == 1)) || expect_carried 1
}

suite_start mpich
suite_fetch mpich
build_libraries
mapfile -t tests < <(list_tests)

if full_run; then
    chosen=$(places local emulator lab)
else
    chosen=$(places local emulator)
    mapfile -t tests < <(printf '%s\n' "${tests[@]}" | grep -E "$QUICK")
    skip_case "mpich, the rest and the lab" "long; contrib/check --full runs it"
fi

for where in $chosen; do
    for test in "${tests[@]}"; do
        # One rank crosses no link
        [[ $where =~ emulator|lab && $test =~ ^[^,]*,1(,|$) ]] ||
            suite_case "$where" "$test" "$LIMIT" run_test "$test"
    done
done
finish
