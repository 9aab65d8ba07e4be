AM_CPPFLAGS = $(BASE_CPPFLAGS) $(HWLOC_CFLAGS) $(JANSSON_CFLAGS) $(MNL_CFLAGS) \
	-DTORUS_BINDIR='"$(bindir)"' -DTORUS_LIBDIR='"$(modulerootdir)"'
AM_CFLAGS   = $(BASE_CFLAGS)

bin_PROGRAMS = torusctl

torusctl_SOURCES = \
	common.c \
	main.c \
	options.c \
	options.h \
	output.c \
	output.h \
	torusctl.h \
	wait.c \
	wait.h

# Starting, placing and diagnosing jobs
torusctl_SOURCES += \
	job/doctor.c \
	job/doctor.h \
	job/doctor_network.c \
	job/doctor_software.c \
	job/emulation.c \
	job/emulation.h \
	job/env.c \
	job/environment.c \
	job/environment.h \
	job/map.c \
	job/map.h \
	job/map_file.c \
	job/run.c

# This node as a member of a cabled torus
torusctl_SOURCES += \
	node/down.c \
	node/echo.c \
	node/echo.h \
	node/fabric.c \
	node/gossip.c \
	node/gossip.h \
	node/join.c \
	node/nameplate.c \
	node/nameplate.h \
	node/netlink.c \
	node/netlink.h \
	node/node.c \
	node/node.h \
	node/routes.c \
	node/rules.c \
	node/settings.c \
	node/up.c \
	node/watch.c \
	node/wire.c \
	node/wire.h

# Many hosts from one seat
torusctl_SOURCES += \
	cluster/advice.c \
	cluster/discover.c \
	cluster/listen.c \
	cluster/listen.h \
	cluster/remote.c \
	cluster/remote.h \
	cluster/spread.c \
	cluster/spread.h \
	cluster/wiring.c \
	cluster/wiring.h

# Finding faults
torusctl_SOURCES += \
	check/cable.c \
	check/check.c \
	check/check.h \
	check/forwarding.c \
	check/hosts.c \
	check/paths.c \
	check/speed.c

# Looking at a running torus
torusctl_SOURCES += \
	observe/draw.c \
	observe/jobs.c \
	observe/picture.c \
	observe/ping.c \
	observe/prometheus.c \
	observe/sample.c \
	observe/sample.h \
	observe/status.c \
	observe/tables.c \
	observe/top.c \
	observe/trip.c \
	observe/trip.h \
	observe/view.c \
	observe/view.h

# Testing a NIC's driver
torusctl_SOURCES += \
	driver/driver.c \
	driver/mirror.c \
	driver/mirror.h \
	driver/packet.c \
	driver/packet.h \
	driver/refusal.c \
	driver/slots.c \
	driver/tester.c \
	driver/tester.h \
	driver/timing.c \
	driver/traffic.c \
	driver/trials.h \
	driver/wakeup.c

torusctl_LDADD = \
	../nic/libloader.la \
	../nic/libemu.la \
	../nic/libudp.la \
	../topology/libtopology_tools.la \
	../topology/libtopology.la \
	$(HWLOC_LIBS) $(JANSSON_LIBS) $(MNL_LIBS) -lm
