AM_CPPFLAGS = $(BASE_CPPFLAGS)
AM_CFLAGS   = $(BASE_CFLAGS)

noinst_HEADERS = torus_nic.h

noinst_LTLIBRARIES = libemu.la

libemu_la_SOURCES = \
	emu/emu.h
