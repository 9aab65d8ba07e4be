#
# The torus transport. ucx-torus's contrib/add-to-ucx made this folder, and
# replaces it when it is run again.
#

AC_ARG_ENABLE([torus],
              [AS_HELP_STRING([--disable-torus],
                              [Leave out the torus transport])],
              [], [enable_torus=yes])

AS_IF([test "x$enable_torus" != xno],
      [AC_CHECK_HEADER([hwloc.h], [], [torus_has_hwloc=no])
       AC_CHECK_LIB([hwloc], [hwloc_topology_set_type_filter], [:],
                    [torus_has_hwloc=no])
       AS_IF([test "x$torus_has_hwloc" = xno],
             [AC_MSG_ERROR([torus needs hwloc 2. Install it, or use --disable-torus.])])
       uct_modules="${uct_modules}:torus"])

AM_CONDITIONAL([HAVE_TORUS], [test "x$enable_torus" != xno])
AC_CONFIG_FILES([src/uct/torus/Makefile])
