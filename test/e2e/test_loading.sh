#!/bin/bash
# How the module gets into UCX, and stays out of a UCX it was not built for.
# TORUS_TEST_OTHER_UCX lists the prefixes of other UCX versions.
source "$(dirname "$0")/lib.sh"

readonly MODULE_FOLDER=$TORUS_LIBDIR/ucx

ucx_info_lists_torus() {
    eval "$(torusctl env)"
    ucx_info -d >devices 2>errors
    expect_no_match . errors
    expect_equal "$(grep -c 'Transport: torus' devices)" 1
    expect_match 'Device: local' devices
    expect_match 'Transport: posix' devices
}

fabric_exists_on_a_torus() {
    torusctl run --emulate 2x2 -- ucx_info -d >devices
    expect_match 'Device: fabric' devices
}

ucx_info_documents_the_settings() {
    torusctl run -- ucx_info -f >settings
    expect_match '^UCX_TORUS_NODE=' settings
    expect_match '^UCX_TORUS_REPORT=' settings
}

survives_dlclose() {
    torusctl run -- "$(test_program uct_reload -ldl)" \
        "$(realpath "$TORUS_BUILD/ucx/lib")/libuct.so.0" >components
    expect_equal "$(grep -cx torus components)" 2
}

# stays_out PREFIX SETTING
stays_out() {
    env "$2" "$1/bin/ucx_info" -d >devices 2>errors
    expect_match 'Transport: posix' devices
    expect_no_match 'Transport: torus' devices
    expect_equal "$(wc -l <errors)" 1
    expect_match "^torus: not loaded: built for UCX $(ucx_version), but this process has UCX 1\." errors
}

# configure_refuses REGEX OPTION...
configure_refuses() {
    expect_failure "$1" "$TORUS_SOURCE/configure" "--with-ucx=$TORUS_UCX_PREFIX" "${@:2}"
}

configure_refuses_another_version() {
    mkdir -p source/src/uct/base
    touch source/src/uct/base/uct_iface.h
    printf 'define([ucx_ver_%s], %s)\n' major 1 minor 14 patch 77 >source/configure.ac
    configure_refuses "source of UCX 1.14.77, but the UCX in .* is $(ucx_version)" \
        --with-ucx-src=source
}

configure_refuses_another_snapshot() {
    local version
    IFS=. read -ra version < <(ucx_version)
    mkdir -p source/src/uct/{api,base}
    touch source/src/uct/{api/uct.h,base/uct_iface.h}
    printf 'define([ucx_ver_%s], %s)\n' major "${version[0]}" minor "${version[1]}" \
        patch "${version[2]}" >source/configure.ac
    configure_refuses 'their uct/api/uct.h differ' --with-ucx-src=source
}

test_case "ucx_info lists torus" 20 ucx_info_lists_torus
test_case "ucx_info lists fabric on an emulated torus" 20 fabric_exists_on_a_torus
test_case "ucx_info documents the settings" 20 ucx_info_documents_the_settings
test_case "a private libuct that is closed and opened again has torus" 20 survives_dlclose

[[ -n ${TORUS_TEST_OTHER_UCX:-} ]] ||
    skip_case "stays out of another UCX" "TORUS_TEST_OTHER_UCX names no other UCX"
for other in ${TORUS_TEST_OTHER_UCX:-}; do
    test_case "the preload keeps torus out of the UCX in $other" 20 \
        stays_out "$other" "LD_PRELOAD=$TORUS_LIBDIR/libtorus_preload.so"
    test_case "the module itself stays out of the UCX in $other" 20 \
        stays_out "$other" "LD_PRELOAD=$MODULE_FOLDER/libuct_torus.so.0"
done

test_case "configure refuses the source of another version" 60 configure_refuses_another_version
test_case "configure refuses another snapshot of this version" 60 configure_refuses_another_snapshot
long_case "configure asks for the source" 60 configure_refuses 'Name the source .* --with-ucx-src'
long_case "configure refuses a prefix without UCX" 60 configure_refuses 'no /none/bin/ucx_info' --with-ucx=/none
finish
