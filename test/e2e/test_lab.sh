#!/bin/bash
# torus-lab does what the other tests trust it to do.

# shellcheck source=test/e2e/lab.sh
source "$(dirname "$0")/lab.sh"

leaves_nothing() {
    local pid record
    make_lab 2x2 --management --watch
    on n0 sh -c 'setsid sleep 60 >/dev/null 2>&1 & echo $! >pid'
    pid=$(<pid) record=/run/torus/net-$(on n0 stat -Lc %i /proc/self/ns/net)
    test -f "$record"
    torus-lab destroy

    never test -e "$record"
    eventually never_running "$pid"
    { ip netns && torus-lab list; } >left
    expect_no_match "$TORUS_LAB\\b" left
}

never_running() {
    ! grep -qs '^State:.[^Z]' "/proc/$1/status"
}

labs_are_apart() {
    make_lab 2 --hosts alpha,beta
    at_exit torus-lab --name "$TORUS_LAB-b" destroy
    torus-lab --name "$TORUS_LAB-b" create 2 --hosts alpha,beta
    expect_failure 'exists' torus-lab create 3
    torus-lab --name "$TORUS_LAB-b" off beta
    answers alpha beta
    torus-lab --name "$TORUS_LAB-b" destroy
    expect_equal "$(on 1 hostname)" beta
}

wrong_input_makes_nothing() {
    make_lab 2
    expect_failure "no cable on 'yp'" torus-lab cut n0 yp
    expect_failure "no node 'n2'" on n2 true
    torus-lab destroy
    expect_failure 'no shape' torus-lab create 4y4
    expect_failure 'at most 128' torus-lab create 32x32x32
    expect_failure 'each dimension' torus-lab create 4x4 --wrap no
    expect_failure '2 different host names' torus-lab create 2 --hosts a,a
    expect_failure 'no rate' torus-lab create 2 --rate fast
    expect_failure 'no percentage' torus-lab create 2 --loss 200
    expect_failure 'no lab' torus-lab nodes
}

# 100 echoes of 8 KB are 400 ms at 16 Mbit/s; a slower machine takes longer.
rate_limits() {
    local start
    make_lab 2 --wrap no --rate 16mbit
    start=${EPOCHREALTIME/[.,]/}
    on n0 ping -q -f -c 100 -s 8000 n1
    ((${EPOCHREALTIME/[.,]/} - start > 300000)) || fail "faster than the cable"
    (($(bytes_sent n0 xp) > 800000)) || fail "the counter missed the echoes"
}

loss_drops() {
    make_lab 2 --wrap no
    answers n0 n1
    torus-lab set n0 xp --loss 30
    on n0 ping -q -c 200 -i 0.002 -W 0.1 n1 >pings
    expect_match ' [2-7][0-9](\.[0-9]+)?% packet loss' pings # 51%, both ways
    torus-lab set n0 xp --loss 0
    answers n0 n1
}

offloads_go_off() {
    need_command ethtool
    make_lab 2 --no-offloads --mtu 1500
    on n1 ethtool -k xm >features
    expect_match '^tx-udp-segmentation: off' features
    expect_match '^tx-checksumming: off' features
    expect_equal "$(on n1 cat /sys/class/net/xm/mtu)" 1500
}

# cut_and_mend CARRIER CUT_OPTION...
cut_and_mend() {
    make_lab 3 --wrap no
    torus-lab cut "${@:2}" n1 xp
    torus-lab cut "${@:2}" n1 xm
    expect_equal "$(on n2 cat /sys/class/net/xm/carrier)" "$1"
    never answers n2 n1
    torus-lab mend n2 xm
    eventually answers n2 n1
    never answers n0 n1

    torus-lab mend n1 xm
    torus-lab off "${@:2}" n1
    never answers n0 n2
    torus-lab on n1
    eventually answers n0 n2
}

ranks_start_as_by_ssh() {
    need_command mpirun
    make_lab 3
    # shellcheck disable=SC2016
    INHERITED=yes torus-lab mpirun --user nobody --nodes n2,n0 -np 4 sh -c '
        echo $OMPI_COMM_WORLD_RANK $(hostname) $OMPI_COMM_WORLD_LOCAL_SIZE \
            $(id -un) ${INHERITED:-no}' | sort >ranks
    diff ranks - <<'END'
0 n2 2 nobody yes
1 n2 2 nobody yes
2 n0 2 nobody no
3 n0 2 nobody no
END
    expect_failure '' torus-lab mpirun false
}

ranks_get_their_own_cores() {
    need_command mpirun
    (($(nproc) > 1)) || skip "needs two cores"
    make_lab 2
    torus-lab mpirun grep Cpus_allowed_list /proc/self/status >cores
    expect_equal "$(sort -u cores | grep -Ec ':\s+[0-9]+$')" 2
    torus-lab mpirun -np $(($(nproc) + 1)) printenv OMPI_MCA_mpi_yield_when_idle >yields
    expect_equal "$(sort -u yields)" 1
}

test_case "destroy leaves nothing" 30 leaves_nothing
test_case "labs are apart" 30 labs_are_apart
test_case "wrong input makes nothing" 30 wrong_input_makes_nothing
test_case "rate" 30 rate_limits
test_case "loss" 30 loss_drops
test_case "offloads" 30 offloads_go_off
test_case "cut and mend" 60 cut_and_mend 0
test_case "cut and mend, silently" 60 cut_and_mend 1 --silent
test_case "ranks start as by ssh" 60 ranks_start_as_by_ssh
test_case "ranks get their own cores" 60 ranks_get_their_own_cores
finish
