# shellcheck shell=bash disable=SC2154 # torus-lab sets lab, dir and torusctl
# Copyright (c) 2027, the ucx-torus authors.
# SPDX-License-Identifier: BSD-3-Clause
#
# Slows, cuts and mends cables, and turns nodes off and on.

command_set() {
    find_cable "$@"
    shift 2
    while (($# > 0)); do
        [[ $# -gt 1 && $1 =~ ^--(mtu|rate|loss)$ ]] || misuse "unexpected '$1'"
        "set_${1#--}" "$node" "$port" "$2"
        [[ $1 == --mtu ]] || "set_${1#--}" "$peer" "$peer_port" "$2"
        shift 2
    done
}

command_cut() {
    if [[ ${1:-} == --silent ]]; then
        find_cable "${@:2}"
        filter "$node" "$port" cut drop
        filter "$peer" "$peer_port" cut drop
    else
        find_cable "$@"
        in_network "$node" ip link set "$port" down
    fi
}

mend_end() {
    filter "$1" "$2" cut
    [[ -z $(in_network "$1" ip link show "$2" up) ]] || return 0

    # The port's routes went when it was set down. Joining again would raise
    # the node's other ports too, so those that were cut are cut again.
    local port down=()
    for port in $(ports_of "$1"); do
        [[ $port == "$2" || -n $(in_network "$1" ip link show "$port" up) ]] ||
            down+=("$port")
    done
    in_network "$1" ip link set "$2" up
    [[ -e $dir/watched ]] || join "$1"
    for port in "${down[@]}"; do
        in_network "$1" ip link set "$port" down
    done
}

command_mend() {
    find_cable "$@"
    mend_end "$node" "$port"
    mend_end "$peer" "$peer_port"
}

command_off() {
    (($# > 0)) || misuse "name a node"
    local end
    find_node "${*: -1}"
    for end in $(ports_of "$node"); do
        command_cut "${@:1:$#-1}" "$node" "$end"
    done
    [[ ! -e $dir/management ]] || in_network "$node" ip link set mgmt down
    end_processes "$node"
}

command_on() {
    (($# == 1)) || misuse "name a node"
    local end
    find_node "$1"
    boot "$node"
    for end in $(ports_of "$node"); do
        command_mend "$node" "$end"
    done
    start_watcher "$node"
}
