ACLOCAL_AMFLAGS = -I config/m4

SUBDIRS = \
	src/topology \
	src/nic \
	test/gtest

EXTRA_DIST = LICENSE autogen.sh
