# shellcheck shell=bash
# What the benchmarks share. A benchmark declares its targets, defines a round
# as calls of "contest", and calls "drive":
#
#     target '^node/rate/' 2
#     round() { contest local "torus posix" measure 8; }
#     drive round "$@"
#
# "measure CONTESTANT 8" prints a line "CASE VALUE UNIT BYTES" for each case.
# A case is named like node/rate/8, and BYTES is the payload that it moved.

set -euo pipefail
shopt -s inherit_errexit
export LC_ALL=C

# shellcheck source=contrib/lib/installed.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../contrib/lib/installed.sh"

# Every contestant starts from its defaults, but for torus's settings under trial.
for name in "${!UCX_@}" LD_PRELOAD OMPI_MCA_pml OMPI_MCA_osc; do
    [[ $name == UCX_TORUS_* ]] || unset "$name"
done

# shellcheck disable=SC2034 # For the benchmarks' commands
readonly TIME_LIMIT=(timeout --foreground 300) # Only a hang takes that long

filter='' rounds=5 brief=0 round_number=0
out=$TORUS_BUILD/results/${0##*/}
targets=''

die() {
    echo "${0##*/}: $*" >&2
    exit 1
}

# target REGEX RATIO: the first that matches a case counts. The default is 1.
target() {
    targets+="case"$'\t'"$1"$'\t'"$2"$'\n'
}

# mean_target REGEX RATIO NAME: for the geometric mean over cases.
mean_target() {
    targets+="mean"$'\t'"$1"$'\t'"$2"$'\t'"$3"$'\n'
}

wanted() {
    [[ $1 =~ $filter ]]
}

# prove_carried DEVICE RESULTS: UCX and MPI fall back without a word.
prove_carried() {
    local moved carried
    moved=$(awk '{ sum += $4 } END { printf "%.0f", sum }' <<<"$2")
    carried=$(report_sum "$UCX_TORUS_REPORT" "$1" tx_bytes+rx_bytes+direct_bytes)
    ((carried > 0 && carried >= moved)) ||
        die "torus's device $1 counted $carried bytes, but $moved were moved: $2"
}

# contest DEVICE "CONTESTANT..." COMMAND [ARGUMENT...]
# Runs the command for each, starting with another one in each round.
contest() {
    local device=$1 contestants contestant results turn
    read -ra contestants <<<"$2"

    for turn in "${!contestants[@]}"; do
        contestant=${contestants[(turn + round_number) % ${#contestants[@]}]}
        install -m 666 /dev/null "$UCX_TORUS_REPORT"
        if ! results=$("$3" "$contestant" "${@:4}" 2>>"$out/log" </dev/null) ||
            ! results=$(grep -E '^[^ ]+/[^ ]+ [0-9.e+-]+ [^ ]+ [0-9]+$' <<<"$results"); then
            tail "$out/log" >&2
            die "$contestant failed in: ${*:3}"
        fi
        [[ $contestant != torus ]] || prove_carried "$device" "$results"
        awk -v lead="$round_number $contestant" '{ print lead, $0 }' \
            <<<"$results" >>"$out/samples"
    done
}

describe_machine() {
    echo "$(lscpu | sed -n 's/^Model name: *//p' | head -n 1), $(nproc) cores" \
        "$(lscpu | sed -n 's/^Hypervisor vendor: *\(.*\)/(\1 guest)/p')," \
        "Linux $(uname -r)" | sed 's/ ,/,/'
    echo "UCX $(ucx_version), $(ompi_info --version | head -n 1); rounds: $rounds"
    env | grep '^UCX_TORUS_' | grep -v '^UCX_TORUS_REPORT=' || true
}

# One plot for each group of cases.
plot() {
    local group
    if ! command -v gnuplot >/dev/null; then
        echo "No plot: that needs gnuplot (Debian: gnuplot-nox)."
        return
    fi
    cut -d/ -f1 "$out/ratios" | sort -u | while read -r group; do
        grep "^$group/" "$out/ratios" >"$out/group"
        CAPTION=$(describe_machine) ROWS=$(wc -l <"$out/group") GROUP=$group \
            env -C "$out" gnuplot "$TORUS_SOURCE/bench/lib/plot.gp"
    done
}

parse_options() {
    local options
    options=$(getopt -n "${0##*/}" -o h -l rounds:,out:,brief,help -- "$@") || exit 2
    eval "set -- $options"
    while [[ $1 != -- ]]; do
        case $1 in
        --rounds) rounds=$2 && shift ;;
        --out) out=$(realpath -m "$2") && shift ;;
        --brief) brief=1 ;;
        *)
            sed -n '2,/^$/s/^# \?//p' "$0"
            cat <<EOF

  REGEX        only the cases whose names match
  --rounds N   how often each contestant runs ($rounds)
  --out DIR    for the table, the plots and the samples ($out)
  --brief      prints the table alone, and measures no floors
EOF
            exit
            ;;
        esac
        shift
    done
    (($# <= 2)) || die "one filter at most; join several with |"
    [[ $rounds =~ ^[1-9][0-9]{0,3}$ ]] || die "--rounds $rounds: expected 1 to 9999"
    filter=${2:-}
}

# drive ROUND-FUNCTION OPTION...
drive() {
    parse_options "${@:2}"
    mkdir -p "$out"
    : >"$out/samples" 2>"$out/log"
    export UCX_TORUS_REPORT=$out/report

    for ((round_number = 1; round_number <= rounds; round_number++)); do
        [[ $brief == 1 || ! -t 2 ]] || printf 'round %d of %d\r' "$round_number" "$rounds" >&2
        "$1"
        [[ -s $out/samples ]] || die "no case matches '$filter'"
    done

    {
        describe_machine
        echo
        TARGETS=$targets RATIOS=$out/ratios \
            awk -f "$TORUS_SOURCE/bench/lib/table.awk" "$out/samples"
    } | tee "$out/table.txt"
    if ((brief == 0)); then
        echo "Ratio: the median over rounds of torus against that round's best peer; above 1 is better."
        echo "torus's counters covered the payload of every run. Files: $out"
        plot
    fi
}
