#!/bin/bash
# From bare cables to a running job, with every host driven from one seat.

# shellcheck source=test/e2e/lab.sh
source "$(dirname "$0")/lab.sh"

# Renames a node's ports to eth0, eth1 and so on, in random order, and leaves
# them down as on a host that has just booted.
shuffle_ports() {
    ip -n "torus.$TORUS_LAB.$1" -brief link | grep -Eo '^[xyz][pm]' | shuf |
        awk '{ print "link set", $1, "down name eth" NR - 1 }' |
        ip -n "torus.$TORUS_LAB.$1" -batch -
}

# shuffled SHAPE [OPTION]...
shuffled() {
    local host halo
    halo=$(mpi_program examples/halo.c)
    make_lab "$@" --no-up --management
    mapfile -t hosts < <(lab_hosts | shuf)
    for host in "${hosts[@]}"; do
        shuffle_ports "$host"
    done

    torusctl discover "${hosts[@]}"
    cat fabric.ini
    expect_match "^dims = $1\$" fabric.ini
    expect_match "^wrap = ${3:-yes(,yes)*}\$" fabric.ini
    expect_equal "$(on n0 ip -brief link show eth0 up)" ""

    torusctl up fabric.ini "${hosts[@]}"
    torusctl check "${hosts[@]}"
    torusctl run -- torus-lab mpirun "$halo" >output
    expect_match ' 0 wrong' output
    expect_report fabric tx_bytes -gt $((${#hosts[@]} * 1000000))
}

# swap NODE PORT NODE PORT: exchanges the plugs in two ports.
swap() {
    ip -n "torus.$TORUS_LAB.$1" link set "$2" down name moving netns "torus.$TORUS_LAB.$3"
    ip -n "torus.$TORUS_LAB.$3" link set "$4" down name "$2" netns "torus.$TORUS_LAB.$1"
    ip -n "torus.$TORUS_LAB.$3" link set moving name "$4"
}

# Follows the advice, which must then be enough.
swapped() {
    local advice
    make_lab "$1" --no-up
    swap n0 xp "$2" yp
    echo untouched >fabric.ini
    never torusctl discover "$(lab_hosts | shuf)" >output
    expect_equal "$(cat fabric.ini)" untouched
    expect_equal "$(grep -c '^FAULT  move the cable' output)" 2

    read -ra advice < <(sed -n 's/.*: out of \(.*\), into \(.*\)/\1 \2/p' output)
    expect_match "out of ${advice[2]} ${advice[3]}, into ${advice[0]} ${advice[1]}\$" output
    swap "${advice[@]}"
    torusctl discover --dims "$1" "$(lab_hosts)"
}

missing() {
    make_lab 3x3 --no-up
    on n4 ip link delete xp
    expect_failure 'missing or dead between (n4 and n5|n5 and n4)' \
        torusctl discover "$(lab_hosts | shuf)"
}

ring_or_line() {
    make_lab 4 --no-up
    torus-lab cut --silent n1 xp
    torusctl discover n3 n1 n0 n2 >output
    expect_match 'dims = 4, wrap = no' output
    expect_match 'should be a ring, .* between (n1 and n2|n2 and n1)' output
    expect_failure 'missing or dead between (n1 xp and n2 xm|n2 xm and n1 xp)' \
        torusctl discover --dims 4 n3 n1 n0 n2
}

stray() {
    make_lab 3 --no-up
    ip -n "torus.$TORUS_LAB.n0" link add extra type veth peer extra netns "torus.$TORUS_LAB.n1"
    expect_failure 'remove the cable between n0 (extra|xp) and n1' torusctl discover n0,n1,n2
    torusctl discover --ports 'x?' --json n0,n1,n2 >report
    expect_equal "$(jq -c '[.dims, (.cables | length), .faults]' report)" '["3",3,0]'
}

# ssh hands its arguments to a shell, and a login may print a greeting.
launcher_with_a_shell() {
    make_lab 2 --no-up
    cat >login <<'END'
host=${1#*@}
shift
echo "Welcome"
exec torus-lab run "$host" sh -c "$*"
END
    torusctl discover --launcher 'sh login' --ports "x?,it's;" root@n1 n0
    torusctl up --launcher 'sh login' fabric.ini root@n1 n0 >output
    expect_match '^n1 is up' output
    expect_failure "n7: .*has no node 'n7'" torusctl check n0 n7
    expect_failure 'n0 and root@n0 are the same host' \
        torusctl discover --launcher 'sh login' n0 root@n0
    expect_failure 'is not a host name' torusctl discover n0 'n1;true'
    expect_failure 'listed twice' torusctl discover n0 N0
}

faults_told_once() {
    make_lab 3x3
    torus-lab cut --silent n4 xp
    never torusctl check "$(lab_hosts)" >output
    expect_match '^FAULT  n4 \(1,1\): \+x xp: expected n5' output
    expect_equal "$(grep -c FAULT output)" 2
}

# slow_cable SHAPE
slow_cable() {
    make_lab "$1" --rate 200mbit
    torus-lab set n1 xp --rate 40mbit
    never torusctl check --speed "$(lab_hosts)" >output
    cat output
    expect_match '^FAULT  cable n1 \(1[,0]*\) \+x to n2 .* is slow' output
    expect_equal "$(grep -c FAULT output)" 1
    expect_match '^ok +forwarding through n0' output
}

slow_node() {
    make_lab 4 --rate 200mbit
    on n1 nft 'add table ip slow
        add chain ip slow forward { type filter hook forward priority 0; }
        add rule ip slow forward limit rate over 1 mbytes/second drop'
    never torusctl check --speed "$(lab_hosts)" >output
    expect_match '^FAULT  forwarding through n1 \(1\) is slow' output
    expect_equal "$(grep -c FAULT output)" 1
}

test_case "shuffled pair, one cable" 60 shuffled 2 --wrap no
long_case "shuffled pair, two cables" 60 shuffled 2
long_case "shuffled line of 3" 60 shuffled 3 --wrap no
test_case "shuffled ring of 4" 60 shuffled 4
long_case "shuffled 4x4" 120 shuffled 4x4
test_case "shuffled 2x2x2" 120 shuffled 2x2x2
long_case "shuffled cube" 120 shuffled 2x2x2 --wrap no,no,no
long_case "shuffled 3x3x3" 180 shuffled 3x3x3
test_case "two swapped cables, 3x3" 60 swapped 3x3 n4
long_case "two swapped cables, 4x4" 60 swapped 4x4 n10
test_case "a missing cable" 60 missing
test_case "a ring that lacks a cable" 60 ring_or_line
long_case "a stray cable" 60 stray
test_case "a launcher with a shell, and bad hosts" 60 launcher_with_a_shell
long_case "a dead cable is told once from each end" 60 faults_told_once
test_case "a slow cable in a ring" 60 slow_cable 4
long_case "a slow cable in 3x3" 60 slow_cable 3x3
long_case "a node that forwards slowly" 60 slow_node
finish
