#!/bin/bash
# Checked data through Open MPI, on one node and on emulated tori.
source "$(dirname "$0")/lib.sh"

readonly MIB=$((1 << 20))
readonly CARRIED=tx_bytes+direct_bytes

# passes COMMAND...: and without a warning from UCX.
passes() {
    "$@" 2>&1 | tee output
    expect_match '^mpi_check: passed' output
    expect_no_match 'UCX +(WARN|ERROR)' output
}

# whole_check RANKS MIB [OPTION...]. Open MPI's osc/sm would bypass UCX.
whole_check() {
    passes torusctl run "${@:3}" -- \
        mpirun -np "$1" --mca osc ucx "$(test_program mpi_check)" --max "$2M"
}

as_the_readme_says() {
    eval "$(torusctl env)"
    UCX_TLS=torus passes mpirun -np 2 --mca pml ucx "$(test_program mpi_check)"
    expect_report local "$CARRIED" -gt $((4 * 64 * MIB))
}

# one_node RANKS MIB
one_node() {
    whole_check "$1" "$2"
    expect_report local "$CARRIED" -gt $(($2 * MIB))
}

per_rank_wrapper() {
    passes mpirun -np 3 torusctl run -- "$(test_program mpi_check)" --max 1M
    expect_report local "$CARRIED" -gt "$MIB"
}

chosen_on_its_merits() {
    eval "$(torusctl env)"
    passes mpirun -np 2 "$(test_program mpi_check)" --max 8M blocking nonblocking
    expect_report local "$CARRIED" -gt $((4 * 8 * MIB))
}

other_transports_still_run() {
    eval "$(torusctl env)"
    export UCX_WARN_UNUSED_ENV_VARS=n # Of UCX_TORUS_REPORT
    UCX_TLS=sm,self passes mpirun -np 2 --mca pml ucx "$(test_program mpi_check)" --max 1M
    expect_no_match . "$UCX_TORUS_REPORT"
}

# emulated RANKS MIB OPTION...
emulated() {
    whole_check "$@"
    expect_report fabric tx_bytes -gt $((4 * $2 * MIB))
    expect_match ' [1-9][0-9]* of [0-9]+ links used' output
}

# lossy_and_cut MIB
lossy_and_cut() {
    emulated 27 "$1" --emulate 3x3x3 --loss 1% --cut 0,0,0:+x
    expect_report fabric resent_bytes -gt 0
    expect_match ', 2 cut; packets: [0-9]+ carried, [1-9][0-9]* lost' output
}

ranks_share_nodes() {
    emulated 4 2 --emulate 2
    expect_report local "$CARRIED" -gt 0
}

halo_exchange() {
    torusctl run --emulate 2x2x2 -- mpirun -np 8 "$(mpi_program examples/halo.c)" 2>&1 | tee output
    expect_match ' [1-9][0-9]* values checked, 0 wrong' output
    expect_report fabric tx_bytes -ge $((8 * 20 * 6 * 64 * 64 * 8))
    expect_equal "$(grep -Eo 'fabric node=[0-9,]+' "$UCX_TORUS_REPORT" | sort -u | wc -l)" 8
}

# Neighbours on a line have one route, so no other link may count a byte.
only_the_route_counts() {
    passes torusctl run --emulate 4 --wrap no -- \
        mpirun -np 2 "$(test_program mpi_check)" --max 1M blocking
    expect_match '^ +0 +[0-9.]+ MB +-$' output
    expect_match '^ +1 +0 B +[0-9.]+ MB$' output
    expect_match ' 2 of 6 links used' output
}

rate_limit_holds() {
    local rate
    torusctl run --emulate 2 --wrap no --rate 100mbit -- \
        mpirun -np 2 "$(test_program mpi_stream)" --seconds 1 | tee output
    rate=$(sed -n 's/.*mbit_per_s=\([0-9]*\).*/\1/p' output)
    ((rate > 0 && rate <= 110)) || fail "$rate Mbit/s over a link of 100"
}

# Whether the job gives up or waits for the cables, nothing may arrive.
cut_off_node_is_not_reached() {
    local status=0
    torusctl run --emulate 3 --cut 1:+x --cut 1:-x -- timeout 4 \
        mpirun -np 2 "$(test_program mpi_check)" --max 1K blocking >output 2>&1 || status=$?
    cat output
    ((status != 0)) || fail "the job succeeded"
    expect_no_match '^blocking +ok' output
    expect_match '^ +1 +cut +cut$' output
    expect_match ' [1-9][0-9]* lost' output
}

test_case "one node, as the README says, 0 B to 64 MiB" 120 as_the_readme_says
test_case "one node, a single rank" 60 one_node 1 1
test_case "one node, 5 ranks" 120 one_node 5 16
long_case "one node, 27 ranks, 0 B to 64 MiB" 600 one_node 27 64
test_case "torusctl run under mpirun" 60 per_rank_wrapper
test_case "without UCX_TLS, torus is chosen" 60 chosen_on_its_merits
test_case "with UCX_TLS=sm, the job runs without torus" 60 other_transports_still_run
test_case "emulated 2x2x2, halo exchange" 120 halo_exchange
test_case "emulated 2, two ranks a node" 120 ranks_share_nodes
test_case "emulated 4, 0 B to 64 MiB" 240 emulated 4 64 --emulate 4
test_case "emulated 3x2x2" 240 emulated 12 4 --emulate 3x2x2
long_case "emulated 3x2x2, 0 B to 64 MiB" 600 emulated 12 64 --emulate 3x2x2
test_case "emulated 3x3x3 with 1% loss and a cut link" 300 lossy_and_cut 1
long_case "emulated 3x3x3 with 1% loss and a cut link, 0 B to 64 MiB" 900 lossy_and_cut 64
long_case "emulated 3x3x3, lossless" 600 emulated 27 4 --emulate 3x3x3 --lossless
test_case "emulated line: only the route's links count" 60 only_the_route_counts
test_case "emulated rate limit holds" 60 rate_limit_holds
test_case "emulated node with every link cut is not reached" 60 cut_off_node_is_not_reached
finish
