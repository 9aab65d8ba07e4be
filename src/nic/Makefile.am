AM_CPPFLAGS = $(BASE_CPPFLAGS) -DTORUS_DRIVER_DIR='"$(pkglibdir)"'
AM_CFLAGS   = $(BASE_CFLAGS)

# All that a driver is built against
include_HEADERS = torus_nic.h
pkgconfigdir    = $(libdir)/pkgconfig
pkgconfig_DATA  = ucx-torus.pc

noinst_LTLIBRARIES = libemu.la libudp.la libloader.la

libloader_la_LIBADD  = -ldl
libloader_la_SOURCES = \
	adapter.c \
	adapter.h \
	loader.c \
	loader.h

libemu_la_SOURCES = \
	emu/emu.c \
	emu/emu.h \
	emu/emu_driver.c \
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
	udp/driver.c \
	udp/frame_ring.c \
	udp/frame_ring.h \
	udp/frames.c \
	udp/frames.h \
	udp/sender.c \
	udp/sender.h \
	udp/socket.h \
	udp/udp.c \
	udp/udp.h
