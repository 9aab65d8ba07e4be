AM_CPPFLAGS = $(BASE_CPPFLAGS) $(UCX_CPPFLAGS) $(HWLOC_CFLAGS)
AM_CFLAGS   = $(BASE_CFLAGS)

noinst_LTLIBRARIES = liblocal.la

liblocal_la_LIBADD  = $(HWLOC_LIBS)
liblocal_la_SOURCES = \
	link.c \
	link.h \
	local.c \
	local.h \
	machine.c \
	machine.h \
	post.c \
	post.h \
	ring.c \
	ring.h
