#!/bin/bash
# torusctl env and run: what they set, and how run treats its command.
# shellcheck disable=SC2016 # Inner shells expand these
source "$(dirname "$0")/lib.sh"

env_twice_changes_nothing() {
    local first
    first=$(torusctl env)
    eval "$first"
    expect_equal "$(torusctl env)" "$first"
    expect_equal "${UCX_TLS-unset}" unset
    expect_equal "${UCX_ALLOC_PRIO%%,*}" md:torus
}

env_keeps_the_users_settings() {
    export LD_PRELOAD=libm.so.6 UCX_PLUGIN_PATH=/mine UCX_ALLOC_PRIO=heap
    export OMPI_MCA_opal_common_ucx_tls=rc_verbs,not_torus OMPI_MCA_osc=ucx
    export OMPI_MCA_orte_fork_agent=nice
    eval "$(torusctl env)"
    expect_equal "$OMPI_MCA_opal_common_ucx_tls" rc_verbs,not_torus,torus
    expect_equal "${LD_PRELOAD%%:*} ${UCX_PLUGIN_PATH%%:*}" "libm.so.6 /mine"
    expect_equal "$UCX_ALLOC_PRIO $OMPI_MCA_osc" "heap ucx"
    expect_match '^/.*torusctl .* nice$' <(echo "$OMPI_MCA_orte_fork_agent")
}

env_warns_of_settings_that_keep_torus_out() {
    OMPI_MCA_pml=ob1 OMPI_MCA_opal_common_ucx_tls=^tcp,torus torusctl env >out 2>err
    expect_match 'OMPI_MCA_pml=ob1 keeps Open MPI from using torus' err
    expect_match 'tls=\^tcp,torus keeps' err
    OMPI_MCA_pml=^cm OMPI_MCA_opal_common_ucx_tls=^tcp torusctl env >out 2>err
    expect_no_match . err
    expect_match "tls='\^tcp'" out
}

env_quotes_for_the_shell() {
    local text=$'it\'s $(touch ran) `touch ran` "\\\n; touch ran'
    eval "$(UCX_ALLOC_PRIO=$text torusctl env)"
    expect_equal "$UCX_ALLOC_PRIO" "$text"
    test ! -e ran
}

env_leaves_other_programs_alone() {
    torusctl run -- cat /proc/self/maps >maps
    expect_no_match 'libuc[mpst]' maps
}

run_sets_ucx_tls_unless_set() {
    expect_equal "$(torusctl run -- printenv UCX_TLS)" torus
    expect_equal "$(UCX_TLS=torus,tcp torusctl run -- printenv UCX_TLS)" torus,tcp
}

# status_of COMMAND...
status_of() {
    "$@" >&2 && echo 0 || echo $?
}

# run_passes_on_the_status [OPTION...]
run_passes_on_the_status() {
    expect_equal "$(status_of torusctl run "$@" -- true)" 0
    expect_equal "$(status_of torusctl run "$@" sh -c 'exit 42')" 42
    expect_equal "$(status_of torusctl run "$@" -- sh -c 'kill -TERM $$')" 143
    expect_equal "$(status_of torusctl run "$@" -- ./missing)" 127
    expect_equal "$(status_of torusctl run "$@" -- /)" 126
}

run_passes_on_signals() {
    local pid status=0
    mkfifo ready
    torusctl run --emulate 2 -- bash -c \
        'trap "exit 7" TERM; echo >ready; while sleep 0.05; do :; done' 2>table &
    pid=$!
    read -r <ready
    kill -TERM "$pid"
    wait "$pid" || status=$?
    expect_equal "$status" 7
    expect_match 'Traffic by link' table
}

# refused REGEX OPTION...
refused() {
    expect_failure "$1" torusctl run "${@:2}" -- touch ran
    test ! -e ran
}

run_refuses_bad_options() {
    expect_failure 'which command' torusctl run --emulate 4
    refused '--loss needs --emulate' --loss 1%
    refused '--emulate 4x: ' --emulate 4x
    refused '--emulate 64x64x64: ' --emulate 64x64x64
    refused '--wrap no: ' --emulate 4x4 --wrap no
    refused '--rate 500: expected a rate' --emulate 4 --rate 500
    refused '--latency -1ms: expected' --emulate 4 --latency -1ms
    refused '--loss 2: expected' --emulate 4 --loss 2
    refused '--loss nan: expected' --emulate 4 --loss nan
    refused '--cut 4:\+x: ' --emulate 4 --cut 4:+x
    refused 'no such port' --emulate 4 --cut 0:+y
    refused 'has no cable' --emulate 4 --wrap no --cut 0:-x
    OMPI_COMM_WORLD_RANK=0 refused 'before mpirun' --emulate 4
}

ranks_start_as_they_would_without_torus() {
    printf '#!/bin/sh\necho "$1"\n' >in_this_folder
    chmod +x in_this_folder
    expect_equal "$(torusctl run -- mpirun -np 1 in_this_folder 'a  b')" 'a  b'
}

test_case "env twice changes nothing" 10 env_twice_changes_nothing
test_case "env keeps the user's settings" 10 env_keeps_the_users_settings
test_case "env warns of settings that keep torus out" 10 env_warns_of_settings_that_keep_torus_out
test_case "env quotes for the shell" 10 env_quotes_for_the_shell
test_case "env brings UCX into no other program" 10 env_leaves_other_programs_alone
test_case "run sets UCX_TLS unless it is set" 10 run_sets_ucx_tls_unless_set
test_case "run passes on the status" 10 run_passes_on_the_status
test_case "run --emulate passes on the status" 10 run_passes_on_the_status --emulate 2x2
test_case "run --emulate passes on signals" 10 run_passes_on_signals
test_case "run refuses bad options" 10 run_refuses_bad_options
test_case "mpirun still finds a program in the working folder" 30 ranks_start_as_they_would_without_torus
finish
