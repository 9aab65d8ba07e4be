#!/bin/bash
# Each way that users get ucx-torus ends in a job that torus carries.
source "$(dirname "$0")/lib.sh"

readonly OPTIONS=("--with-ucx=$TORUS_UCX_PREFIX" "--with-ucx-src=$TORUS_UCX_SOURCE")
readonly IN_TREE_VERSION=1.18.1

# made TARGET SUFFIX: prints the path of the file that make makes.
made() {
    local version
    version=$(torusctl --version | awk '{ print $NF }')
    make -s -C "$TORUS_BUILD" "$1" >make.log 2>&1 || fail "$(tail -n 40 make.log)"
    echo "$TORUS_BUILD"/ucx-torus[-_]"$version"*"$2"
}

# quickstart FOLDER
quickstart() {
    env -u TORUS_BUILD "$1/contrib/quickstart" "${OPTIONS[@]}" | tee output
    expect_match "eval .*$PWD/$1/build/prefix/bin/torusctl env" output
    expect_report fabric tx_bytes -gt 10000000
}

a_clone_runs() {
    need_command git
    [[ -e $TORUS_SOURCE/.git ]] || skip "needs a git checkout"
    git clone -q "file://$TORUS_SOURCE" clone
    quickstart clone
}

the_archive_runs() {
    mkdir archive
    tar -xf "$(made dist .tar.gz)" -C archive --strip-components=1
    quickstart archive
}

distcheck() {
    make -s -C "$TORUS_BUILD" -j "$(nproc)" distcheck \
        DISTCHECK_CONFIGURE_FLAGS='CFLAGS=-O1 CXXFLAGS=-O0' | tee output
    expect_match 'archives ready for distribution' output
}

# in_copy_of_machine FUNCTION: runs it as root in a throw-away overlay of /, or
# of TORUS_TEST_ROOT, with this folder as /mnt, no network and no checkout.
in_copy_of_machine() {
    # shellcheck disable=SC2016 # That shell expands them
    unshare --mount --net --uts --ipc --pid --fork --kill-child sh -ec '
        mkdir layer root
        mount -t tmpfs none layer
        mkdir layer/upper layer/work
        mount -t overlay -o "lowerdir=$1,upperdir=layer/upper,workdir=layer/work" none root
        for folder in /run /tmp "$2" "$3"; do
            [ ! -d "root$folder" ] || mount -t tmpfs none "root$folder"
        done
        mount -t proc none root/proc
        mount -t sysfs -o ro none root/sys
        mount --rbind /dev root/dev
        mount -t tmpfs none root/dev/shm
        mount --bind . root/mnt
        cd root
        pivot_root . .
        umount -l .
        cd /mnt
        exec env -i HOME=/root PATH=/usr/sbin:/usr/bin:/sbin:/bin bash -c "$4"
    ' sh "${TORUS_TEST_ROOT:-/}" "$TORUS_SOURCE" "$TORUS_BUILD" \
        "set -e -o pipefail; $(declare -f); $1"
}

what_others_see() {
    bash -lc 'env | grep -v ^_=; ucx_info -d | grep Transport:
        ompi_info --parsable --level 9 --param pml all'
}

