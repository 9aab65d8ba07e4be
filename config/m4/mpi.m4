# Finds the MPI that uses our UCX, for tests, benchmarks and examples. Nothing
# that is installed links to it. Sets MPI_PREFIX.
AC_DEFUN([TORUS_CHECK_MPI], [
AC_REQUIRE([TORUS_CHECK_UCX])
AC_ARG_WITH([mpi],
    [AS_HELP_STRING([--with-mpi=PREFIX],
        [The Open MPI to test with @<:@beside UCX, or else in PATH@:>@])],
    [AS_IF([test -x "$with_mpi/bin/mpicc"], [],
        [AC_MSG_ERROR([--with-mpi: there is no $with_mpi/bin/mpicc])])],
    [with_mpi=$UCX_PREFIX])
AC_PATH_PROG([torus_mpicc], [mpicc], [], [$with_mpi/bin$PATH_SEPARATOR$PATH])
AC_SUBST([MPI_PREFIX], [${torus_mpicc%/bin/mpicc}])

AS_IF([test -x "$MPI_PREFIX/bin/orterun"], [mpi_is_4=1], [mpi_is_4=0])
AC_DEFINE_UNQUOTED([TORUS_MPI_NEEDS_CARRYING], [$mpi_is_4],
    [1 for Open MPI 4, whose mpirun needs the preload to pass settings on])
])
