# shellcheck shell=bash disable=SC2154 # torus-lab sets lab, dir and torusctl
# Copyright (c) 2027, the ucx-torus authors.
# SPDX-License-Identifier: BSD-3-Clause
#
# Runs commands and MPI jobs on a lab's nodes.

readonly SSH_PATH=/usr/local/bin:/usr/bin:/bin

# enter NODE USER COMMAND...: never returns. USER is empty for root.
enter() {
    local drop=()
    if [[ -n $2 ]]; then
        local group
        group=$(id -g -- "$2")
        drop=(setpriv --reuid "$2" --regid "$group" --init-groups --)
    fi

    # "ip netns exec" gives the command its own mounts, with the node's /sys.
    # shellcheck disable=SC2016
    exec ip netns exec "$(namespace "$1")" unshare --uts sh -ec '
        hostname "$1"
        mount -n --bind "$2" /etc/hosts
        shift 2
        exec "$@"' torus-lab "$1" "$dir/hosts" "${drop[@]}" "${@:3}"
}

command_run() {
    local user=
    if [[ ${1:-} == --user ]] && (($# > 1)); then
        user=$2
        shift 2
    fi
    (($# >= 2)) || misuse "run needs a node and a command"
    find_node "$1"
    shift
    [[ $1 != -- ]] || shift
    enter "$node" "$user" "$@"
}

# Stands in for sshd, since an unprivileged mpirun cannot enter a namespace:
# starts what the agent asks for, as the same user and with no environment.
serve_logins() {
    local spool=$1 user=$2 host request home
    home=$(getent passwd "${user:-root}" | cut -d: -f6)
    while read -r host request; do
        # shellcheck disable=SC2016
        (
            find_node "$host"
            enter "$node" "$user" env -i PATH="$SSH_PATH" HOME="$home" \
                USER="${user:-root}" SHELL=/bin/sh \
                sh -c '{ sh "$1" 4>&-; echo $? >&4; } 4>"$1.status"' sh "$request"
        ) </dev/null &
    done <"$spool/requests"
}

make_agent() {
    local spool=$1 user=$2
    mkfifo "$spool/requests"
    cat >"$spool/agent" <<'END'
#!/bin/sh
host=$1
shift
request=$(mktemp "${0%/*}/login.XXXXXX") && mkfifo "$request.status" || exit
printf '%s\n' "$*" >"$request"
[ -p "${0%/*}/requests" ] && echo "$host $request" >"${0%/*}/requests" || exit 255
read -r status <"$request.status"
exit "${status:-255}"
END
    chmod +x "$spool/agent"
    chown -R -- "${user:-root}" "$spool"
}

# Opening its FIFO frees an agent whose login never started.
remove_spool() {
    local status
    rm -f "$1/requests"
    for status in "$1"/*.status; do
        [[ ! -p $status ]] || : <>"$status"
    done
    rm -rf "$1"
}

# place_ranks SPOOL RANKS NODE...: sets placement, as options of mpirun. The
# nodes share this machine's cores, which Open MPI cannot know.
place_ranks() {
    local spool=$1 ranks=$2 nodes=("${@:3}") rank host
    for ((rank = 0; rank < ranks; rank++)); do
        host=${nodes[rank * (ranks < ${#nodes[@]} ? ranks : ${#nodes[@]}) / ranks]}
        echo "$host" >>"$spool/hosts"
        echo "rank $rank=$host slot=$rank" >>"$spool/ranks"
    done

    placement=(-np "$ranks" --host "$(paste -sd, "$spool/hosts")")
    if ((ranks > $(nproc))); then
        placement+=(--bind-to none --mca mpi_yield_when_idle 1)
    elif [[ $(mpirun --version) == *") 4."* ]]; then
        placement+=(--use-hwthread-cpus --rankfile "$spool/ranks")
    else
        placement+=(--map-by "rankfile:file=$spool/ranks:hwtcpus" --bind-to hwthread)
    fi
}

command_mpirun() {
    local user='' ranks='' wanted=() nodes=() placement name launcher
    while (($# > 1)); do
        case $1 in
        --user) user=$2 ;;
        --nodes) IFS=, read -ra wanted <<<"$2" ;;
        -np | -n) ranks=$2 ;;
        *) break ;;
        esac
        shift 2
    done
    (($# > 0)) || misuse "mpirun needs a program"
    launcher=$(command -v mpirun) || die "there is no mpirun in PATH"

    ((${#wanted[@]} > 0)) || mapfile -t wanted < <(cut -d' ' -f1 "$dir/nodes")
    for name in "${wanted[@]}"; do
        find_node "$name"
        nodes+=("$node")
    done
    [[ ${ranks:=${#nodes[@]}} =~ ^[1-9][0-9]{0,3}$ ]] ||
        misuse "'$ranks' is no number of ranks"

    spool=$(mktemp -d)
    trap 'remove_spool "$spool"' EXIT
    place_ranks "$spool" "$ranks" "${nodes[@]}"
    make_agent "$spool" "$user"

    # The server ends when the last writer, this script or mpirun, has gone.
    serve_logins "$spool" "$user" &
    exec 3>"$spool/requests"

    # Called by its whole path, mpirun tells the other nodes its prefix.
    export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
    export OMPI_MCA_plm_rsh_agent=$spool/agent PRTE_MCA_plm_ssh_agent=$spool/agent
    [[ -z $user ]] || HOME=$(getent passwd "$user" | cut -d: -f6)
    (enter "${nodes[0]}" "$user" "$launcher" "${placement[@]}" "$@") <&0 &
    await_child $!
}

# Passes signals on, and returns the child's status.
await_child() {
    local child=$1 status
    trap 'kill "$child" 2>/dev/null' INT TERM
    while wait "$child" && status=0 || status=$?; kill -0 "$child" 2>/dev/null; do
        :
    done
    return "$status"
}
