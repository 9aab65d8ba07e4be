# shellcheck shell=bash
# Labs that last until the benchmark ends. Sourced after driver.sh.

labs=()

destroy_labs() {
    local lab
    trap '' INT TERM # A second signal must not leave labs behind
    for lab in "${labs[@]}"; do
        torus-lab --name "$lab" destroy || true
    done
}
trap destroy_labs EXIT

# use_lab NAME SET-UP-COMMAND...: torus-lab then means this lab. The command
# makes it, the first time.
use_lab() {
    export TORUS_LAB=bench-$$-$1
    [[ " ${labs[*]} " != *" $TORUS_LAB "* ]] || return 0
    labs+=("$TORUS_LAB")
    "${@:2}"
}

# Says so once if they cannot be made.
labs_possible() {
    ((EUID != 0)) || return 0
    [[ -n ${told_of_root:-} ]] || echo "Skipping the cases on cables: they need root." >&2
    told_of_root=1
    return 1
}
