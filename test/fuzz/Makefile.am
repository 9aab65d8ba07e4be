# These need clang, so fuzz.mk builds them, and only on request.

AM_CPPFLAGS = $(BASE_CPPFLAGS) $(UCX_CPPFLAGS) $(HWLOC_CFLAGS)

EXTRA_DIST = \
	fuzz.h \
	fuzz.mk \
	fuzz_addresses.c \
	fuzz_fabric_file.c \
	fuzz_frames.c \
	fuzz_keys.c \
	fuzz_packets.c \
	fuzz_records.c \
	peer.c \
	peer.h \
	rank.c \
	rank.h \
	seeds

clean-local:
	rm -rf bin objects

distclean-local:
	rm -rf corpus failed-*
