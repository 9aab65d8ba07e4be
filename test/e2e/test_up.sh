#!/bin/bash
# torusctl up, down and status, and what the kernel then does with packets.

# shellcheck source=test/e2e/lab.sh
source "$(dirname "$0")/lab.sh"

# up NODE [FILE [OPTION]...]
up() {
    on "$1" torusctl up "${2:-$(torus-lab file)}" "${@:3}"
}

up_all() {
    local node
    for node in $(torus-lab nodes | cut -d' ' -f1); do
        up "$node"
    done
}

# All that up could have changed.
snapshot() {
    on "$1" sh -c 'ip -4 address; ip -4 route show table all; ip -4 rule
        ip -4 neigh show nud permanent; ip -brief link
        grep -r . /proc/sys/net/ipv4/conf /proc/sys/net/ipv4/ip_forward'
}

expect_unchanged() {
    snapshot "$1" | diff before - || fail "$1 has changed"
}

echoes_heard() {
    on "$1" nstat -asz IcmpInEchos | awk '/Echos/ { print $2 }'
}

# arrives FROM TO PING_OPTION...: one way, whether or not a reply comes back.
arrives() {
    local before
    before=$(echoes_heard "$2")
    answers "$1" "${@:3}" || true
    (($(echoes_heard "$2") > before))
}

# filter_sources MODE
filter_sources() {
    local node
    for node in $(torus-lab nodes | cut -d' ' -f1); do
        on "$node" sysctl -qw net.ipv4.conf.{all,xp,xm}.rp_filter="$1"
    done
}

planes_take_their_own_cables() {
    local ports=(xm xp ym yp) plane port
    make_lab 3x3
    for plane in 0 1 2 3; do
        port=${ports[plane]}
        answers n4 -s 8000 -I "$(address 4)" "$(address 0 "$plane")"
        # Plane 0 arrives from +x, so the neighbour there sends toward -x.
        torus-lab counters | awk -v port="$port" '
            $2 == port && $3 == "n0" && $4 > 8000 { seen = 1 }
            END { exit !seen }' || fail "plane $plane did not come by $port"
    done
    on n0 ping -c 1 n4 >reply
    expect_match 'ttl=254' reply # One node between, so a shortest path
}

repeat_changes_nothing() {
    make_lab 4
    snapshot n0 >before
    on n3 ping -q -c 200 -i 0.002 "$(address 1 1)" >pings &
    for _ in {1..10}; do
        up n0
    done
    wait $!
    expect_match ' 0% packet loss' pings
    expect_unchanged n0
}

down_restores() {
    make_lab 3 --no-up --management
    on n0 sh -ec 'ip address add 192.168.7.1/24 dev xp; ip link set xm down
        ip link set lo down; ip rule add from 192.168.7.0/24 table 7
        sysctl -qw net.ipv4.conf.all.rp_filter=1 net.ipv4.conf.xp.arp_announce=1'
    on n1 ip address add 192.168.7.2/24 dev xm
    snapshot n0 >before

    up_all
    up n0
    on n0 torusctl check
    answers n0 192.168.7.2

    on n0 torusctl down
    expect_unchanged n0
    expect_failure 'no torus is up' on n0 torusctl status
    on n0 torusctl down
}

# The second port's settings are read-only, so up fails half way.
up_fails_late() {
    # shellcheck disable=SC2016
    expect_failure 'Read-only' on n0 sh -c '
        mount --bind -o ro "$1" "$1" && torusctl up "$2"' \
        sh "/proc/sys/net/ipv4/conf/$1" "$2"
}

all_or_nothing() {
    make_lab 3 --no-up
    snapshot n0 >before
    up_fails_late xm "$(torus-lab file)"
    expect_unchanged n0
    expect_failure 'no torus is up' on n0 torusctl status

    # A member that fails to change fabric keeps the old one.
    on n0 ip link add spare type veth peer name spare2
    up_all
    snapshot n0 >before
    sed 's/xp,xm/xp,spare/' "$(torus-lab file)" >other.ini
    up_fails_late spare other.ini
    expect_unchanged n0
    on n0 torusctl check
}

another_file_replaces() {
    make_lab 2
    sed '1a network = 192.168.40.0/24' "$(torus-lab file)" >other.ini
    up n0 other.ini
    up n1 other.ini
    answers n0 192.168.40.2
    snapshot n0 >state
    expect_no_match '10\.208\.' state
}

