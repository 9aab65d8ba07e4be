AM_CPPFLAGS = $(BASE_CPPFLAGS) $(UCX_CPPFLAGS)
AM_CXXFLAGS = $(BASE_CXXFLAGS)

# Programs that use it link with $(SIMULATION_LDFLAGS).
check_LTLIBRARIES = libsimulation.la

libsimulation_la_LIBADD = \
	$(top_builddir)/src/protocol/libprotocol.la \
	$(top_builddir)/src/nic/libemu.la \
	$(top_builddir)/src/topology/libtopology.la
libsimulation_la_SOURCES = \
	allocation.cc \
	host.cc \
	simulation.h \
	world.cc

EXTRA_DIST = planted_bugs
