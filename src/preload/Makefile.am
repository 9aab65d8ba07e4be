AM_CPPFLAGS = $(BASE_CPPFLAGS) $(UCX_CPPFLAGS) \
	-DTORUS_MODULE_PATH='"$(modulerootdir)/ucx/libuct_torus.so.0"'
AM_CFLAGS   = $(BASE_CFLAGS)

moduleroot_LTLIBRARIES = libtorus_preload.la

libtorus_preload_la_SOURCES = carry.c carry.h preload.c
libtorus_preload_la_LDFLAGS = -module -avoid-version
libtorus_preload_la_LIBADD  = -ldl
