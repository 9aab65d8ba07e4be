#!/bin/bash
# ping, route, status, top, draw and map, on cables and on an emulated torus.

# shellcheck source=test/e2e/lab.sh
source "$(dirname "$0")/lab.sh"

# holds FILTER COMMAND...: the command's JSON satisfies a filter of jq.
holds() {
    "${@:2}" --json >json || true
    jq -e "$1" json >/dev/null
}

expect_json() {
    holds "$@" || fail "not '$1': $(cat json)"
}

# emulate SHAPE [OPTION]... -- COMMAND...: sets emulator, as options.
emulate() {
    emulator=(--emulator "test$BASHPID")
    torusctl run --name "${emulator[1]}" --emulate "$@" &
    eventually holds .emulated torusctl status "${emulator[@]}"
}

# expect_picture FILE FAULTY_ENDS
expect_picture() {
    need_command xmllint
    xmllint --noout "$1"
    expect_equal "$(grep -c 'class="fault"' "$1")" "$2"
}

help_has_examples() {
    local command
    for command in discover up check status top ping route draw map doctor; do
        torusctl "$command" --help >output
        expect_match '^Example:' output
        torusctl "$command" --nonsense 2>/dev/null || expect_equal $? 2
    done
    expect_failure "no emulated torus named 'none'" torusctl status --emulator none
    expect_failure 'expected a number' torusctl top --interval 0
}

planes_on_cables() {
    make_lab 4
    expect_json '[.planes[] | [(.hops | length), .alive, .min_us > 0]] ==
        [[1, true, true], [3, true, true]]' on n0 torusctl ping n1
    expect_failure "no node 'n9'" on n0 torusctl ping n9

    torus-lab cut --silent n0 xp
    never on n0 torusctl route 1 >output
    expect_match '\+x +1 +dead' output
    expect_match '-x +3 +alive' output
    expect_match '^ +-x to n2 \(2\)' output
    expect_no_match $'\033' output
    expect_json '[.ports[].state] == ["silent", "up"]' on n0 torusctl status
}

ping_without_root() {
    need_public_build
    make_lab 3
    expect_failure ping_group_range torus-lab run --user nobody n0 torusctl ping n1
    on n0 sysctl -qw net.ipv4.ping_group_range="0 65535"
    torus-lab run --user nobody n0 torusctl ping n1
}

job_on_cables() {
    local stream
    stream=$(test_program mpi_stream)
    make_lab 4 --management --rate 100mbit
    torusctl run -- torus-lab mpirun --nodes n0,n2 "$stream" --seconds 60 &

    eventually holds '.jobs[0] | .program == "mpi_stream" and .ranks == 1 and
        .tx_rate > 1e6 and .tx_rate < 1e8 and .live_paths == 2' on n0 torusctl status
    expect_json '.jobs == [] and ([.ports[].tx_rate] | max) > 1e6' on n1 torusctl status

    torus-lab cut --silent n1 xp
    eventually holds '.jobs[0] | .live_paths == 1 and .paths == 2' on n0 torusctl status
    expect_json '(.jobs | map(.ranks)) == [2] and (.ports | length) == 8' \
        torusctl top --count 1 --interval 0.1 "$(lab_hosts)"

    on n0 torusctl status --prometheus >metrics
    expect_match '^torus_job_live_paths\{job_id=".+",program="mpi_stream"\} 1$' metrics
    expect_match '^torus_port_up\{node="n0 \(0\)",port="\+x",.*\} 1$' metrics

    torusctl draw "$(lab_hosts)"
    expect_picture torus.svg 2
    expect_match 'n1 \(1\) \+x to n2 \(2\): silent' torus.svg

    torus-lab set n0 xm --loss 5
    eventually holds '.jobs[0].resent_rate > 0' on n0 torusctl status
}

queue_drops() {
    make_lab 2 --wrap no --rate 1mbit
    on n0 bash -c "for _ in {1..200}; do printf %4000s >/dev/udp/$(address 1)/9; done"
    expect_json '.ports[0].drops > 0' on n0 torusctl status
}

planes_on_the_emulator() {
    emulate 3x3 --cut 0,0:+x --latency 1ms -- sleep 60
    expect_json '[.planes[].alive] == [false, true, true, true] and
        .planes[1].min_us >= 4000' torusctl ping "${emulator[@]}" --count 1 1,0
    torusctl route "${emulator[@]}" --from 1,1 --count 1 2,1 >output
    expect_match '^ +\+x to node \(2,1\)' output
    expect_failure 'cable node \(0,0\) \+x to node \(1,0\) is dead' \
        torusctl check "${emulator[@]}"
    torusctl draw "${emulator[@]}" --output - >picture
    expect_picture picture 2
}

