AM_CPPFLAGS = $(BASE_CPPFLAGS) $(UCX_CPPFLAGS)
AM_CFLAGS   = $(BASE_CFLAGS)

noinst_LTLIBRARIES = libbase.la

libbase_la_SOURCES = \
	clock.h \
	crowd.c \
	crowd.h \
	gauge.h \
	iov.h \
	list.h \
	lock.c \
	lock.h \
	peer_end.h \
	pool.h \
	service.c \
	service.h \
	shared.c \
	shared.h \
	tag.h \
	thread.h
