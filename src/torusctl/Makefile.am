AM_CPPFLAGS = $(BASE_CPPFLAGS)
AM_CFLAGS   = $(BASE_CFLAGS)

bin_PROGRAMS = torusctl

torusctl_SOURCES = \
	main.c \
	torusctl.h

torusctl_LDADD = \
	../topology/libtopology.la
