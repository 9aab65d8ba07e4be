#!/bin/bash
# Dead, stopped and cut off are different, and each has its time limit. The
# ranks have no error handler, as in a plain MPI job.

# shellcheck source=test/e2e/places.sh
source "$(dirname "$0")/places.sh"

readonly PORT=13337 MIB=$((1 << 20))

milliseconds() {
    echo $((${EPOCHREALTIME/./} / 1000))
}

# start_pair NODE OPTION...: ucx_perftest from n0 of a ring to a node, with no
# launcher to end it. Sets pids[sender] and pids[receiver].
start_pair() {
    local run=(torusctl run -- torus-lab run)
    declare -gA pids
    make_lab 4 --management
    "${run[@]}" "$1" ucx_perftest -p "$PORT" "${@:2}" >receiver 2>&1 &
    pids[receiver]=$!
    await_listener "$PORT" on "$1"
    "${run[@]}" n0 stdbuf -oL ucx_perftest "$1" -p "$PORT" -n 1000000000 "${@:2}" >sender 2>&1 &
    pids[sender]=$!
    eventually grep -Eqs '^\[thread 0\] +[0-9]' sender
}

# killed NODE VICTIM WITNESS [SECONDS-STOPPED-FIRST]
killed() {
    local victim start took
    start_pair "$1" -t tag_bw -s 4000 -E sleep
    victim=${pids[$2]}
    if (($# > 3)); then
        kill -STOP "$victim"
        sleep "$4"
        kill -0 "${pids[$3]}"
    fi

    start=$(milliseconds)
    kill -KILL "$victim"
    never wait "${pids[$3]}"
    took=$(($(milliseconds) - start))
    echo "the $3 ended after $took ms"
    expect_match 'torus: from .* to .*: the peer process is gone' "$3"
    ((took < 1000)) || fail "that is over a second"
}

# start_job SECONDS: MPI from n0 to n2 of a ring.
start_job() {
    make_lab 4 --management --rate 100mbit
    place=lab
    launch torus-lab mpirun --nodes n0,n2 "$(test_program mpi_stream)" --seconds "$1" &
    job=$!
    eventually has_sent n0 "$MIB"
}

# stopped SECONDS: longer than the timeout.
stopped() {
    local rank
    start_job 3
    rank=$(pid_on n2 mpi_stream)
    kill -STOP "$rank"
    sleep "$1"
    kill -CONT "$rank"
    wait "$job"
    (($(sed -n 's/.*longest_stall_ms=//p' output) >= $1 * 990)) || fail "it never stopped"
    expect_no_warning
    expect_carried "$MIB"
}

# cut_off SECONDS LATENESS CUT_OPTION...: the job ends after the timeout.
cut_off() {
    local start took
    start_job 1000
    torus-lab cut "${@:3}" n2 xp
    start=$(milliseconds)
    torus-lab cut "${@:3}" n2 xm
    never wait "$job"
    took=$(($(milliseconds) - start))
    echo "the job ended after $took ms"
    ((took >= ($1 - 1) * 1000 && took < ($1 + $2) * 1000)) || fail "the timeout is $1 s"

    # Whichever rank gives up first ends the job, but both may have spoken.
    grep -E 'UCX +(WARN|ERROR)' output | sed 's/.* torus: //' | sort >errors
    expect_equal "$(uniq -d errors)" ""
    expect_match . errors
    never grep -Ev "^from node (n0 \(0\) to node n2 \(2\)|n2 \(2\) to node n0 \(0\)): \
the peer's node does not answer on any path" errors
}

# with_timeout TIME COMMAND...
with_timeout() {
    UCX_TORUS_TIMEOUT=$1 "${@:2}"
}

test_case "stopped for longer than a timeout of 2 s" 120 with_timeout 2s stopped 4
test_case "cut off for a timeout of 2 s" 120 with_timeout 2s cut_off 2 30 --silent
long_case "stopped for 75 s" 200 stopped 75
long_case "cut off in silence for the default 60 s" 200 cut_off 60 5 --silent
long_case "cut off by ports that are down for the default 60 s" 200 cut_off 60 5

for route in "n0 on one node" "n1 next door" "n2 two hops away"; do
    node=${route%% *} where=${route#* }
    long_case "a receiver $where is killed" 60 killed "$node" receiver sender
    long_case "a sender $where is killed" 60 killed "$node" sender receiver
    long_case "a stopped receiver $where is killed" 60 killed "$node" receiver sender 5
    long_case "a stopped sender $where is killed" 60 killed "$node" sender receiver 5
done
finish
