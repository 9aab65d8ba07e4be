#!/bin/bash
# torusctl check passes a sound torus, and names each kind of fault.

# shellcheck source=test/e2e/lab.sh
source "$(dirname "$0")/lab.sh"

# names REGEX [NODE]
names() {
    expect_failure "$1" on "${2:-n0}" torusctl check
}

up_again() {
    on "$1" torusctl up "${2:-$(torus-lab file)}"
}

# As Docker leaves it.
drop_forwarded() {
    on "$1" nft 'add table ip filter
        add chain ip filter FORWARD { type filter hook forward priority 0; policy drop; }'
}

# sound PATHS SHAPE [OPTION]...
sound() {
    make_lab "${@:2}"
    on n1 torusctl check >output
    expect_match "paths: $1 of $1 answer" output
}

lost_arp() {
    make_lab 5
    on n2 nft 'add table netdev lossy
        add chain netdev lossy xm { type filter hook ingress device xm priority 0; }
        add rule netdev lossy xm ether type arp numgen inc mod 1000 < 2 counter drop'
    on n0 torusctl check
    on n2 nft list table netdev lossy >rules
    expect_match 'counter packets 2 ' rules
}

dead_cable() {
    make_lab 4
    torus-lab cut n0 xp
    names '\+x xp: expected n1 \(1\), but the interface is down'
    names '-x xm: expected n0 \(0\), but no carrier' n1
    on n0 ip link set xp up
    names "\+x xp: its routes went .* run 'torusctl up' again"
    up_again n0
    on n0 torusctl check

    torus-lab cut --silent n0 xm
    names '-x xm: expected n3 \(3\), found nobody'
}

dead_twin() {
    make_lab 2
    torus-lab cut --silent n0 xm
    names '-x xm: expected n1 \(1\), found nobody'
    names 'ok +\+x xp'
}

far_cable() {
    make_lab 4x3
    torus-lab cut --silent n5 xp
    names 'between n5 \(1,1\) \+x and n6 \(2,1\): a dead or wrong cable'
}

node_not_up() {
    make_lab 5
    on n2 torusctl down
    names 'and n2 \(2\): no path reaches that node'
    names "expected n2 \(2\), found nobody.*has not run 'torusctl up'" n1
}

miscabled() {
    make_lab 3x3
    on n0 torusctl down
    on n0 ip -batch - <<'END'
link set xp down name old
link set yp down name xp
link set old name yp
END
    up_again n0
    names '\+x xp: miscabled: expected n1 \(1,0\), found n3 \(0,1\)'
    names '\+y yp: miscabled: expected n3 \(0,1\), found n1 \(1,0\)'
}

mtus_disagree() {
    make_lab 3
    torus-lab set n1 xm --mtu 1500
    names '\+x xp: the MTUs disagree: 9000 here, but about 1500 on n1'
    names '-x xm: the MTUs disagree: 1500 here, but more on n0' n1

    torus-lab set n0 xp --mtu 1500 # Cables may differ from each other
    on n0 torusctl check
}

# different_file SED_SCRIPT
different_file() {
    make_lab 3
    sed "$1" "$(torus-lab file)" >other.ini
    up_again n1 other.ini
    names '\+x xp: expected n1 \(1\), found a node with a different fabric file'
}

same_file_saved_otherwise() {
    make_lab 3
    sed 's/^dims/DIMS/; s/$/ ; note\r/' "$(torus-lab file)" >other.ini
    up_again n1 other.ini
    on n0 torusctl check
}

firewall() {
    make_lab 6
    drop_forwarded n1
    names 'n1 \(1\) does not forward: a firewall'
    names 'n1 \(1\) does not forward: a firewall' n1
    names 'between n1 \(1\) .*a firewall that drops forwarded packets' n4

    on n1 nft insert rule ip filter FORWARD \
        ip saddr 10.208.0.0/21 ip daddr 10.208.0.0/21 accept
    on n1 torusctl check
}

firewall_on_a_line() {
    make_lab 3 --wrap no
    drop_forwarded n1
    names 'n1 \(1\) does not forward: a firewall'
}

strict_arp() {
    make_lab 3
    on n1 sysctl -qw net.ipv4.conf.all.arp_ignore="$1"
    on n0 torusctl check >output
    expect_match 'n1 .*arp_ignore hides' output
}

test_case "sound pair, one cable" 30 sound 1 2 --wrap no
test_case "sound pair, two cables" 30 sound 2 2
test_case "sound line" 30 sound 3 4 --wrap no
long_case "sound ring, lossy" 30 sound 8 5 --loss 1
test_case "sound ring that loses two ARP packets in a row" 30 lost_arp
test_case "sound cube" 30 sound 21 2x2x2 --wrap no,no,no --mtu 1280
test_case "sound 2x2x2" 30 sound 42 2x2x2 --mtu 65520
test_case "sound 3x3x3" 30 sound 156 3x3x3
test_case "dead cable" 30 dead_cable
test_case "one of two cables dead" 30 dead_twin
test_case "far cable" 30 far_cable
test_case "node not up" 30 node_not_up
test_case "miscabled" 30 miscabled
test_case "MTUs disagree" 30 mtus_disagree
test_case "different file: a name" 30 different_file 's/node n2/node gamma/'
test_case "different file: the network" 30 different_file '1a network = 10.9.0.0/24'
test_case "the same file saved otherwise" 30 same_file_saved_otherwise
test_case "firewall" 30 firewall
test_case "firewall on a line" 30 firewall_on_a_line
test_case "arp_ignore 1" 30 strict_arp 1
test_case "arp_ignore 2" 30 strict_arp 2
finish
