# shellcheck shell=bash disable=SC2034,SC2154 # It shares variables with torus-lab
# Copyright (c) 2027, the ucx-torus authors.
# SPDX-License-Identifier: BSD-3-Clause
#
# Finds a lab's nodes and cables, and changes the ends of cables.

# tbf cuts up what exceeds its burst, so that holds two 64 KB super-packets.
# The queue behind it is about a NIC's ring.
readonly SHAPER=(burst 128kb latency 10ms)

namespace() {
    echo "torus.$lab.$1"
}

# in_network NODE COMMAND...
in_network() {
    nsenter "--net=/run/netns/torus.$lab.$1" "${@:2}"
}

# Sets node, from a name or a coordinate.
find_node() {
    local at
    while read -r node at; do
        [[ ${1,,} != "$node" && $1 != "$at" ]] || return 0
    done <"$dir/nodes"
    die "lab '$lab' has no node '$1'"
}

# find_cable NODE PORT: sets node, port, peer and peer_port.
find_cable() {
    (($# >= 2)) || misuse "name a node and a port"
    local from
    find_node "$1"
    while read -r from port peer peer_port; do
        [[ "$from $port" != "$node $2" ]] || return 0
    done <"$dir/cables"
    die "$node has no cable on '$2'"
}

ports_of() {
    awk -v node="$1" '$1 == node { print $2 }' "$dir/cables"
}

# filter NODE PORT CHAIN [RULE]: replaces one of a port's filters on arrival.
filter() {
    in_network "$1" nft -f - <<END
add table netdev lab
add chain netdev lab $3_$2 { type filter hook ingress device $2 priority 0; }
flush chain netdev lab $3_$2
${4:+add rule netdev lab $3_$2 $4}
END
}

# These take NODE PORT VALUE, and change one end of a cable.

set_mtu() {
    in_network "$1" ip link set "$2" mtu "$3"
}

set_rate() {
    if [[ $3 == none ]]; then
        in_network "$1" tc qdisc replace dev "$2" root noqueue
    else
        [[ $3 =~ ^[0-9.]+[kKmMgG]?bit$ ]] || die "'$3' is no rate, as 500mbit is"
        in_network "$1" tc qdisc replace dev "$2" root tbf rate "$3" "${SHAPER[@]}"
    fi
}

set_loss() {
    [[ $3 =~ ^(100|[0-9]{1,2})(\.([0-9]{1,4}))?%?$ ]] || die "'$3' is no percentage"
    local fraction=${BASH_REMATCH[3]}0000 per_million rule=
    per_million=$((10#${BASH_REMATCH[1]}${fraction:0:4}))
    if ((per_million >= 1000000)); then
        rule=drop
    elif ((per_million > 0)); then
        rule="numgen random mod 1000000 < $per_million drop"
    fi
    filter "$1" "$2" loss "$rule"
}

set_offloads() {
    in_network "$1" ethtool -K "$2" rx "$3" tx "$3" sg "$3" tso "$3" gso "$3" \
        gro "$3" tx-udp-segmentation "$3" >/dev/null
}
