# shellcheck shell=bash
# The contests of ucx_perftest, on one node. Sourced after driver.sh.

target '^uct/am_bw/8$' 3
target '^ucp/tag_bw/(65536|1048576)$' 1.5

# Test, size, iterations (about 0.2 s for the peer) and, for UCT, the layout.
readonly PERFTEST_CASES='uct/am_bw 8 2000000 short
uct/am_lat 8 300000 short
uct/am_lat 256 200000 bcopy
uct/am_lat 4096 100000 bcopy
ucp/tag_bw 8 2000000
ucp/tag_bw 65536 30000
ucp/tag_bw 1048576 3000
ucp/tag_lat 8 300000
ucp/tag_lat 4096 100000
ucp/ucp_am_bw 8 2000000
ucp/ucp_am_bw 65536 30000
ucp/ucp_am_lat 8 300000
ucp/stream_bw 8 2000000
ucp/stream_bw 65536 30000
ucp/stream_lat 8 300000
ucp/ucp_put_lat 8 300000
ucp/ucp_put_bw 65536 30000
ucp/ucp_get 8 2000000
ucp/ucp_fadd 8 2000000
sleep/tag_lat 8 10000
sleep/tag_bw 65536 10000'

mapfile -t cores < <(lscpu --parse=CPU,CORE --online | awk -F, '/^[0-9]/ && !seen[$2]++ { print $1 }')

# run_perftest CONTESTANT TEST SIZE ITERATIONS [LAYOUT]
run_perftest() {
    local command=("${TIME_LIMIT[@]}") options=(-t "${2#*/}" -s "$3" -n "$4" -w $(($4 / 10)))

    case $1/$2 in
    torus/uct/*) options+=(-x torus -d local -D "$5") ;;&
    torus/*) command+=(torusctl run --) ;;
    posix/*) options+=(-x posix -d memory -D "$5") ;;
    sm/*) command+=(env UCX_TLS=sm) ;;
    esac
    [[ $2 != sleep/* ]] || options+=(-E sleep)
    perftest_server=("${command[@]}" ucx_perftest) perftest_client=("${perftest_server[@]}")
    if ((${#cores[@]} > 1)) && taskset -c "${cores[0]}" true && taskset -c "${cores[1]}" true; then
        perftest_server+=(-c "${cores[0]}") perftest_client+=(-c "${cores[1]}")
    fi

    # The last column is messages a second, in every version and test.
    perftest_pair "${options[@]}" -f -v | awk -F, -v name="$2/$3" -v size="$3" '
        $1 + 0 > 0 { rate = $NF; bytes = sprintf("%.0f", $1 * size) }
        END {
            if (rate == 0) exit 1
            if (name ~ /_lat/) print name, 1e6 / rate, "us", bytes
            else if (size < 256) print name, rate / 1e6, "M/s", bytes
            else print name, rate * size / 1e9, "GB/s", bytes
        }'
}

perftest_contests() {
    local test size rest peer
    while read -r test size rest; do
        wanted "$test/$size" || continue
        [[ $test == uct/* ]] && peer=posix || peer=sm
        # shellcheck disable=SC2086 # The rest is one or two words
        contest local "torus $peer" run_perftest "$test" "$size" $rest
    done <<<"$PERFTEST_CASES"
}
