if HAVE_GTEST

AM_CPPFLAGS = $(BASE_CPPFLAGS) $(GTEST_CFLAGS)
AM_CXXFLAGS = $(BASE_CXXFLAGS)
AM_LDFLAGS  = $(UCX_RPATH)

# One program for each layer, with its tests in a folder named as its source.
check_PROGRAMS =
TESTS          = $(check_PROGRAMS)

check_PROGRAMS += test_topology
test_topology_SOURCES = \
	topology/test_fabric_file.cc \
	topology/test_route.cc \
	topology/test_shape.cc
test_topology_LDADD = \
	$(top_builddir)/src/topology/libtopology_tools.la \
	$(top_builddir)/src/topology/libtopology.la \
	$(GTEST_LIBS) -lgtest_main

check_PROGRAMS += test_emu
test_emu_SOURCES = \
	nic/emu_fixture.h \
	nic/test_emu.cc \
	nic/test_emu_live.cc
test_emu_LDADD = \
	$(top_builddir)/src/nic/libemu.la \
	$(top_builddir)/src/topology/libtopology.la \
	$(GTEST_LIBS) -lgtest_main

check_PROGRAMS += test_protocol
test_protocol_SOURCES = \
	protocol/fixture.h \
	protocol/test_path.cc \
	protocol/test_peer.cc \
	protocol/test_random.cc \
	protocol/test_stream.cc
test_protocol_CPPFLAGS = $(AM_CPPFLAGS) $(UCX_CPPFLAGS) -I$(top_srcdir)/test
test_protocol_LDFLAGS  = $(AM_LDFLAGS) $(SIMULATION_LDFLAGS)
test_protocol_LDADD    = \
	$(top_builddir)/test/sim/libsimulation.la \
	$(GTEST_LIBS) -lgtest_main

endif
