AM_CPPFLAGS = $(BASE_CPPFLAGS)
AM_CFLAGS   = $(BASE_CFLAGS)

noinst_HEADERS = torus_nic.h

noinst_LTLIBRARIES = libemu.la libudp.la

libemu_la_SOURCES = \
	emu/emu.c \
	emu/emu.h \
	emu/emu_inbox.c \
	emu/emu_internal.h \
	emu/emu_link.c \
	emu/emu_live.c \
	emu/emu_nic.c \
	emu/emu_parcel.c \
	emu/emu_parcel.h \
	emu/emu_simulated.c \
	emu/emu_socket.c \
	emu/emu_traffic.c

libudp_la_SOURCES = \
	udp/sender.c \
	udp/sender.h \
	udp/socket.h \
	udp/udp.c \
	udp/udp.h
