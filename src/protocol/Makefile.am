AM_CPPFLAGS = $(BASE_CPPFLAGS) $(UCX_CPPFLAGS)
AM_CFLAGS   = $(BASE_CFLAGS)

noinst_LTLIBRARIES = libprotocol.la

libprotocol_la_LDFLAGS = $(UCX_LDFLAGS)
libprotocol_la_LIBADD  = -lucs
libprotocol_la_SOURCES = \
	burst.h \
	congestion.c \
	congestion.h \
	conn.c \
	inbox.c \
	inbox.h \
	internal.h \
	lossless.c \
	outbox.c \
	outbox.h \
	packet.c \
	path.c \
	protocol.c \
	protocol.h \
	receive.c \
	send.c \
	timer.c \
	wire.h
