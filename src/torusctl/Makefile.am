AM_CPPFLAGS = $(BASE_CPPFLAGS) $(MNL_CFLAGS) \
	-DTORUS_BINDIR='"$(bindir)"' -DTORUS_LIBDIR='"$(libdir)"'
AM_CFLAGS   = $(BASE_CFLAGS)

bin_PROGRAMS = torusctl

torusctl_SOURCES = \
	emulation.c \
	emulation.h \
	env.c \
	environment.c \
	environment.h \
	main.c \
	run.c \
	torusctl.h

# The cabled torus
torusctl_SOURCES += \
	check.c \
	check.h \
	check_cable.c \
	check_forwarding.c \
	check_paths.c \
	down.c \
	echo.c \
	echo.h \
	gossip.c \
	gossip.h \
	join.c \
	nameplate.c \
	nameplate.h \
	netlink.c \
	netlink.h \
	node.c \
	node.h \
	routes.c \
	rules.c \
	settings.c \
	status.c \
	up.c \
	watch.c \
	wire.c \
	wire.h

torusctl_LDADD = \
	../nic/libemu.la \
	../topology/libtopology_tools.la \
	../topology/libtopology.la \
	$(MNL_LIBS)