collisions_are_refused() {
    local route
    make_lab 2 --no-up --management
    for route in '10.208.3.0/24 dev mgmt' '10.0.0.0/8 dev mgmt' \
        '10.208.0.0/21 dev mgmt table 9'; do
        on n0 ip -batch - <<<"route add $route"
        snapshot n0 >before
        expect_failure "collides with the route to ${route%% *} on mgmt" up n0
        expect_unchanged n0
        on n0 ip -batch - <<<"route del $route"
    done

    on n0 ip route add 0.0.0.0/1 dev mgmt # A VPN's default route
    on n0 ip route add 10.208.8.0/24 dev mgmt
    up n0
}

wrong_files_are_refused() {
    make_lab 2 --no-up
    snapshot n0 >before
    sed 's/xp,xm/xp,eth9/' "$(torus-lab file)" >wrong.ini
    expect_failure 'wrong.ini:4: interface eth9 \(-x\) does not exist' up n0 wrong.ini
    sed 's/^at = 1/at = 2/' "$(torus-lab file)" >wrong.ini
    expect_failure 'wrong.ini:10: .*outside the shape' up n0 wrong.ini
    expect_failure 'no \[node n7\]' up n0 '' --node n7
    expect_failure 'absent.ini: No such file' up n0 absent.ini
    up n0 '' --dry-run
    expect_unchanged n0
}

# dead_port RP_FILTER NODE PORT: either end of the cable from n1 to n2.
dead_port() {
    make_lab 4 --no-up --management
    filter_sources "$1"
    up_all
    on n1 torusctl check
    torus-lab cut "$2" "$3"

    # Plane 0 runs toward -x. Its way back is the dead port, for both nodes.
    arrives n1 n2 -I "$(address 1 0)" "$(address 2 0)"
    arrives n2 n1 -I "$(address 2 1)" "$(address 1 1)"
    answers n1 -I "$(address 1 1)" "$(address 2 0)"

    never arrives n1 n2 "$(address 2 1)"
    on n1 ip route get "$(address 2 1)" >output 2>&1 || true
    expect_no_match mgmt output

    torus-lab mend "$2" "$3"
    up "$2"
    on n1 torusctl check
}

port_unreachable_returns() {
    make_lab 3x3
    expect_failure 'Connection refused' on n0 timeout 5 bash -c \
        "exec 3<>/dev/udp/$(address 4 3)/1; echo >&3; read -r <&3"
}

# not_a_router IP_FORWARD: n2 stays out of the torus, as an office machine.
not_a_router() {
    make_lab 3 --no-up --management
    on n0 sysctl -qw net.ipv4.ip_forward="$1"
    up n0
    up n1
    answers n1 "$(address 0)"

    on n2 ip route add 10.208.0.0/21 via 172.30.0.1
    never arrives n2 n1 "$(address 1)"

    on n1 ip route add 172.30.0.3 via "$(address 0)" dev xm onlink
    never arrives n1 n2 -I "$(address 1)" 172.30.0.3

    # What it routed before, and only that, it still routes.
    if (($1)); then
        arrives n1 n2 -I 172.30.0.2 172.30.0.3
    else
        never arrives n1 n2 -I 172.30.0.2 172.30.0.3
    fi
}

status_needs_no_root() {
    need_public_build
    make_lab 2 --wrap no --hosts alpha,beta --no-up
    (umask 077 && up beta)
    torus-lab run --user nobody beta torusctl status >output
    expect_match '^beta \(1\) of the 2 torus \(line\)' output
    expect_match '^-x +xm +up +9000 .* alpha \(0\)$' output
    expect_equal "$(torus-lab run --user nobody beta torusctl status --hosts)" \
        $'10.208.0.1\talpha\n10.208.0.2\tbeta'
    expect_failure 'needs root' torus-lab run --user nobody beta torusctl down
}

record_of() {
    echo "/run/torus/net-$(on "$1" stat -Lc %i /proc/self/ns/net)"
}

stale_record_is_ignored() {
    make_lab 2 --no-up
    up n0
    cp "$(record_of n0)" "$(record_of n1)" # As if n1 had got n0's inode
    expect_failure 'no torus is up' on n1 torusctl status
    up n1
    on n1 torusctl check

    on n1 ip address flush dev lo
    expect_failure 'no torus is up' on n1 torusctl status
}

