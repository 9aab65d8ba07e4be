AM_CPPFLAGS = $(BASE_CPPFLAGS) $(UCX_CPPFLAGS)
AM_CFLAGS   = $(BASE_CFLAGS)

moduledir          = $(modulerootdir)/ucx
module_LTLIBRARIES = libuct_torus.la

# Lazy binding lets it load into the wrong UCX far enough to say so. It is
# never unloaded, because UCT cannot forget a component.
libuct_torus_la_LDFLAGS = -version-info 0:0:0 $(UCX_LDFLAGS) \
	-Wl,-z,lazy -Wl,-z,nodelete
libuct_torus_la_LIBADD = \
	$(top_builddir)/src/local/liblocal.la \
	$(top_builddir)/src/protocol/libprotocol.la \
	$(top_builddir)/src/nic/libloader.la \
	$(top_builddir)/src/nic/libemu.la \
	$(top_builddir)/src/nic/libudp.la \
	$(top_builddir)/src/topology/libtopology.la \
	$(top_builddir)/src/base/libbase.la \
	-luct -lucs -ldl
libuct_torus_la_SOURCES = \
	torus_access.c \
	torus_access.h \
	torus_am.c \
	torus_amo.c \
	torus_atomic.h \
	torus_backlog.c \
	torus_backlog.h \
	torus_burst.c \
	torus_burst.h \
	torus_compat.h \
	torus_ep.c \
	torus_ep.h \
	torus_event.c \
	torus_event.h \
	torus_fabric.c \
	torus_failure.c \
	torus_flush.c \
	torus_gauge.c \
	torus_gauge.h \
	torus_iface.c \
	torus_iface.h \
	torus_local.c \
	torus_md.c \
	torus_md.h \
	torus_node.c \
	torus_node.h \
	torus_op.c \
	torus_op.h \
	torus_pace.h \
	torus_peer.c \
	torus_peer.h \
	torus_pending.c \
	torus_progress.c \
	torus_progress.h \
	torus_pull.c \
	torus_pull.h \
	torus_query.c \
	torus_query.h \
	torus_record.h \
	torus_region.c \
	torus_region.h \
	torus_report.c \
	torus_report.h \
	torus_rkey.c \
	torus_rkey.h \
	torus_rma.c \
	torus_send.h \
	torus_stream.c \
	torus_stream.h \
	torus_target.c \
	torus_target.h \
	torus_tl.c \
	torus_tl.h \
	torus_version.c \
	torus_version.h
