#!/bin/bash
# What "make install" puts beside the module. test_release.sh has the packages.

# shellcheck source=test/e2e/lab.sh
source "$(dirname "$0")/lab.sh"

readonly SHARE=$TORUS_PREFIX/share
readonly UNIT=$TORUS_PREFIX/lib/systemd/system/ucx-torus.service

commands_of() {
    "$1" --help | awk '/^Example/ { exit } /^  [a-z]/ { print $1 }'
}

# Those that getopt takes: it lists them as what an empty name might mean.
options_of() {
    { LC_ALL=C torusctl "$1" --=x 2>&1 || true; } | grep -oE "'--[a-z-]+'" | tr -d "'"
}

uninstall_leaves_nothing() {
    make -s -C "$TORUS_BUILD" install DESTDIR="$PWD/root" >/dev/null
    [[ -x root$TORUS_PREFIX/bin/torusctl ]] || fail "torusctl was not installed"
    expect_equal "$(find root ! -type d ! -path "root$TORUS_PREFIX/*")" ''
    make -s -C "$TORUS_BUILD" uninstall DESTDIR="$PWD/root" >/dev/null
    expect_equal "$(find root ! -type d)" ''
}

nothing_needs_the_build_folder() {
    local file
    for file in "$TORUS_PREFIX/bin/torusctl" $(find "$TORUS_LIBDIR" -type f -name '*.so*'); do
        readelf -d "$file"
    done >sections
    expect_match 'NEEDED.*libuct' sections
    expect_no_match "PATH.*$TORUS_BUILD/(ucx|src)" sections
}

versions_agree() {
    local version
    version=$(torusctl --version | awk '{ print $NF }')
    expect_equal "$(torus-lab --version)" "torus-lab (ucx-torus) $version"
    expect_equal "$(awk 'NR == 1 { print $2 }' "$TORUS_SOURCE/debian/changelog")" "($version)"
    expect_equal "$(grep -m 1 '^## ' "$TORUS_SOURCE/CHANGELOG.md")" "## $version"
}

# render PROGRAM: writes its man page to the file "page".
render() {
    need_command groff
    groff -man -ww -Tascii -P-cbou -rLL=300n "$SHARE/man/man1/$1.1" >page 2>warnings
    expect_no_match . warnings
    expect_no_match '@[A-Za-z_]+@' page
}

torusctl_page_has_every_option() {
    local command option
    render torusctl
    for command in $(commands_of torusctl); do
        sed -n "/^   $command\$/,/^       Example/p" page >section
        expect_match "torusctl $command" section
        for option in $(options_of "$command" | grep -vx -- --help); do
            expect_match "^ +$option( |\$)" section
        done
    done
    expect_match '^ +--dry-run' page
}

lab_page_has_every_command() {
    local command
    render torus-lab
    for command in $(commands_of torus-lab) --no-offloads; do
        expect_match "^ +$command( |\$)" page
    done
}

# completions WORD...: prints what Tab offers for the last, on one line.
completions() {
    COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) COMPREPLY=()
    (
        set +eE +o pipefail # As in an interactive shell
        trap - ERR
        # shellcheck source=share/completion.bash
        source "$SHARE/bash-completion/completions/$1"
        _torus_complete "$1" "${*: -1}" "${*: -2:1}"
        echo "${COMPREPLY[*]}"
    )
}

tab_completes() {
    expect_equal "$(completions torusctl '')" "$(commands_of torusctl | xargs)"
    expect_equal "$(completions torusctl 'do')" 'down doctor'
    expect_equal "$(completions torusctl --v)" --version
    expect_equal "$(completions torusctl up --w)" --watch
    expect_equal "$(completions torusctl up fabric)" ''
    expect_equal "$(completions torusctl run --name a --e)" --emulate
    expect_equal "$(completions torusctl run -- mpirun --e)" ''
    expect_equal "$(completions torus-lab --n)" --name
    expect_equal "$(completions torus-lab --name a de)" destroy
    expect_equal "$(completions torus-lab create 3 --no)" '--no-offloads --no-up'
    expect_equal "$(completions torus-lab cut --)" '--help --silent'
}

unit_is_valid() {
    need_command systemd-analyze
    printf '[Service]\nExecStart=/bin/true\n' >plain.service
    systemd-analyze verify ./plain.service || skip "systemd-analyze does not work here"
    systemd-analyze verify --man=no "$UNIT" 2>&1 | tee output
    expect_no_match ucx-torus output
}

# Runs the unit's command as systemd would, with no capabilities but the unit's.
unit_joins_and_watches() {
    local command capabilities watcher
    make_lab 2 --no-up
    on n1 torusctl up "$(torus-lab file)"
    read -ra command < <(sed -n "s|/etc/torus/fabric.ini|$(torus-lab file)|
        s/ \$UP_OPTIONS//; s/^ExecStart=//p" "$UNIT")
    capabilities=$(sed -n 's/ \?CAP_/,+/g; s/^CapabilityBoundingSet=//p' "$UNIT")
    on n0 setpriv --no-new-privs "--bounding-set=-all${capabilities,,}" \
        "${command[@]}" >log 2>&1 &
    watcher=$!

    eventually answers n1 "$(address 0)"
    torus-lab cut --silent n1 xp
    eventually grep -q 'is dead' log
    on n0 torusctl down
    wait "$watcher" # A failure would have systemd join again
    expect_no_match 'torusctl up:' log
}

# With nothing set but what a login sets, on a ring that tcp cannot cross.
site_default_carries_a_job() {
    make_lab 4
    # shellcheck disable=SC2016 # That shell expands them
    sh -ec '. "$1"; shift; exec "$@"' sh "$SHARE/ucx-torus/profile.sh" \
        torus-lab mpirun "$(mpi_program examples/halo.c)"
    expect_report fabric tx_bytes -gt 5000000
}

# The cheap half of test_release.sh's case, which builds that UCX.
ucx_tree_gets_every_source() {
    mkdir -p ucx/src/uct
    cp "$TORUS_UCX_SOURCE"/src/uct/{configure.m4,Makefile.am} ucx/src/uct
    "$TORUS_SOURCE/contrib/add-to-ucx" ucx
    cp -r ucx once
    "$TORUS_SOURCE/contrib/add-to-ucx" ucx
    diff -r once ucx
    expect_match '^m4_include.*src/uct/torus/configure.m4' ucx/src/uct/configure.m4
    expect_match '^SUBDIRS = \. torus ' ucx/src/uct/Makefile.am

    cd ucx/src/uct/torus
    awk '/SOURCES \+= .*\.c$/ { print $3 }' Makefile.am |
        xargs cc -M -D_GNU_SOURCE -DHAVE_CONFIG_H -Isrc "-I$TORUS_BUILD/ucx" \
            "-I$TORUS_UCX_SOURCE/src" >needed
    expect_match '^ring\.o:' needed
    expect_failure "not the top of UCX's source" "$TORUS_SOURCE/contrib/add-to-ucx" .
}

test_case "uninstall leaves nothing" 90 uninstall_leaves_nothing
test_case "nothing installed needs the build folder" 10 nothing_needs_the_build_folder
test_case "the versions agree" 10 versions_agree
test_case "torusctl's man page has every option" 20 torusctl_page_has_every_option
test_case "torus-lab's man page has every command" 20 lab_page_has_every_command
test_case "Tab completes commands and options" 20 tab_completes
test_case "the systemd unit is valid" 30 unit_is_valid
test_case "the unit's command joins and watches" 40 unit_joins_and_watches
test_case "the site default carries a job on a ring" 90 site_default_carries_a_job
test_case "add-to-ucx copies every source, and can be repeated" 60 ucx_tree_gets_every_source
finish
