# shellcheck shell=bash
# The harness of the tests that run in torus-lab; it includes lib.sh.

# shellcheck source=test/e2e/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

PATH=$PATH:/usr/sbin:/sbin

# Hosts are the lab's nodes, and never reached by ssh.
export TORUS_LAUNCHER="torus-lab run"

# make_lab SHAPE [OPTION]...: a lab of this case's own, gone when it ends.
make_lab() {
    need_namespaces --net --mount
    need_command nft
    need_command ping
    export TORUS_LAB=test$BASHPID
    at_exit torus-lab destroy
    torus-lab create "$@"
}

# on NODE COMMAND...
on() {
    torus-lab run "$@"
}

lab_hosts() {
    torus-lab nodes | cut -d' ' -f1
}

# address NUMBER [PLANE]: a node's plain address, or that in a plane.
address() {
    echo "10.208.$((${2:--1} + 1)).$(($1 + 1))"
}

# answers NODE [PING_OPTION]... ADDRESS
answers() {
    on "$1" ping -q -c 1 -W 0.3 "${@:2}" >/dev/null 2>&1
}

# bytes_sent [NODE [PORT]]: by the interfaces' own counters.
bytes_sent() {
    torus-lab counters | awk -v node="${1:-}" -v port="${2:-}" '
        (node == "" || $1 == node) && (port == "" || $2 == port) { sum += $4 }
        END { printf "%.0f\n", sum }'
}

# pid_on NODE PROGRAM
pid_on() {
    ip netns pids "torus.$TORUS_LAB.$1" | xargs ps -o pid=,comm= -p |
        awk -v program="$2" '$2 == program { print $1 }'
}

# has_sent NODE BYTES [PORT]
has_sent() {
    (($(bytes_sent "$1" "${3:-}") > $2))
}

# eventually COMMAND...: it must succeed within some seconds.
eventually() {
    local deadline=$((SECONDS + 10))
    until "$@"; do
        ((SECONDS < deadline)) || fail "'$*' never held"
        sleep 0.05
    done
}

# never COMMAND...: "!" alone would not fail a case.
never() {
    ! "$@" || fail "'$*' held"
}

# Skips a case whose ranks, run as nobody, could not read the build.
need_public_build() {
    need_root
    setpriv --reuid nobody test -x "$TORUS_PREFIX/bin/torusctl" -a -x "$TORUS_BUILD" ||
        skip "the user nobody cannot read $TORUS_BUILD"
}
