#!/bin/bash
# Ranks on another host, which start with an empty environment, get torus and
# its settings. The hosts have a switched network and no torus between them.
# shellcheck disable=SC2016 # The ranks' shells expand these
source "$(dirname "$0")/lab.sh"

two_hosts() {
    make_lab 2 --management --no-up
    eval "$(torusctl env)"
}

# far_rank_sees [MPIRUN-OPTION...]: writes the file "far".
far_rank_sees() {
    torus-lab mpirun "$@" sh -c '[ "$(hostname)" = n0 ] || { env; "$0" -d; }' \
        "$(command -v ucx_info)" >far
}

settings_travel() {
    two_hosts
    UCX_TLS=torus UCX_TORUS_NODE="it's a;b=c" far_rank_sees
    expect_match 'Transport: torus' far
    expect_match '^UCX_TLS=torus$' far
    expect_match "^UCX_TORUS_NODE=it's a;b=c$" far
    expect_match '^UCX_ALLOC_PRIO=md:torus' far
}

the_users_options_work_too() {
    two_hosts
    MINE=1 UCX_TLS=torus far_rank_sees -x MINE -x LD_PRELOAD=libm.so.6 -x UCX_TLS=torus,tcp
    expect_match 'Transport: torus' far
    expect_match '^MINE=1$' far
    expect_match '^LD_PRELOAD=libm.so.6' far
    expect_match '^UCX_TLS=torus,tcp$' far
}

the_users_env_list_works_too() {
    two_hosts
    UCX_TLS=torus far_rank_sees --mca mca_base_env_list MINE=1
    expect_match '^MINE=1$' far
    expect_match '^UCX_TLS=torus$' far
}

# Without namespaces of their own, UCX's shared memory would join the two hosts.
others_carry_what_torus_cannot() {
    two_hosts
    torus-lab mpirun -np 4 unshare --ipc --pid --fork --kill-child --mount-proc \
        "$(test_program mpi_check)" --max 1M | tee output
    expect_match '^mpi_check: passed' output
    expect_report local tx_bytes -gt 0
    expect_report fabric tx_bytes -eq 0
}

test_case "torus and its settings reach another host" 60 settings_travel
test_case "also beside the user's -x options" 60 the_users_options_work_too
test_case "also beside the user's mca_base_env_list" 60 the_users_env_list_works_too
test_case "without UCX_TLS, tcp carries what torus cannot" 120 others_carry_what_torus_cannot
finish