use_the_package() {
    local job=(mpirun --allow-run-as-root --oversubscribe) driver
    ip link set lo up
    what_others_see >before
    apt-get install -y --no-install-recommends ./ucx-torus.deb
    what_others_see | diff before -
    expect_equal "$(find /etc -name '*torus*')" ''

    mpicc -o halo /usr/share/doc/ucx-torus/examples/halo.c
    UCX_TORUS_REPORT=/mnt/emulated torusctl run --emulate 2x2x2 -- "${job[@]}" -np 8 ./halo
    torus-lab create 3
    UCX_TORUS_REPORT=/mnt/cabled torusctl run -- torus-lab mpirun ./halo
    torus-lab destroy

    driver=$(pkg-config --variable=driverdir ucx-torus)/libtorus_nic_unix.so
    cc -shared -fPIC /usr/share/doc/ucx-torus/examples/unix_driver.c -o "$driver"
    torusctl driver unix:2x2
    UCX_TORUS_NIC=unix:2x2 UCX_TORUS_REPORT=/mnt/driven torusctl run -- "${job[@]}" -np 4 ./halo
    rm "$driver"

    ln -s /usr/share/ucx-torus/profile.sh /etc/profile.d/ucx-torus.sh
    UCX_TORUS_REPORT=/mnt/default bash -lc "${job[*]} -np 2 ./halo"
    rm /etc/profile.d/ucx-torus.sh
    what_others_see | diff before -

    if command -v systemctl >/dev/null; then
        systemctl enable ucx-torus
        expect_equal "$(systemctl is-enabled ucx-torus)" enabled
        systemctl disable ucx-torus
    fi

    dpkg --purge ucx-torus
    expect_equal "$(find /etc /usr/bin /usr/lib /usr/share -maxdepth 3 -name '*ucx-torus*')" ''
}

the_package_runs() {
    local package
    [[ $TORUS_UCX_PREFIX == /usr ]] || skip "the package is for Debian's UCX"
    need_command dh
    need_command lintian
    package=$(made deb .deb)
    lintian --fail-on error,warning "$package"

    need_namespaces --net --mount
    grep -qw overlay /proc/filesystems || skip "needs overlayfs"
    cp "$package" ucx-torus.deb
    in_copy_of_machine use_the_package
    UCX_TORUS_REPORT=emulated expect_report fabric tx_bytes -gt 10000000
    UCX_TORUS_REPORT=cabled expect_report fabric tx_bytes -gt 1000000
    UCX_TORUS_REPORT=driven expect_report fabric tx_bytes -gt 1000000
    UCX_TORUS_REPORT=default expect_report local tx_messages -gt 0
}

# The least of UCX that runs ucx_perftest, in ./ucx.
build_ucx_with_torus() {
    cp -rH "$(ucx_source "$IN_TREE_VERSION")" source
    "$TORUS_SOURCE/contrib/add-to-ucx" source
    env -C source autoreconf --install
    env -C source ./configure -q "--prefix=$PWD/ucx" CFLAGS=-O0 CXXFLAGS=-O0 \
        --disable-{static,dependency-tracking,logging,debug} \
        --without-{verbs,rdmacm,cuda,rocm,ze,java,go,knem,xpmem,fuse3,bfd,mad}
    make -s -C source -j "$(nproc)" install
}

a_ucx_built_with_torus_loads_it() {
    build_ucx_with_torus >build.log 2>&1 || fail "$(tail -n 40 build.log)"
    PATH=$PWD/ucx/bin:$PATH
    UCX_TLS=torus perftest_pair -t tag_bw -s 4096 -n 1000
    expect_report local tx_bytes -gt 4096000

    # Tools that are built for this UCX must not bring a second module.
    mkdir tools
    env -C tools "$TORUS_SOURCE/configure" -q "--prefix=$PWD/prefix" CFLAGS=-O0 \
        "--with-ucx=$PWD/ucx" "--with-ucx-src=$PWD/source"
    make -s -C tools -j "$(nproc)" install >/dev/null
    prefix/bin/torusctl run --emulate 2x2 -- ucx_info -d >devices
    expect_equal "$(grep -c 'Device: fabric' devices)" 1
}

long_case "a clone runs quickstart" 900 a_clone_runs
long_case "the release archive runs quickstart" 900 the_archive_runs
long_case "make distcheck" 1800 distcheck
long_case "the Debian package is clean, and runs jobs with no checkout" 900 the_package_runs
long_case "UCX $IN_TREE_VERSION built with torus loads it by itself" 1800 a_ucx_built_with_torus_loads_it
finish
