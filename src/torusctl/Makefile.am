AM_CPPFLAGS = $(BASE_CPPFLAGS) \
	-DTORUS_BINDIR='"$(bindir)"' -DTORUS_LIBDIR='"$(libdir)"'
AM_CFLAGS   = $(BASE_CFLAGS)

bin_PROGRAMS = torusctl

torusctl_SOURCES = \
	env.c \
	environment.c \
	environment.h \
	main.c \
	torusctl.h

torusctl_LDADD = \
	../topology/libtopology.la
