# shellcheck shell=bash
# Gets packages and source from Debian. Sourced under "set -e" at the top of
# the tree.

say() {
    echo "== $*"
}

die() {
    echo "${0##*/}: $*" >&2
    exit 1
}

# quietly COMMAND...: shows its output only if it fails, and then ends the script.
quietly() {
    local output
    output=$("$@" 2>&1 </dev/null) && return
    tail -n 60 <<<"$output" >&2
    die "failed: $*"
}

has_apt() {
    command -v apt-get >/dev/null && command -v dpkg-query >/dev/null
}

apt_get_as_root() {
    local sudo=()
    if ((EUID != 0)); then
        sudo=(sudo)
        sudo -v || die "run this as root, and try again: apt-get $*"
    fi
    quietly "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get "$@"
}

# A third party's repository that is down is no reason to stop; if Debian's is,
# the next step says so.
apt_update() {
    (apt_get_as_root update) 2>/dev/null || true
}

# install_packages GROUP...: installs what is missing of contrib/packages.
install_packages() {
    local package wanted missing=()
    mapfile -t wanted < <(awk -v groups=" $* " 'index(groups, " " $1 " ") {
        for (i = 2; i <= NF; i++) print $i }' contrib/packages)

    if ! has_apt; then
        say "Not a Debian system. It needs its own equivalents of: ${wanted[*]}"
        return
    fi

    for package in "${wanted[@]}"; do
        [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>&1) == installed* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0

    say "Installing ${missing[*]}"
    apt_update
    apt_get_as_root install -y --no-install-recommends "${missing[@]}"
}

# Prints "MIRROR SUITE COMPONENT": where this machine gets UCX from.
ucx_origin() {
    apt-cache madison libucx0 |
        awk -F '|' '/Packages$/ { split($3, word, " "); sub("/", " ", word[2])
                                  print word[1], word[2]; exit }'
}

# fetch_source PACKAGE FOLDER [SUITE]
# Unpacks a source package of UCX's archive, by default from this machine's own
# release. A private source list leaves the machine's settings as they are.
fetch_source() {
    local apt=$PWD/deps/apt mirror suite component options

    [[ -n $(ucx_origin) ]] || apt_update
    read -r mirror suite component < <(ucx_origin) ||
        die "apt knows no mirror that has UCX"

    say "Fetching the source of $1 from ${3:-$suite} into $2"
    rm -rf "$apt"
    mkdir -p "$apt/lists/partial" "$apt/source"
    echo "deb-src $mirror ${3:-$suite} $component" >"$apt/sources.list"
    options=(-o "Dir::Etc::SourceList=$apt/sources.list"
        -o Dir::Etc::SourceParts=/dev/null -o "Dir::State::Lists=$apt/lists"
        -o "Dir::Cache=$apt" -o APT::Update::Error-Mode=any)
    quietly apt-get "${options[@]}" update
    quietly env -C "$apt/source" apt-get "${options[@]}" source "$1"
    mv "$apt"/source/*/ "$2"
    rm -rf "$apt"
}

# fetch_ucx_source VERSION: into deps/ucx-VERSION, unless it is there.
fetch_ucx_source() {
    local suite=
    [[ ! -d deps/ucx-$1 ]] || return 0

    if ! has_apt; then
        die "name the source of UCX $1 with --with-ucx-src=DIR"
    elif [[ $(dpkg-query -Wf '${Version}' libucx0 2>&1) != "$1"[-+~]* ]]; then
        case $1 in
        1.13.1) suite=bookworm ;;
        1.18.1) suite=trixie ;;
        *) die "Debian has no source of UCX $1: name it with --with-ucx-src=DIR" ;;
        esac
    fi
    fetch_source ucx "deps/ucx-$1" "$suite"
}
