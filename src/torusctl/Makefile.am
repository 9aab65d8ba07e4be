AM_CPPFLAGS = $(BASE_CPPFLAGS) \
	-DTORUS_BINDIR='"$(bindir)"' -DTORUS_LIBDIR='"$(libdir)"'
AM_CFLAGS   = $(BASE_CFLAGS)

bin_PROGRAMS = torusctl

torusctl_SOURCES = \
	emulation.c \
	emulation.h \
	env.c \
	environment.c \
	environment.h \
	main.c \
	run.c \
	torusctl.h

torusctl_LDADD = \
	../nic/libemu.la \
	../topology/libtopology.la
