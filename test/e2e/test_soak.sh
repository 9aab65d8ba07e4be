#!/bin/bash
# Checked all-to-all on a 3x2 lab whose cables keep failing, with flat memory
# and descriptors.

# shellcheck source=test/e2e/places.sh
source "$(dirname "$0")/places.sh"

readonly NODES=6 PORTS=(xp xm yp ym)

# break_cable NODE PORT: in one of four ways.
break_cable() {
    case $((RANDOM % 4)) in
    0) torus-lab cut "$@" ;;
    1) torus-lab cut --silent "$@" ;;
    2) torus-lab set "$@" --loss $((1 + RANDOM % 30))% ;;
    3) torus-lab set "$@" --mtu 1500 ;;
    esac
}

repair_cable() {
    torus-lab mend "$@"
    torus-lab set "$@" --loss 0 --mtu 9000
}

# For some seconds: one or two cables or, at times, all those of a node.
cause_outage() {
    local ends=() end node=n$((RANDOM % NODES))
    if ((RANDOM % 8 == 0)); then
        ends=("${PORTS[@]/#/$node }")
    else
        ends=("$node ${PORTS[RANDOM % 4]}" "n$((RANDOM % NODES)) ${PORTS[RANDOM % 4]}")
    fi

    # shellcheck disable=SC2086 # An end is two words
    {
        for end in "${ends[@]}"; do
            break_cable $end
        done
        sleep $((1 + RANDOM % 5))
        for end in "${ends[@]}"; do
            repair_cable $end
        done
    }
    faults=$((faults + ${#ends[@]}))
}

# soak SECONDS
soak() {
    local job faults=0
    make_lab 3x2 --rate 20mbit --management
    place=lab RANDOM=1
    mpi_passes "$NODES" mpi_soak "$1" &
    job=$!
    while kill -0 "$job" 2>/dev/null; do
        sleep 1
        cause_outage
    done
    wait "$job"
    expect_report fabric path_failures -gt 0
    expect_report fabric resent_bytes -gt 0
    echo "faults=$faults path_failures=$(report_sum "$UCX_TORUS_REPORT" fabric path_failures)" \
        "resent_bytes=$(report_sum "$UCX_TORUS_REPORT" fabric resent_bytes)"
}

long_case "a minute of failing cables" 300 soak 60
long_case "30 minutes of failing cables" 2100 soak 1800
finish