# largest_torus [MILLISECONDS]: the most that up may take.
largest_torus() {
    local start took
    make_lab 2x2x2 --no-up
    awk 'BEGIN {
        print "[fabric]\ndims = 32x32x32\nports = xp,xm,yp,ym,zp,zm"
        for (n = 0; n < 32768; n++)
            printf "[node n%d]\nat = %d,%d,%d\n", n, n % 32, n / 32 % 32, n / 1024
    }' >large.ini
    snapshot n0 >before
    start=${EPOCHREALTIME/./}
    up n0 large.ini
    took=$(((${EPOCHREALTIME/./} - start) / 1000))
    echo "up took $took ms"
    ((took <= ${1:-took})) || fail "that is over $1 ms"
    on n0 torusctl status --hosts >hosts
    expect_match $'^10.208.128.0\tn32767$' hosts
    on n0 ip route get 10.213.128.0 >output # The same node in plane 4
    expect_match 'dev xm' output
    on n0 torusctl down
    expect_unchanged n0
}

# The kernel lists a path whose MTU it has learnt among the routes.
learnt_mtu_is_no_collision() {
    make_lab 3 --wrap no
    torus-lab set n1 xp --mtu 1500
    eventually on n0 sh -c 'ping -c 1 -W 0.3 -M do -s 8000 n2; ip route show cache | grep mtu'
    up n0
}

# watch_steers CUT_OPTION...: n0 cannot see this cut itself.
watch_steers() {
    make_lab 6 --watch
    eventually answers n0 n2
    torus-lab cut "$@" n1 xp
    eventually answers n0 n2
    eventually answers n1 n2
    on n0 ip route get "$(address 2)" >output
    expect_match 'dev xm' output
    up n0
    eventually answers n0 n2

    torus-lab mend n1 xp
    eventually sh -c "torus-lab run n0 ip route get $(address 2) | grep 'dev xp'"
    eventually on n1 torusctl check
}

watch_steers_round_a_node() {
    make_lab 3x3 --wrap no,no --watch
    torus-lab off --silent n4
    eventually answers n3 n5
    eventually answers n1 n7
    torus-lab on n4
    eventually on n4 torusctl check
}

watch_ends_cleanly() {
    local watcher
    make_lab 3
    on n0 ip route >before
    torus-lab run n0 torusctl up "$(torus-lab file)" --watch >log &
    watcher=$!
    torus-lab cut --silent n0 xp
    eventually grep '+x xp: the cable to n1 (1) is dead' log
    expect_failure 'another .* is running' up n0 '' --watch
    eventually sh -c '! torus-lab run n0 ip route | cmp -s before'
    kill "$watcher"
    wait "$watcher"
    on n0 ip route | diff before -

    up n0 '' --watch >log &
    eventually grep 'is dead' log
    on n0 torusctl down
    wait $!
    expect_equal "$(on n0 ip route show table all proto 84)" ""
}

watch_restores_a_replugged_port() {
    make_lab 2 --wrap no --watch
    on n0 ip link delete xp
    on n0 ip link add xp type veth peer name xm netns "torus.$TORUS_LAB.n1"
    eventually on n0 torusctl check
    on n0 ip address flush dev xp
    eventually on n0 torusctl check
}

test_case "planes take their own cables" 30 planes_take_their_own_cables
test_case "up again changes nothing and loses nothing" 30 repeat_changes_nothing
test_case "down restores the node" 30 down_restores
test_case "up is all or nothing" 30 all_or_nothing
test_case "another file replaces the fabric" 30 another_file_replaces
test_case "collisions are refused" 30 collisions_are_refused
test_case "a learnt MTU is no collision" 30 learnt_mtu_is_no_collision
test_case "wrong files are refused" 30 wrong_files_are_refused
for mode in 0 1 2; do
    test_case "port down, rp_filter $mode" 30 dead_port "$mode" n1 xp
    test_case "carrier lost, rp_filter $mode" 30 dead_port "$mode" n2 xm
done
test_case "port-unreachable returns" 30 port_unreachable_returns
test_case "not a router" 30 not_a_router 0
test_case "not a router, with ip_forward on" 30 not_a_router 1
test_case "status needs no root" 30 status_needs_no_root
test_case "a stale record is ignored" 30 stale_record_is_ignored
test_case "32x32x32" 60 largest_torus
long_case "32x32x32 within 5 s" 60 largest_torus 5000
test_case "watch steers round a port that is down" 60 watch_steers
test_case "watch steers round a silent cable" 60 watch_steers --silent
test_case "watch steers round a node" 60 watch_steers_round_a_node
test_case "watch ends cleanly" 60 watch_ends_cleanly
test_case "watch restores a replugged port" 60 watch_restores_a_replugged_port
finish
