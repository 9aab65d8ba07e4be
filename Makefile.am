ACLOCAL_AMFLAGS = -I config/m4

SUBDIRS = \
	src/topology \
	src/nic \
	src/preload \
	src/torusctl \
	test/gtest

EXTRA_DIST = LICENSE autogen.sh
