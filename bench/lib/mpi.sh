# shellcheck shell=bash
# The contests of programs/mpi_speed.c, on one node and on one cable.

# shellcheck source=bench/lib/driver.sh
source "$(dirname "${BASH_SOURCE[0]}")/driver.sh"
# shellcheck source=bench/lib/lab.sh
source "$(dirname "${BASH_SOURCE[0]}")/lab.sh"

readonly TCP_NET=192.168.77

# On a veth, Reno carries three times what BBR does.
readonly TCP_CONGESTION=${BENCH_TCP_CONGESTION:-reno}

# osc/sm bypasses every transport, so it is nobody's peer.
readonly OVER_UCX=(--mca pml ucx --mca osc ucx --mca opal_common_ucx_tls any
    --mca opal_common_ucx_devices any)
readonly OVER_BTL=(--mca pml ob1 --mca osc '^sm,ucx')

mpi_speed=$(mpi_program bench/programs/mpi_speed.c)
# shellcheck disable=SC2034 # For the benchmarks
mpi_traffic=$(mpi_program bench/programs/mpi_traffic.c)

# chosen GROUP [REGEX]: prints an expression for each test's wanted cases. A run
# of one test is short enough for its contestants to meet the same machine.
chosen() {
    "$mpi_speed" --list "$1" "$filter" | grep -E "${2:-}" | awk -F/ '
        { printf "%s^%s$", (NR == 1) ? "" : ($2 == test) ? "|" : "\n", $0; test = $2 }
        END { if (NR) print ""; else exit 1 }'
}

# on_node CONTESTANT RANKS PROGRAM...
on_node() {
    local mpirun=("${TIME_LIMIT[@]}" mpirun -np "$2")
    case $1 in
    torus) torusctl run -- "${mpirun[@]}" --mca osc ucx "${@:3}" ;;
    ucx-sm) UCX_TLS=sm,self "${mpirun[@]}" "${OVER_UCX[@]}" "${@:3}" ;;
    ompi-sm) "${mpirun[@]}" "${OVER_BTL[@]}" --mca btl self,vader "${@:3}" ;;
    esac
}

# The peers get a cable like ours, with a subnet of its own.
make_tcp_lab() {
    local node
    torus-lab create 2 --wrap no --management --no-up
    torus-lab run n0 ip address add "$TCP_NET.1/24" dev xp
    torus-lab run n1 ip address add "$TCP_NET.2/24" dev xm
    for node in n0 n1; do
        torus-lab run "$node" sysctl -qw "net.ipv4.tcp_congestion_control=$TCP_CONGESTION"
    done
}

# on_cable CONTESTANT PROGRAM...
on_cable() {
    local tcp=("${TIME_LIMIT[@]}" torus-lab --name "$tcp_lab" mpirun)
    # shellcheck disable=SC2016 # Each rank finds its own port
    case $1 in
    torus) torusctl run -- "${TIME_LIMIT[@]}" torus-lab mpirun --mca osc ucx "${@:2}" ;;
    ucx-tcp)
        # Its default segments, of 8 KiB, cost it bandwidth.
        "${tcp[@]}" "${OVER_UCX[@]}" -x UCX_TLS=tcp,self \
            -x UCX_TCP_TX_SEG_SIZE=64k -x UCX_TCP_RX_SEG_SIZE=64k \
            sh -c 'UCX_NET_DEVICES=$(basename /sys/class/net/x?) exec "$@"' sh "${@:2}"
        ;;
    ompi-tcp)
        "${tcp[@]}" "${OVER_BTL[@]}" --mca btl self,tcp \
            --mca btl_tcp_if_include "$TCP_NET.0/24" "${@:2}"
        ;;
    esac
}

# node_contest GROUP RANKS
node_contest() {
    local tests cases
    tests=$(chosen "$1") || return 0
    while read -r cases; do
        contest local "torus ucx-sm ompi-sm" on_node "$2" "$mpi_speed" "$1" "$cases"
    done <<<"$tests"
}

# cable_contest GROUP REGEX [WRAPPER...]
cable_contest() {
    local tests cases
    tests=$(chosen "$1" "$2") && labs_possible || return 0
    use_lab tcp make_tcp_lab
    tcp_lab=$TORUS_LAB
    use_lab pair torus-lab create 2 --wrap no --management
    while read -r cases; do
        contest fabric "torus ucx-tcp ompi-tcp" on_cable "${@:3}" "$mpi_speed" "$1" "$cases"
    done <<<"$tests"
}

# unprivileged_cable_contest REGEX: the ranks have no capability.
unprivileged_cable_contest() {
    cable_contest cable "$1" setpriv --bounding-set -all --inh-caps -all --
}
