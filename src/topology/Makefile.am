AM_CPPFLAGS = $(BASE_CPPFLAGS)
AM_CFLAGS   = $(BASE_CFLAGS)

noinst_LTLIBRARIES = libtopology.la

libtopology_la_SOURCES = \
	membership.h \
	route.c \
	route.h \
	shape.c \
	shape.h
