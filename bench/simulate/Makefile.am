AM_CPPFLAGS = $(BASE_CPPFLAGS) $(UCX_CPPFLAGS) -I$(top_srcdir)/test
AM_CXXFLAGS = $(BASE_CXXFLAGS)

check_PROGRAMS = simulate

simulate_SOURCES = simulate.cc
simulate_LDFLAGS = $(SIMULATION_LDFLAGS) $(UCX_RPATH)
simulate_LDADD   = $(top_builddir)/test/sim/libsimulation.la
