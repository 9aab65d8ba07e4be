#!/bin/bash
# torusctl doctor names each reason why a job would not use torus.
# TORUS_TEST_OTHER_UCX lists the prefixes of other UCX versions.

# shellcheck source=test/e2e/lab.sh
source "$(dirname "$0")/lab.sh"

# diagnoses REGEX [SETTING]...: with those of "torusctl run", and then these.
diagnoses() {
    expect_failure "$1" torusctl run -- env "${@:2}" torusctl doctor --local
}

# with_buffers BYTES NODE COMMAND...: the limits are the whole machine's, so
# the command is only shown other ones.
with_buffers() {
    echo "$1" >limit
    on "$2" test -e /proc/sys/net/core/rmem_max ||
        skip "this kernel hides the limits from a namespace"
    # shellcheck disable=SC2016
    on "$2" sh -ec 'mount --bind limit /proc/sys/net/core/rmem_max
        mount --bind limit /proc/sys/net/core/wmem_max
        exec "$@"' sh "${@:3}"
}

healthy() {
    make_lab 3
    with_buffers 8388608 n0 torusctl run -- torusctl doctor >output
    expect_equal "$(grep -c '^ok' output)" 5
    never with_buffers 212992 n0 torusctl run -- torusctl doctor >output
    expect_match 'rmem_max is 212992' output
    expect_match 'fix: sudo sysctl -w net.core.wmem_max=' output
}

emulated() {
    torusctl run --emulate 2x2 -- torusctl doctor --json >output
    expect_match '"faults":0.*emulated 2x2 torus is up' output
}

not_loaded() {
    never torusctl doctor --local >output
    expect_match 'UCX does not load the module' output
    expect_match 'fix: eval' output
    expect_match "opal_common_ucx_tls is rc_verbs" output
    expect_match "opal_common_ucx_devices is mlx" output
}

another_ucx() {
    diagnoses 'module does not fit this UCX: built for' "PATH=$1/bin:$PATH" \
        "LD_PRELOAD=$TORUS_LIBDIR/libtorus_preload.so"
}

shut_out() {
    never torusctl run -- env OMPI_MCA_pml=^ucx UCX_TLS=tcp,self UCX_NET_DEVICES=eth0 \
        torusctl doctor --local >output
    expect_match "Open MPI's pml is \^ucx" output
    expect_match 'UCX_TLS=tcp,self leaves out torus' output
    expect_match 'UCX_NET_DEVICES=eth0 leaves out fabric' output
}

not_up() {
    make_lab 2 --no-up
    expect_failure 'no torus is up' on n0 torusctl run -- torusctl doctor
}

# firewall HOOK RULE REGEX
firewall() {
    make_lab 4
    on n1 nft "add table ip filter
        add chain ip filter $1_rules { type filter hook $1 priority 0; }
        add rule ip filter $1_rules $2"
    expect_failure "$3" on n0 torusctl run -- torusctl doctor
}

test_case "a healthy node, and small socket buffers" 30 healthy
long_case "an emulated torus" 30 emulated
test_case "the module not loaded, and Open MPI's allow-lists" 30 not_loaded
[[ -n ${TORUS_TEST_OTHER_UCX:-} ]] ||
    skip_case "another UCX" "TORUS_TEST_OTHER_UCX names no other UCX"
for other in ${TORUS_TEST_OTHER_UCX:-}; do
    test_case "another UCX, in $other" 30 another_ucx "$other"
done
test_case "settings that shut torus out" 30 shut_out
test_case "the torus not up" 30 not_up
test_case "a firewall on input" 30 firewall input 'meta l4proto udp drop' \
    'n1 \(1\) answers ping, but a firewall drops UDP'
long_case "a firewall on forwarding" 30 firewall forward drop 'n1 \(1\) passes nothing on'
finish
