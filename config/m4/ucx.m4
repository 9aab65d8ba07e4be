# TORUS_CHECK_UCX finds the installed UCX and its source, which alone has the
# headers that a transport needs. It sets:
#
#   UCX_PREFIX, UCX_SOURCE, UCX_VERSION
#   UCX_CPPFLAGS  for the source's headers, as that installation configured them
#   UCX_LDFLAGS   for -luct, -lucs and -lucp
#   UCX_RPATH     for programs. The module has none: it joins the UCX that is
#                 in the process, and must never bring a second one.
#
# A prefix such as conda's holds its own hwloc, libstdc++ and more, so no flag
# names it. They name the build's folder ucx/, which links to UCX's files alone.

AC_DEFUN([TORUS_UCX_FIND_INSTALLED], [
AC_ARG_WITH([ucx],
    [AS_HELP_STRING([--with-ucx=PREFIX],
        [The installed UCX @<:@the one whose ucx_info is in PATH@:>@])],
    [], [with_ucx=yes])
AC_MSG_CHECKING([for UCX])
AS_IF([test "$with_ucx" = yes], [
    with_ucx=`command -v ucx_info` ||
        AC_MSG_ERROR([there is no ucx_info in PATH. Install UCX (Debian: libucx-dev and ucx-utils), or name it with --with-ucx=PREFIX.])
    with_ucx=`realpath "$with_ucx"`
    with_ucx=${with_ucx%/bin/ucx_info}])
test -x "$with_ucx/bin/ucx_info" ||
    AC_MSG_ERROR([there is no $with_ucx/bin/ucx_info. --with-ucx takes the prefix that UCX is installed in.])
UCX_PREFIX=`cd "$with_ucx" && pwd`

UCX_VERSION=`"$UCX_PREFIX/bin/ucx_info" -v |
    sed -n '1s/^[[^0-9]]*\([[0-9]]*\.[[0-9]]*\.[[0-9]]*\).*/\1/p'`
test -n "$UCX_VERSION" ||
    AC_MSG_ERROR(['$UCX_PREFIX/bin/ucx_info -v' prints no version.])
AC_MSG_RESULT([$UCX_VERSION in $UCX_PREFIX])
AS_VERSION_COMPARE([$UCX_VERSION], [1.13.0],
    [AC_MSG_ERROR([UCX $UCX_VERSION is too old: 1.13 or later is needed.])])
AS_CASE([$UCX_VERSION], [1.13.* | 1.18.* | 1.22.*], [],
    [AC_MSG_WARN([ucx-torus is tested with UCX 1.13, 1.18 and 1.22. UCT's internal interfaces change often, so it may not compile for $UCX_VERSION.])])

ucx_libdir=
for dir in lib "lib/`$CC -print-multiarch 2>/dev/null`" lib64; do
    test -f "$UCX_PREFIX/$dir/libuct.so" && ucx_libdir=$UCX_PREFIX/$dir
done
test -n "$ucx_libdir" && test -f "$UCX_PREFIX/include/uct/api/version.h" ||
    AC_MSG_ERROR([$UCX_PREFIX lacks UCX's development files (libuct.so and uct/api/version.h). Debian has them in libucx-dev.])
])


AC_DEFUN([TORUS_UCX_FIND_SOURCE], [
AC_ARG_WITH([ucx-src],
    [AS_HELP_STRING([--with-ucx-src=DIR],
        [The source of that UCX; it need not be configured or built])])
AC_MSG_CHECKING([for the source of UCX $UCX_VERSION])
test -n "$with_ucx_src" ||
    AC_MSG_ERROR([a transport needs headers that UCX does not install. Name the source of UCX $UCX_VERSION with --with-ucx-src=DIR. On Debian, contrib/quickstart fetches it.])
test -f "$with_ucx_src/src/uct/base/uct_iface.h" ||
    AC_MSG_ERROR([$with_ucx_src is not the top of UCX's source: it has no src/uct/base/uct_iface.h.])
ucx_src=`cd "$with_ucx_src" && pwd`

ucx_src_version=`sed -n -E 's/^define..ucx_ver_(major|minor|patch)., *([[0-9]]+).*/\2/p' \
    "$ucx_src/configure.ac" | paste -s -d . -`
test "$ucx_src_version" = "$UCX_VERSION" ||
    AC_MSG_ERROR([$ucx_src is the source of UCX ${ucx_src_version:-(unknown version)}, but the UCX in $UCX_PREFIX is $UCX_VERSION.])

# Every snapshot between two releases has the same version.
for header in uct/api/uct.h uct/api/uct_def.h uct/api/tl.h ucs/config/parser.h; do
    test ! -f "$UCX_PREFIX/include/$header" ||
        cmp -s "$UCX_PREFIX/include/$header" "$ucx_src/src/$header" ||
        AC_MSG_ERROR([$ucx_src is not the source of the UCX in $UCX_PREFIX: both say $UCX_VERSION, but their $header differ.])
done
AC_MSG_RESULT([$ucx_src])
])


# What UCX's own configure would have made, and links to the libraries.
AC_DEFUN([TORUS_UCX_MAKE_FOLDER], [
rm -rf ucx
for dir in uct/api ucp/api lib; do
    AS_MKDIR_P([ucx/$dir])
done
# Its package name and version would replace ours.
"$UCX_PREFIX/bin/ucx_info" -b | grep '^#define' |
    grep -v -E '^#define (PACKAGE|VERSION)' >ucx/config.h ||
    AC_MSG_ERROR(['$UCX_PREFIX/bin/ucx_info -b' prints no configuration.])
cp "$UCX_PREFIX/include/uct/api/version.h" ucx/uct/api/
cp "$UCX_PREFIX/include/ucp/api/ucp_version.h" ucx/ucp/api/
ln -s "$ucx_libdir"/libuc[[mpst]].so* ucx/lib/
test -d "$ucx_libdir/ucx" && ln -s "$ucx_libdir/ucx" ucx/lib/

ucx_dir=`pwd`/ucx
UCX_CPPFLAGS="-isystem $ucx_dir -isystem $ucx_src/src"
UCX_LDFLAGS="-L$ucx_dir/lib -Wl,-rpath-link,$ucx_dir/lib"
UCX_RPATH="-Wl,-rpath,$ucx_dir/lib"
])


AC_DEFUN([TORUS_UCX_TRY_LINK], [
AC_MSG_CHECKING([whether a transport can be built against them])
ucx_save_CPPFLAGS=$CPPFLAGS ucx_save_LDFLAGS=$LDFLAGS ucx_save_LIBS=$LIBS
CPPFLAGS="-D_GNU_SOURCE -DHAVE_CONFIG_H $UCX_CPPFLAGS $CPPFLAGS"
LDFLAGS="$UCX_LDFLAGS $LDFLAGS"
LIBS="-luct -lucs $LIBS"
AC_LINK_IFELSE(
    [AC_LANG_PROGRAM([[#include <uct/base/uct_iface.h>
                       #include <uct/base/uct_md.h>]],
                     [[uct_tl_register(NULL, NULL);]])],
    [AC_MSG_RESULT([yes])],
    [AC_MSG_FAILURE([cannot compile with $ucx_src and link to $ucx_libdir.])])
CPPFLAGS=$ucx_save_CPPFLAGS LDFLAGS=$ucx_save_LDFLAGS LIBS=$ucx_save_LIBS
])


AC_DEFUN([TORUS_CHECK_UCX], [
TORUS_UCX_FIND_INSTALLED
TORUS_UCX_FIND_SOURCE
TORUS_UCX_MAKE_FOLDER
TORUS_UCX_TRY_LINK

AS_VERSION_COMPARE([$UCX_VERSION], [1.22],
    [ucx_finds_plugins=0], [ucx_finds_plugins=1], [ucx_finds_plugins=1])
AC_DEFINE_UNQUOTED([TORUS_UCX_FINDS_PLUGINS], [$ucx_finds_plugins],
    [1 if UCX loads the modules in UCX_PLUGIN_PATH, 0 if they need a preload])
AS_IF([grep -q '^#define uct_MODULES .*:torus\>' ucx/config.h],
    [ucx_has_torus=1], [ucx_has_torus=0])
AC_DEFINE_UNQUOTED([TORUS_UCX_HAS_TORUS], [$ucx_has_torus],
    [1 if UCX was built with torus, and loads its own copy of the module])
AC_DEFINE_UNQUOTED([TORUS_UCX_VERSION], ["$UCX_VERSION"],
    [The UCX that this build is for])

AC_SUBST([UCX_PREFIX])
AC_SUBST([UCX_SOURCE], [$ucx_src])
AC_SUBST([UCX_VERSION])
AC_SUBST([UCX_CPPFLAGS])
AC_SUBST([UCX_LDFLAGS])
AC_SUBST([UCX_RPATH])
])
