ACLOCAL_AMFLAGS = -I config/m4

SUBDIRS = \
	src/topology \
	src/nic \
	src/torusctl \
	test/gtest

EXTRA_DIST = LICENSE autogen.sh
