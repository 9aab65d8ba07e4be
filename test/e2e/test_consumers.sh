#!/bin/bash
# UCX's other consumers, and the ways to use MPI that ask most of a transport.

# shellcheck source=test/e2e/places.sh
source "$(dirname "$0")/places.sh"

readonly BOTH="local emulator"

openshmem() {
    local program
    need_command oshcc
    program=$(MPICC=oshcc test_program shmem_check)
    if [[ $place == lab ]]; then
        launch_ranks 4 "$program" # oshrun is mpirun by another name
    else
        launch oshrun -np 4 --bind-to none "$program"
    fi
    expect_passed
}

# Hydra's ssh, for the lab.
make_login() {
    cat >login <<END
#!/bin/sh
[ "\$1" != -x ] || shift
host=\$1
shift
exec torus-lab run "\$host" sh -c "\$*"
END
    chmod +x login
}

# MPICH never yields, so it gets two ranks only.
mpich() {
    local hosts=()
    need_command mpicc.mpich
    [[ $(mpichversion) == *ch4:ucx* ]] || skip "needs an MPICH built with ch4:ucx"
    mpicc.mpich -O1 -D_GNU_SOURCE -o mpi_check "$TORUS_SOURCE/test/e2e/programs/mpi_check.c"
    if [[ $place == lab ]]; then
        make_login
        hosts=(torus-lab run n0 mpiexec.mpich -launcher ssh -launcher-exec "$PWD/login"
            -hosts "n0,n3")
    fi

    MPIR_CVAR_NOLOCAL=1 launch "${hosts[@]:-mpiexec.mpich}" -n 2 ./mpi_check --max 1M \
        nonblocking alltoall collectives win_create win_allocate
    expect_match '^mpi_check: passed' output
    expect_no_warning
    expect_carried $((4 << 20))
}

# io_demo_pair [OPTION]...: TCP makes the connection, and torus carries the data.
io_demo_pair() {
    local port server host=127.0.0.1 far=() near=() emulate=()
    local options=(-q -d "1:$((256 << 10))" -o "read,write" -w 8 "$@")
    need_command io_demo
    port=$(free_port)

    # UCP refuses a connection unless some transport has the socket's device.
    export UCX_TLS=torus,tcp
    case $place in
    lossless) emulate=(--lossless) ;&
    emulator) emulate+=(--emulate "$PLACE_SHAPE" --name "io$BASHPID") ;;
    lab) far=(torus-lab run n3) near=(torus-lab run n0) host=$(address 3) ;;
    esac

    torusctl run "${emulate[@]}" -- "${far[@]}" io_demo -p "$port" "${options[@]}" \
        >server 2>&1 &
    server=$!
    await_listener "$port" "${far[@]}"
    torusctl run "${emulate[@]}" -- "${near[@]}" io_demo -p "$port" "${options[@]}" \
        -i 200 -c 1 "$host" 2>&1 | tee output
    kill -INT "$server"
    wait "$server"
    cat server >>output

    expect_match "exit with status 'OK'" output
    expect_no_warning
    expect_carried $((8 << 20))
}

in_places test_case "$BOTH" "MPI_THREAD_MULTIPLE" 120 mpi_passes 2 mpi_threads
in_places test_case "$BOTH" "passive target" 120 mpi_passes 2 mpi_passive
in_places long_case lab "passive target" 120 mpi_passes 2 mpi_passive
in_places test_case "$BOTH lab" "OpenSHMEM" 120 openshmem
in_places test_case "$BOTH lab" "MPICH's ch4:ucx" 120 mpich
in_places test_case "$BOTH lab" "io_demo" 120 io_demo_pair
in_places long_case "$BOTH lab" "io_demo with active messages" 120 io_demo_pair -A
finish
