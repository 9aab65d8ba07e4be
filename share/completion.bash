# shellcheck shell=bash
# Completes torusctl and torus-lab from their own help.

# _torus_help PROGRAM COMMAND: the lines that name the command's options.
_torus_help() {
    if [[ $1 == *torus-lab ]]; then
        "$1" --help | awk -v name="$2" '/^  [a-z]/ { within = $1 == name } /^$/ { within = 0 } within'
    else
        "$1" "$2" --help | grep '^  -'
    fi 2>/dev/null
}

_torus_complete() {
    local program=${1/#\~/$HOME} typed=$2 previous=$3 command='' words='' help i

    for ((i = 1; i < COMP_CWORD; i++)); do
        if [[ ${COMP_WORDS[i]} == -- ]]; then
            # The rest is another command, which bash-completion can complete.
            ! declare -F _command_offset >/dev/null || _command_offset $((i + 1))
            return
        elif [[ -z $command && ${COMP_WORDS[i]} != -* && ${COMP_WORDS[i - 1]} != --name ]]; then
            command=${COMP_WORDS[i]}
        fi
    done

    if [[ -z $command && $previous == --name ]]; then
        words=$("$program" list 2>/dev/null)
    elif [[ -z $command && $typed == -* ]]; then
        words="--help --version $("$program" --help | sed -n '1s/.*\[\(--[a-z]*\) .*/\1/p')"
    elif [[ -z $command ]]; then
        words=$("$program" --help | awk '/^Example/ { exit } /^  [a-z]/ { print $1 }')
    elif [[ $typed == -* ]]; then
        help=$(_torus_help "$program" "$command")
        words="--help $(grep -oE '(^ +|\[)--[a-z-]+' <<<"$help" | tr -d ' [')"
    fi

    # With no match, bash offers files.
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$typed")
}

complete -o default -F _torus_complete torusctl torus-lab
