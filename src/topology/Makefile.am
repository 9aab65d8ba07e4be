AM_CPPFLAGS = $(BASE_CPPFLAGS)
AM_CFLAGS   = $(BASE_CFLAGS)

noinst_LTLIBRARIES = libtopology.la libtopology_tools.la

# Goes into the UCT module, so it needs libc alone.
libtopology_la_SOURCES = \
	membership.c \
	membership.h \
	record.h \
	route.c \
	route.h \
	shape.c \
	shape.h

libtopology_tools_la_CPPFLAGS = $(AM_CPPFLAGS) $(INIH_CFLAGS) $(XXHASH_CFLAGS)
libtopology_tools_la_LIBADD   = $(INIH_LIBS) $(XXHASH_LIBS)
libtopology_tools_la_SOURCES  = \
	fabric_file.c \
	fabric_file.h \
	placement.c \
	placement.h \
	recognize.c \
	recognize.h \
	sections.c \
	sections.h \
	steer.c \
	steer.h
