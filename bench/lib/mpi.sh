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
# Unused BTLs would add to every start, and Open MPI 5's ofi a second to its end.
readonly OVER_TORUS=(--mca osc ucx --mca btl self)
readonly OVER_UCX=("${OVER_TORUS[@]}" --mca pml ucx --mca opal_common_ucx_tls any
    --mca opal_common_ucx_devices any)
readonly OVER_BTL=(--mca pml ob1 --mca osc '^sm,ucx')

readonly ON_NODE="torus ucx-sm ompi-sm" ON_CABLE="torus ucx-tcp ompi-tcp"
readonly UNPRIVILEGED=(setpriv --bounding-set -all --inh-caps -all --)

# Its default segments, of 8 KiB, cost it bandwidth.
readonly UCX_TCP=(-x UCX_TCP_TX_SEG_SIZE=64k -x UCX_TCP_RX_SEG_SIZE=64k)

# The cases that each floor of programs/bare.h can run, and those of osc/sm.
readonly -A FLOOR_CASES=(
    [floor-line]='^node/(latency|.*_create)/[08]$'
    [floor-ring]='^node/(latency|rate|bandwidth|two_way|(blocking_)?exchange|.*_create)/'
    [floor-kernel]='^node/(latency|bandwidth|two_way|(blocking_)?exchange)/[0-9]{5,}$'
    [floor-osc]='^node/.*_allocate/'
    [floor-udp]='^cable/((latency|(blocking_)?exchange|.*_(create|allocate))/|(bandwidth|two_way)/([3-9][0-9]{4}|[0-9]{6,})$)'
    [floor-frames]='^raw/.*/8$'
)

mpi_speed=$(mpi_program bench/programs/mpi_speed.c "$TORUS_SOURCE"/bench/programs/bare_*.c)
# shellcheck disable=SC2034 # For the benchmarks
mpi_traffic=$(mpi_program bench/programs/mpi_traffic.c)

# chosen GROUP [REGEX]: prints a line of each test's wanted cases. A run of one
# test is short enough for its contestants to meet the same machine.
chosen() {
    "$mpi_speed" --list "$1" "$filter" | grep -E "${2:-}" | awk -F/ '
        { printf "%s%s", (NR == 1) ? "" : ($2 == test) ? " " : "\n", $0; test = $2 }
        END { if (NR) print ""; else exit 1 }'
}

# cases_of CONTESTANT "CASE...": prints an expression for those that it can run.
cases_of() {
    tr ' ' '\n' <<<"$2" | grep -E "${FLOOR_CASES[$1]:-}" | sed 's/.*/^&$/' | paste -sd '|'
}

# speed_run CONTESTANT "CASE..." LAUNCHER...
speed_run() {
    local bare=()
    [[ $1 != floor-* || $1 == floor-osc ]] || bare=(--bare "${1#floor-}")
    "$3" "$1" "${@:4}" "$mpi_speed" "${bare[@]}" "${2%%/*}" "$(cases_of "$1" "$2")"
}

# speed_contest DEVICE "CONTESTANT..." "LINES OF CASES" LAUNCHER...
speed_contest() {
    local cases floor floors
    while read -r cases; do
        floors=''
        for floor in "${!FLOOR_CASES[@]}"; do
            [[ $brief == 1 || -z $(cases_of "$floor" "$cases") ]] || floors+=" $floor"
        done
        contest "$1" "$2$floors" speed_run "$cases" "${@:4}"
    done <<<"$3"
}

# on_node CONTESTANT RANKS PROGRAM...
on_node() {
    local mpirun=("${TIME_LIMIT[@]}" mpirun -np "$2")
    case $1 in
    torus) torusctl run -- "${mpirun[@]}" "${OVER_TORUS[@]}" "${@:3}" ;;
    ucx-sm) UCX_TLS=sm,self "${mpirun[@]}" "${OVER_UCX[@]}" "${@:3}" ;;
    floor-osc) "${mpirun[@]}" --mca pml ob1 --mca osc sm --mca btl self,vader "${@:3}" ;;
    ompi-sm | floor-*) "${mpirun[@]}" "${OVER_BTL[@]}" --mca btl self,vader "${@:3}" ;;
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
    torus) torusctl run -- "${TIME_LIMIT[@]}" torus-lab mpirun "${OVER_TORUS[@]}" "${@:2}" ;;
    ucx-tcp)
        "${tcp[@]}" "${OVER_UCX[@]}" -x UCX_TLS=tcp,self "${UCX_TCP[@]}" \
            sh -c 'UCX_NET_DEVICES=$(basename /sys/class/net/x?) exec "$@"' sh "${@:2}"
        ;;
    ompi-tcp | floor-*)
        "${tcp[@]}" "${OVER_BTL[@]}" --mca btl self,tcp \
            --mca btl_tcp_if_include "$TCP_NET.0/24" "${@:2}"
        ;;
    esac
}

# beside_cable CONTESTANT PROGRAM...: ranks 0 and 1 on one host, with a core each,
# and rank 2 on the other.
beside_cable() {
    local job=(mpirun --nodes 'n0,n0,n1') tcp=("${TIME_LIMIT[@]}" torus-lab --name "$tcp_lab")
    # shellcheck disable=SC2016 # The lab's hosts would pass for one with UCX's sm
    local rank=(sh -c 'export OMPI_MCA_mpi_yield_when_idle=0
        [ "$OMPI_COMM_WORLD_RANK" = 2 ] || exec taskset -c "$OMPI_COMM_WORLD_RANK" "$@"
        [ "$UCX_TLS" != sm,tcp,self ] || UCX_TLS=tcp,self
        exec "$@"' sh "${UNPRIVILEGED[@]}" "${@:2}")
    case $1 in
    torus) torusctl run -- "${TIME_LIMIT[@]}" torus-lab "${job[@]}" "${OVER_TORUS[@]}" \
        "${rank[@]}" ;;
    ucx-sm) "${tcp[@]}" "${job[@]}" "${OVER_UCX[@]}" -x UCX_TLS=sm,tcp,self \
        -x UCX_NET_DEVICES=mgmt "${rank[@]}" ;;
    ompi-sm) "${tcp[@]}" "${job[@]}" "${OVER_BTL[@]}" --mca btl self,vader,tcp \
        --mca btl_tcp_if_include "$TCP_NET.0/24" "${rank[@]}" ;;
    esac
}

# For on_cable: the lab of torus, and that of its peers.
use_cables() {
    use_lab tcp make_tcp_lab
    tcp_lab=$TORUS_LAB
    use_lab pair torus-lab create 2 --wrap no --management
}

# node_contest GROUP RANKS
node_contest() {
    local tests
    tests=$(chosen "$1") || return 0
    speed_contest local "$ON_NODE" "$tests" on_node "$2"
}

# cable_contest GROUP REGEX [WRAPPER...]
cable_contest() {
    local tests
    tests=$(chosen "$1" "$2") && labs_possible || return 0
    use_cables
    speed_contest fabric "$ON_CABLE" "$tests" on_cable "${@:3}"
}

# unprivileged_cable_contest REGEX: the ranks have no capability.
unprivileged_cable_contest() {
    cable_contest cable "$1" "${UNPRIVILEGED[@]}"
}
