#!/bin/bash
# Our tests again, on builds with AddressSanitizer and UBSan, and with
# ThreadSanitizer. Those are kept in the build's sanitized/.

# shellcheck source=test/e2e/lib.sh
source "$(dirname "$0")/lib.sh"

declare -rA FLAGS=(
    [address]="-fsanitize=address,undefined -fno-sanitize-recover=all"
    [thread]="-fsanitize=thread"
)

# build SANITIZER: sets "build" to its folder, and the sanitizer's options.
build() {
    local flags="-O1 -g -fno-omit-frame-pointer ${FLAGS[$1]}"
    build=$TORUS_BUILD/sanitized/$1
    mkdir -p "$build"
    [[ -f $build/Makefile ]] ||
        env -C "$build" "$TORUS_SOURCE/configure" --quiet --prefix="$build/prefix" \
            --with-ucx="$TORUS_UCX_PREFIX" --with-ucx-src="$TORUS_UCX_SOURCE" \
            ${TORUS_MPI_PREFIX:+"--with-mpi=$TORUS_MPI_PREFIX"} \
            CFLAGS="$flags" CXXFLAGS="$flags -g1"

    # The preload goes into shells and launchers too, which have no sanitizer.
    make -s -C "$build/src/preload" CFLAGS=-O1 >/dev/null
    make -s -C "$build" -j "$(nproc)" install >/dev/null

    # UCX's hooks on signals and on mmap would get in before the sanitizer's.
    export UCX_HANDLE_ERRORS=none UCX_MEM_EVENTS=n

    # Reports go to files, so that none is lost with a child or a rank.
    export ASAN_OPTIONS=log_path=$PWD/found:verify_asan_link_order=0
    ASAN_OPTIONS+=:intercept_tls_get_addr=0 # It misreads a loaded module's TLS
    export UBSAN_OPTIONS=log_path=$PWD/found:print_stacktrace=1
    export TSAN_OPTIONS=log_path=$PWD/found:suppressions=$TORUS_SOURCE/test/e2e/tsan.supp
}

# clean COMMAND...: it passes, and no sanitizer has spoken.
clean() {
    local status=0
    # With wider random addresses, sanitizers before GCC 14 may fail to start.
    setarch -R "$@" || status=$?
    ! cat found.* 2>/dev/null | head -n 50 | grep . || fail "a sanitizer found that"
    return "$status"
}

# unit_tests SANITIZER PROGRAM
unit_tests() {
    build "$1"
    make -s -C "$build/test/sim" check >/dev/null
    make -s -C "$build/test/gtest" -j "$(nproc)" "$2" >/dev/null
    clean "$build/test/gtest/$2" --gtest_brief=1
}

# script NAME: its quick cases, with sanitized programs.
script() {
    local settings=verify_asan_link_order=0:detect_leaks=0
    build address

    # Open MPI and UCP leave memory behind; the unit tests look for our leaks.
    # Ranks in the lab start with no environment, so the options are built in.
    ASAN_OPTIONS+=:$settings
    echo "const char *__asan_default_options(void) { return \"$settings\"; }" >options.c
    TORUS_BUILD=$build TORUS_TEST_FULL=0 CC="${CC:-cc} ${FLAGS[address]} $PWD/options.c" \
        clean "$TORUS_SOURCE/test/e2e/test_$1.sh"
}

for program in base emu local protocol topology uct; do
    long_case "address, test_$program" 1800 unit_tests address "test_$program"
done

# The others have no threads.
for program in base emu uct; do
    long_case "thread, test_$program" 1800 unit_tests thread "test_$program"
done

for name in mpi field_messages mpi_cables up check discover observe; do
    long_case "address, test_$name.sh" 3600 script "$name"
done
finish
