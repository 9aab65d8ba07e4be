# shellcheck shell=bash
# Builds in TORUS_BUILD (default build/) and installs to its prefix/. Sourced
# under "set -e", from any folder; afterwards the script is at the top.

caller_folder=$PWD
[[ -z ${TORUS_BUILD:-} ]] || TORUS_BUILD=$(realpath -m "$TORUS_BUILD")
cd "$(dirname "${BASH_SOURCE[0]}")/../.." || exit
export TORUS_BUILD=${TORUS_BUILD:-$PWD/build}

# shellcheck source=contrib/lib/debian.sh
source contrib/lib/debian.sh

configure_options=()
ucx_prefix='' ucx_source='' mpi_prefix=''

# Keeps one of configure's options. Its paths are the caller's.
add_configure_option() {
    local option=$1 path

    case $option in
    --with-ucx=* | --with-ucx-src=* | --with-mpi=* | --prefix=*)
        path=${option#*=}
        path=$(env -C "$caller_folder" realpath -ms -- "${path/#\~/$HOME}")
        option=${option%%=*}=$path
        ;;&
    --with-ucx=*) ucx_prefix=$path ;;
    --with-ucx-src=*) ucx_source=$path ;;
    --with-mpi=*) mpi_prefix=$path ;;
    --*=* | --enable-* | --disable-* | --with-* | --without-* | [A-Z]*=*) ;;
    *) die "'$option' is not an option; see --help" ;;
    esac
    configure_options+=("$option")
}

# Prints the comment at the head of the script.
print_help() {
    (cd "$caller_folder" && sed -n '2,/^$/s/^# \?//p' "$0")
}

# prepare_build [GROUP...]: installs what the build and these groups need.
prepare_build() {
    local groups=(build "$@") version

    [[ -n $ucx_prefix ]] || groups+=(ucx)
    [[ -n $mpi_prefix || (-n $ucx_prefix && -x $ucx_prefix/bin/mpicc) ]] ||
        groups+=(mpi)
    install_packages "${groups[@]}"

    [[ -z $ucx_source ]] || return 0
    version=$("${ucx_prefix:+$ucx_prefix/bin/}ucx_info" -v | sed -n '1s/^[^0-9]*//p') ||
        die "found no UCX: name its prefix with --with-ucx=PREFIX"
    fetch_ucx_source "$version"
    add_configure_option "--with-ucx-src=$PWD/deps/ucx-$version"
}

configure_build() {
    local record=$TORUS_BUILD/configure.options

    [[ $PWD$TORUS_BUILD != *[[:space:]]* ]] ||
        die "Autotools cannot build in a path with spaces: $TORUS_BUILD"
    [[ -x configure && -f Makefile.in ]] || quietly ./autogen.sh
    [[ ! -f $record || $(<"$record") != "${configure_options[*]}" ]] || return 0

    say "Configuring in $TORUS_BUILD"
    mkdir -p "$TORUS_BUILD"
    if [[ -f $TORUS_BUILD/Makefile ]]; then
        # Objects for another UCX would pass for up to date.
        make -C "$TORUS_BUILD" clean >/dev/null 2>&1 || true
        rm -rf "$record" "$TORUS_BUILD/programs"
    fi
    quietly env -C "$TORUS_BUILD" "$PWD/configure" \
        "--prefix=$TORUS_BUILD/prefix" "${configure_options[@]}"
    echo "${configure_options[*]}" >"$record"
}

# build_and_install GROUP...
build_and_install() {
    prepare_build "$@"
    configure_build
    say "Building"
    quietly make -C "$TORUS_BUILD" -j "$(nproc)"
    quietly make -C "$TORUS_BUILD" install
}