speed_on_the_emulator() {
    expect_json '.speeds | (.cables | length) == 4 and
        ([.cables[].rate] | max | . > 6e6 and . < 25e6)' \
        torusctl run --emulate 2 --rate 100mbit -- torusctl check --speed
}

# One route, along x first, and packets too short for the usual probes.
lossless_emulator() {
    expect_json '[.planes[].hops[].port] == ["-x", "+y"]' \
        torusctl run --emulate 3x3 --lossless -- torusctl route --count 1 2,1
    expect_json '[.speeds.cables[].rate] | length == 2 and min > 0' \
        torusctl run --emulate 2 --wrap no --lossless -- torusctl check --speed
}

# A program's name is its user's text.
job_on_the_emulator() {
    cp "$(test_program mpi_stream)" 'a"b\c'
    emulate 4 --rate 100mbit -- mpirun -np 2 "$PWD/a\"b\\c" --seconds 60
    eventually holds '.jobs[0] | .program == "a\"b\\c" and .ranks == 2 and
        .tx_rate > 1e6' torusctl status "${emulator[@]}"
    torusctl status "${emulator[@]}" --prometheus >metrics
    expect_match 'program="a\\"b\\\\c"\} 2$' metrics
    expect_json '.jobs == []' torusctl run --emulate 4 -- torusctl status
}

map_formats() {
    printf '[fabric]\ndims = 4\nports = a,b\n' >fabric.ini
    printf '[node %s]\nat = %s\n' a 0 b 1 c 2 d 3 >>fabric.ini
    expect_json '.before.mean_hops == 1.5 and .before.busiest_link_messages > 1 and
        .after.mean_hops == 1 and .after.busiest_link_messages == 1' \
        torusctl map --fabric fabric.ini --grid 4x1 --format slurm a c b d
    expect_equal "$(paste -sd, ranks)" a,b,c,d

    HWLOC_SYNTHETIC='pack:2 core:4 pu:2' torusctl map --fabric fabric.ini --grid 4x2
    expect_equal "$(head -n 3 ranks | paste -sd,)" \
        'rank 0=a slot=0-3,rank 1=a slot=4-7,rank 2=b slot=0-3'
    expect_failure 'do not fit' torusctl map --fabric fabric.ini --grid 5 --per-node 1
    expect_failure 'at most 32768' torusctl map --fabric fabric.ini --grid 999x999
}

mpirun_takes_the_rank_file() {
    local placed=(--map-by rankfile:file=ranks)
    [[ $(mpirun --version) != *") 4."* ]] || placed=(--rankfile ranks)
    printf '[fabric]\ndims = 2\nports = a,b\n[node localhost]\nat = 0\n' >fabric.ini
    (($(lscpu -p=core | grep -v '^#' | sort -u | wc -l) > 1)) || skip "needs two cores"
    torusctl map --fabric fabric.ini --grid 2
    # Open MPI 5 binds nothing when it may oversubscribe.
    unset PRTE_MCA_rmaps_default_mapping_policy
    mpirun -np 2 "${placed[@]}" grep Cpus_allowed_list /proc/self/status >output
    expect_equal "$(sort -u output | wc -l)" 2
}

# With the command that map itself suggests. Each face crosses one cable.
map_on_the_emulator() {
    local halo
    halo=$(mpi_program examples/halo.c)
    emulate 4 -- sleep 60
    torusctl map "${emulator[@]}" --grid 1x2x2 >output
    expect_match '^before +1\.50' output
    expect_match '^after +1\.00' output
    eval "torusctl run --emulate 4 --name ${emulator[1]} -- $(
        sed -n "s|^ *mpirun|mpirun -np 4|; s|FILE|ranks|; s|\./job|$halo|p" output)"
    expect_equal "$(sed -n 's/.*device=fabric node=\([0-9]\).*/\1/p' report | sort -u | wc -l)" 4
}

need_jq() {
    need_command jq
    "$@"
}

test_case "help has examples" 30 help_has_examples
test_case "planes on cables" 30 need_jq planes_on_cables
test_case "ping without root" 30 ping_without_root
test_case "a job on cables" 60 need_jq job_on_cables
long_case "drops in a port's queue" 30 need_jq queue_drops
test_case "planes on the emulator" 30 need_jq planes_on_the_emulator
test_case "speed on the emulator" 30 need_jq speed_on_the_emulator
test_case "the lossless emulator" 30 need_jq lossless_emulator
test_case "a job on the emulator" 60 need_jq job_on_the_emulator
test_case "map's formats" 30 need_jq map_formats
test_case "mpirun takes the rank file" 30 mpirun_takes_the_rank_file
long_case "map on the emulator" 60 need_jq map_on_the_emulator
finish
