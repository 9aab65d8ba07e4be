# Builds UCX's own googletest suite against an installed UCX, as two programs,
# "uct" and "ucp", with torus added to its lists of transports. Run it in an
# empty folder, with:
#
#   UCX_SOURCE  UCX's source
#   UCX_FOLDER  the folder ucx/ of a build of ucx-torus for that UCX

ADAPT := $(dir $(MAKEFILE_LIST))ucx_adapt

UCT_TESTS := \
	test_amo test_amo_add_xor test_amo_and_or test_amo_cswap \
	test_amo_fadd_fxor test_amo_fand_for test_amo_swap test_event test_fence \
	test_flush test_many2one_am test_md test_mem test_mm test_p2p_am \
	test_p2p_err test_p2p_mix test_p2p_rma test_peer_failure test_pending \
	test_progress test_stats test_uct_ep test_uct_perf test_zcopy_comp \
	v2/test_uct_query uct_p2p_test uct_test
UCP_TESTS := \
	ucp_test ucp_datatype test_ucp_tag test_ucp_memheap test_ucp_am \
	test_ucp_atomic test_ucp_ep test_ucp_fence test_ucp_mmap \
	test_ucp_peer_failure test_ucp_perf test_ucp_proto test_ucp_request \
	test_ucp_rma test_ucp_rma_mt test_ucp_sockaddr test_ucp_stream \
	test_ucp_tag_cancel test_ucp_tag_match test_ucp_tag_mem_type \
	test_ucp_tag_mt test_ucp_tag_perf test_ucp_tag_probe test_ucp_tag_xfer \
	test_ucp_wakeup test_ucp_wireup test_ucp_worker
COMMON := \
	$(addprefix gtest/common/,main mem_buffer test test_helpers test_perf \
		test_watchdog) \
	$(addprefix gtest/common/googletest/gtest,-death-test -filepath -port \
		-printers -test-part -typed-test) gtest/common/googletest/gtest \
	$(addprefix perf/,libperf libperf_memory libperf_thread uct_tests ucp_tests)

CPPFLAGS := -D_GNU_SOURCE -DHAVE_CONFIG_H -DTOP_SRCDIR='"$(UCX_SOURCE)"' \
	-I. -Igtest -I$(UCX_FOLDER) -I$(UCX_SOURCE)/src
CFLAGS   := -O0 -w -fopenmp
CXXFLAGS := $(CFLAGS) -std=c++11
LDLIBS   := -L$(UCX_FOLDER)/lib -Wl,-rpath,$(UCX_FOLDER)/lib -fopenmp \
	-Wl,--dynamic-list-data -lucp -luct -lucs -lucm -ldl

# The suite has a folder of each name, so the programs go in bin/.
bin/uct: $(UCT_TESTS:%=gtest/uct/%.o) $(COMMON:=.o)
bin/ucp: $(UCP_TESTS:%=gtest/ucp/%.o) $(COMMON:=.o) gtest/uct/uct_test.o
bin/uct bin/ucp:
	mkdir -p bin
	$(CXX) -o $@ $^ $(LDLIBS)

# config.h loses the hardware whose headers need not be installed.
copied: $(ADAPT)
	rm -rf gtest perf
	cp -r $(UCX_SOURCE)/test/gtest gtest
	cp -r $(UCX_SOURCE)/src/tools/perf/lib perf
	grep -Ev 'HAVE_(CUDA|ROCM|ZE|IB|MLX5|TL_|DEVX|RDMACM)' \
		$(UCX_FOLDER)/config.h >config.h
	$(ADAPT) gtest
	touch $@

# Most of the time goes on googletest's headers, so they are compiled once.
precompiled.h.gch: copied
	echo '#include <common/test.h>' >precompiled.h
	$(CXX) $(CPPFLAGS) $(CXXFLAGS) -x c++-header -o $@ precompiled.h

gtest/common/googletest/%.o: copied
	$(CXX) $(CPPFLAGS) $(CXXFLAGS) -c -o $@ $(@:.o=.cc)

gtest/%.o: precompiled.h.gch
	$(CXX) $(CPPFLAGS) $(CXXFLAGS) -include precompiled.h -c -o $@ $(@:.o=.cc)

perf/lib%.o: copied
	$(CC) $(CPPFLAGS) $(CFLAGS) -c -o $@ $(@:.o=.c)

perf/%_tests.o: copied
	$(CXX) $(CPPFLAGS) $(CXXFLAGS) -c -o $@ $(@:.o=.cc)
