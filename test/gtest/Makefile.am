if HAVE_GTEST

AM_CPPFLAGS = $(BASE_CPPFLAGS) $(GTEST_CFLAGS)
AM_CFLAGS   = $(BASE_CFLAGS)
AM_CXXFLAGS = $(BASE_CXXFLAGS)
AM_LDFLAGS  = $(UCX_RPATH)

# One program for each layer, with its tests in a folder named as its source.
check_PROGRAMS =
TESTS          = $(check_PROGRAMS)

check_PROGRAMS += test_topology
test_topology_SOURCES = \
	topology/test_fabric_file.cc \
	topology/test_placement.cc \
	topology/test_recognize.cc \
	topology/test_route.cc \
	topology/test_shape.cc
test_topology_LDADD = \
	$(top_builddir)/src/topology/libtopology_tools.la \
	$(top_builddir)/src/topology/libtopology.la \
	$(GTEST_LIBS) -lgtest_main

check_PROGRAMS += test_emu
test_emu_SOURCES = \
	nic/emu_fixture.h \
	nic/test_adapter.cc \
	nic/test_emu.cc \
	nic/test_emu_live.cc
test_emu_LDADD = \
	$(top_builddir)/src/nic/libloader.la \
	$(top_builddir)/src/nic/libudp.la \
	$(top_builddir)/src/nic/libemu.la \
	$(top_builddir)/src/topology/libtopology.la \
	$(GTEST_LIBS) -lgtest_main

check_PROGRAMS += test_protocol
test_protocol_SOURCES = \
	protocol/fixture.h \
	protocol/test_lossless.cc \
	protocol/test_path.cc \
	protocol/test_peer.cc \
	protocol/test_random.cc \
	protocol/test_stream.cc
test_protocol_CPPFLAGS = $(AM_CPPFLAGS) $(UCX_CPPFLAGS) -I$(top_srcdir)/test
test_protocol_LDFLAGS  = $(AM_LDFLAGS) $(SIMULATION_LDFLAGS)
test_protocol_LDADD    = \
	$(top_builddir)/test/sim/libsimulation.la \
	$(GTEST_LIBS) -lgtest_main

check_PROGRAMS += test_base
test_base_SOURCES = \
	base/contest.c \
	base/contest.h \
	base/test_lock.cc
test_base_CPPFLAGS = $(AM_CPPFLAGS) $(UCX_CPPFLAGS)
test_base_LDADD    = \
	$(top_builddir)/src/base/libbase.la \
	$(GTEST_LIBS) -lgtest_main

check_PROGRAMS += test_local
test_local_SOURCES = \
	local/channel.c \
	local/channel.h \
	local/test_post.cc \
	local/test_ring.cc
test_local_CPPFLAGS = $(AM_CPPFLAGS) $(UCX_CPPFLAGS)
test_local_LDFLAGS  = $(AM_LDFLAGS) $(UCX_LDFLAGS) -Wl,--wrap=recvmsg
test_local_LDADD    = \
	$(top_builddir)/src/local/liblocal.la \
	$(top_builddir)/src/base/libbase.la \
	-lucs $(GTEST_LIBS) -lgtest_main

check_PROGRAMS += test_model
test_model_SOURCES = \
	model/atomics.h \
	model/internal.h \
	model/lock.c \
	model/memory.cc \
	model/model.h \
	model/rings.c \
	model/search.cc \
	model/test_model.cc
test_model_CPPFLAGS = $(AM_CPPFLAGS) $(UCX_CPPFLAGS)
test_model_LDFLAGS  = $(AM_LDFLAGS) $(UCX_LDFLAGS)
test_model_LDADD    = -lucs $(GTEST_LIBS) -lgtest_main

check_PROGRAMS += test_uct
test_uct_SOURCES = \
	uct/fixture.cc \
	uct/fixture.h \
	uct/test_arguments.cc \
	uct/test_keys.cc \
	uct/test_one_sided.cc \
	uct/test_peers.cc \
	uct/test_receive.cc \
	uct/test_resources.cc
test_uct_CPPFLAGS = $(AM_CPPFLAGS) $(UCX_CPPFLAGS) \
	-DTORUS_MODULE='"$(abs_top_builddir)/src/uct/torus/.libs/libuct_torus.so"'
test_uct_LDFLAGS  = $(AM_LDFLAGS) $(UCX_LDFLAGS)
test_uct_LDADD    = \
	$(top_builddir)/src/nic/libemu.la \
	$(top_builddir)/src/topology/libtopology.la \
	-luct -lucs -ldl $(GTEST_LIBS) -lgtest_main

endif
