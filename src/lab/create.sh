# shellcheck shell=bash disable=SC2154 # torus-lab sets lab, dir and torusctl
# Copyright (c) 2027, the ucx-torus authors.
# SPDX-License-Identifier: BSD-3-Clause
#
# Makes and removes a lab.

readonly PORTS=(xp xm yp ym zp zm)
readonly SWITCH=_switch # No host can have this name
readonly MANAGEMENT=172.30.0

# All namespaces share one ARP table, of 1024 entries by default.
readonly MAX_NODES=128

# parse_shape SHAPE WRAP: sets sides, wraps and count.
parse_shape() {
    local side
    [[ ${1,,} =~ ^[1-9][0-9]{0,4}(x[1-9][0-9]{0,4}){0,2}$ ]] ||
        misuse "'$1' is no shape, as 4, 4x3 and 2x2x2 are"
    IFS=x read -ra sides <<<"${1,,}"
    IFS=, read -ra wraps <<<"${2,,}"
    count=1
    for side in "${sides[@]}"; do
        ((side >= 2)) || die "every side must be at least 2"
        count=$((count * side))
        [[ -n $2 ]] || wraps+=(yes)
    done
    ((count <= MAX_NODES)) || die "a lab has at most $MAX_NODES nodes"
    [[ ${#wraps[@]} == "${#sides[@]}" && "${wraps[*]} " =~ ^((yes|no) )+$ ]] ||
        misuse "--wrap takes one yes or no for each dimension"
}

# parse_hosts LIST: sets hosts.
parse_hosts() {
    local i
    IFS=, read -ra hosts <<<"${1,,}"
    for ((i = 0; i < count; i++)); do
        [[ -n $1 ]] || hosts+=("n$i")
        [[ ${hosts[i]:-} =~ ^[a-z][a-z0-9.-]{0,62}$ ]] || break
    done
    [[ $i == "$count" && ${#hosts[@]} == "$count" &&
        -z $(printf '%s\n' "${hosts[@]}" | sort | uniq -d) ]] ||
        misuse "--hosts takes $count different host names"
}

# Writes the lists of nodes and of cable ends, and the fabric file.
write_plan() {
    local IFS=, ports=("${PORTS[@]:0:2*${#sides[@]}}") i dim stride at next
    printf '[fabric]\ndims  = %s\nwrap  = %s\nports = %s\n' \
        "$(tr , x <<<"${sides[*]}")" "${wraps[*]}" "${ports[*]}" >"$dir/fabric.ini"
    for i in "${!hosts[@]}"; do
        stride=1 at=()
        for dim in "${!sides[@]}"; do
            at+=($((i / stride % sides[dim])))
            next=$((i + ((at[dim] + 1) % sides[dim] - at[dim]) * stride))
            if [[ ${wraps[dim]} == yes ]] || ((next > i)); then
                echo "${hosts[i]} ${PORTS[2 * dim]} ${hosts[next]} ${PORTS[2 * dim + 1]}"
                echo "${hosts[next]} ${PORTS[2 * dim + 1]} ${hosts[i]} ${PORTS[2 * dim]}"
            fi
            stride=$((stride * sides[dim]))
        done >>"$dir/cables"
        echo "${hosts[i]} ${at[*]}" >>"$dir/nodes"
        printf '\n[node %s]\nat = %s\n' "${hosts[i]}" "${at[*]}" >>"$dir/fabric.ini"
    done
    echo "127.0.0.1 localhost" >"$dir/hosts"
}

# add_veth NODE PORT PEER PEER_PORT [OPTION]...
# Where its ends have the same index, a veth takes up to a second to act on a
# change of carrier; so every end has an index of its own.
add_veth() {
    in_network "$1" ip link add "$2" index $((++last_index)) "${@:5}" type veth \
        peer name "$4" index $((++last_index)) "${@:5}" netns "$(namespace "$3")"
}

add_management() {
    local i
    ip netns add "$(namespace $SWITCH)"
    in_network $SWITCH ip -batch - <<END
link add switch up type bridge
address add $MANAGEMENT.254/24 dev switch
END
    for i in "${!hosts[@]}"; do
        add_veth "${hosts[i]}" mgmt $SWITCH "port$i"
        in_network $SWITCH ip link set "port$i" master switch up
        in_network "${hosts[i]}" ip address add "$MANAGEMENT.$((i + 1))/24" dev mgmt
        echo "$MANAGEMENT.$((i + 1)) ${hosts[i]}" >>"$dir/hosts"
    done
    touch "$dir/management"
}

# add_cables MTU [SETTING=VALUE]...
add_cables() {
    local node port peer peer_port setting
    while read -r node port peer peer_port; do
        [[ $port == ?m ]] || add_veth "$node" "$port" "$peer" "$peer_port" mtu "$1"
        for setting in "${@:2}"; do
            "set_${setting%%=*}" "$node" "$port" "${setting#*=}"
        done
    done <"$dir/cables"
}

# Runs "torusctl up" on a node, unless the lab was made with --no-up.
join() {
    [[ ! -e $dir/joined ]] ||
        in_network "$1" "$torusctl" up "$dir/fabric.ini" --node "$1" >/dev/null
}

boot() {
    {
        echo "link set lo up"
        # Without IPv6's chatter, an idle cable counts no bytes.
        ports_of "$1" | sed 's/.*/link set & addrgenmode none\nlink set & up/'
        [[ ! -e $dir/management ]] || printf '%s\n' "link set mgmt up" \
            "route replace default via $MANAGEMENT.254"
    } | in_network "$1" ip -batch -
    join "$1"
}

start_watcher() {
    [[ ! -e $dir/watched ]] ||
        in_network "$1" setsid --fork "$torusctl" up "$dir/fabric.ini" \
            --node "$1" --watch </dev/null >>"$dir/$1.log" 2>&1
}

command_create() {
    local shape='' wrap='' names='' mtu=9000 settings=() management=false
    local marks=(joined) sides wraps count hosts host last_index=10
    while (($# > 0)); do
        [[ ! $1 =~ ^--(wrap|hosts|mtu|rate|loss)$ ]] || (($# > 1)) ||
            misuse "$1 needs a value"
        case $1 in
        --wrap) wrap=$2 && shift ;;
        --hosts) names=$2 && shift ;;
        --mtu) mtu=$2 && shift ;;
        --rate | --loss) settings+=("${1#--}=$2") && shift ;;
        --no-offloads) settings+=(offloads=off) ;;
        --management) management=true ;;
        --watch) marks=(joined watched) ;;
        --no-up) marks=() ;;
        -*) misuse "unexpected '$1'" ;;
        *) shape+=${shape:+ }$1 ;;
        esac
        shift
    done
    parse_shape "$shape" "$wrap"
    parse_hosts "$names"

    umask 022
    mkdir -p "$LABS"
    mkdir "$dir" 2>/dev/null || die "lab '$lab' exists; destroy it, or use --name"
    trap command_destroy EXIT
    write_plan
    ((${#marks[@]} == 0)) || touch "${marks[@]/#/$dir/}"
    printf 'netns add %s\n' "${hosts[@]/#/$(namespace '')}" | ip -batch -
    ! $management || add_management
    add_cables "$mtu" "${settings[@]}"
    for host in "${hosts[@]}"; do
        boot "$host"
    done
    for host in "${hosts[@]}"; do
        start_watcher "$host"
    done
    if [[ -e $dir/joined ]] && ! $management; then
        in_network "$host" "$torusctl" status --hosts >>"$dir/hosts"
    fi
    trap - EXIT
}

end_processes() {
    ip netns pids "$(namespace "$1")" | xargs -r kill -KILL 2>/dev/null || true
}

command_destroy() {
    local path
    for path in "/run/netns/$(namespace '')"*; do
        [[ -e $path ]] || continue
        node=${path#"/run/netns/$(namespace '')"}
        end_processes "$node"
        rm -f "/run/torus/net-$(stat -c %i "$path")"
        ip netns delete "${path##*/}"
    done
    rm -rf "$dir"
}
