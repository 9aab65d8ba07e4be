# Finds the installed UCX and its source, which alone has the headers that a
# transport needs. Sets UCX_CPPFLAGS and UCX_LDFLAGS.
AC_DEFUN([TORUS_CHECK_UCX], [
AC_ARG_WITH([ucx],
    [AS_HELP_STRING([--with-ucx=PREFIX], [The installed UCX @<:@/usr@:>@])],
    [], [with_ucx=/usr])
AC_ARG_WITH([ucx-src],
    [AS_HELP_STRING([--with-ucx-src=DIR], [The source of that UCX])])

AS_MKDIR_P([ucx])
"$with_ucx/bin/ucx_info" -b | grep '^#define' >ucx/config.h

UCX_CPPFLAGS="-isystem \$(top_builddir)/ucx -isystem $with_ucx_src/src"
AS_IF([test "$with_ucx" != /usr], [
    UCX_CPPFLAGS="$UCX_CPPFLAGS -idirafter $with_ucx/include"
    UCX_LDFLAGS="-L$with_ucx/lib -Wl,-rpath,$with_ucx/lib"])
AC_SUBST([UCX_PREFIX], [$with_ucx])
AC_SUBST([UCX_CPPFLAGS])
AC_SUBST([UCX_LDFLAGS])
])
