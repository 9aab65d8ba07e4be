AC_PREREQ([2.69])
AC_INIT([ucx-torus], [0.2.0])
AC_CONFIG_SRCDIR([src/nic/torus_nic.h])
AC_CONFIG_AUX_DIR([config/aux])
AC_CONFIG_MACRO_DIR([config/m4])
AC_CONFIG_HEADERS([torus_config.h])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall])
AM_SILENT_RULES([yes])

: "${CFLAGS=-O3 -g}" "${CXXFLAGS=-O1}"
AC_PROG_CC
AC_PROG_CXX
AM_PROG_AR
LT_INIT([disable-static])
PKG_PROG_PKG_CONFIG

AM_CONDITIONAL([CROSS_COMPILING], [test "$cross_compiling" = yes])

TORUS_CHECK_UCX
TORUS_CHECK_MPI

PKG_CHECK_MODULES([HWLOC], [hwloc >= 2.0])
PKG_CHECK_MODULES([INIH], [inih])
PKG_CHECK_MODULES([JANSSON], [jansson >= 2.13])
PKG_CHECK_MODULES([MNL], [libmnl])
PKG_CHECK_MODULES([XXHASH], [libxxhash])
PKG_CHECK_MODULES([GTEST], [gtest], [have_gtest=yes], [have_gtest=no])
AM_CONDITIONAL([HAVE_GTEST], [test "$have_gtest" = yes])

AC_ARG_WITH([module-root],
    [AS_HELP_STRING([--with-module-root=DIR],
        [For the preload and for ucx/, which holds the module @<:@LIBDIR@:>@])],
    [], [with_module_root='${libdir}'])
AC_SUBST([modulerootdir], [$with_module_root])

AC_ARG_ENABLE([werror],
    [AS_HELP_STRING([--enable-werror], [Treat compiler warnings as errors])])
warnings="-Wall -Wextra -Wno-unused-parameter"
AS_IF([test "$enable_werror" = yes], [warnings="$warnings -Werror"])
AC_SUBST([BASE_CPPFLAGS], ['-D_GNU_SOURCE -I$(top_srcdir)/src'])
AC_SUBST([BASE_CFLAGS], ["-std=gnu11 -pthread -fvisibility=hidden $warnings"])
AC_SUBST([BASE_CXXFLAGS], ["-std=gnu++17 -pthread $warnings"])
AC_SUBST([SIMULATION_LDFLAGS],
    ['-Wl,--wrap=malloc,--wrap=calloc,--wrap=reallocarray,--wrap=free'])

AC_CONFIG_FILES([
    Makefile
    config/paths.sh
    src/topology/Makefile
    src/base/Makefile
    src/nic/Makefile
    src/nic/ucx-torus.pc
    src/protocol/Makefile
    src/local/Makefile
    src/uct/torus/Makefile
    src/preload/Makefile
    src/torusctl/Makefile
    src/lab/Makefile
    share/Makefile
    test/fuzz/Makefile
    test/sim/Makefile
    test/gtest/Makefile
    bench/simulate/Makefile
])
AC_OUTPUT
