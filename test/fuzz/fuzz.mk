# Builds the libFuzzer targets, with ASan and UBSan, in a configured build:
#
#   make -C BUILD/test/fuzz -f Makefile -f SOURCE/test/fuzz/fuzz.mk bin/TARGET

# UCS's offsetof and queues compute with null pointers; ASan catches real ones.
FUZZ_CC := clang -std=gnu11 -O1 -g -pthread -fsanitize=address,undefined \
	-fno-sanitize=null,object-size,pointer-overflow -fno-sanitize-recover=all

# rank.c has the clock, the secrets and the service thread's turns.
FUZZ_CPPFLAGS := $(DEFS) -I$(top_builddir) $(AM_CPPFLAGS) -MMD -MP \
	-DTORUS_DRIVER_DIR='""' -Dclock_gettime=fuzz_clock_gettime \
	-Dgetrandom=fuzz_getrandom
FUZZ_LIBS := $(UCX_LDFLAGS) $(UCX_RPATH) -luct -lucs -ldl $(HWLOC_LIBS) \
	$(INIH_LIBS) $(XXHASH_LIBS) \
	-Wl,--wrap=torus_service_add,--wrap=torus_service_remove

fuzz_objects = $(patsubst $(top_srcdir)/%.c,objects/%.o, \
	$(wildcard $(1:%=$(top_srcdir)/%.c)))

FUZZ_TOPOLOGY := $(call fuzz_objects,$(addprefix src/topology/, \
	fabric_file membership route sections shape))

# peer.c takes the UDP driver's place.
FUZZ_RANK := $(call fuzz_objects,test/fuzz/rank test/fuzz/peer \
	$(patsubst %,src/%/*,base local nic nic/emu protocol uct/torus))
FUZZERS := $(patsubst $(srcdir)/fuzz_%.c,bin/%,$(wildcard $(srcdir)/fuzz_*.c))

fuzzers: $(FUZZERS)

bin/addresses bin/keys bin/packets bin/records: $(FUZZ_RANK)
bin/frames: objects/src/nic/udp/frames.o

objects/src/nic/udp/frames.o: FUZZ_CPPFLAGS += -Dsyscall=fuzz_syscall

$(FUZZERS): bin/%: objects/test/fuzz/fuzz_%.o $(FUZZ_TOPOLOGY)
	mkdir -p $(@D)
	$(FUZZ_CC) -fsanitize=fuzzer -o $@ $^ $(FUZZ_LIBS)

objects/%.o: $(top_srcdir)/%.c
	mkdir -p $(@D)
	$(FUZZ_CC) $(FUZZ_CPPFLAGS) -fsanitize=fuzzer-no-link -c -o $@ $<

-include $(shell find objects -name '*.d' 2>/dev/null)
