ACLOCAL_AMFLAGS = -I config/m4

SUBDIRS = \
	src/topology \
	src/base \
	src/nic \
	src/protocol \
	src/local \
	src/uct/torus \
	src/preload \
	src/torusctl \
	test/sim \
	bench/simulate \
	test/gtest

dist_bin_SCRIPTS = src/lab/torus-lab

EXTRA_DIST = \
	.ci \
	.clang-format \
	.clang-tidy \
	.gitignore \
	.shellcheckrc \
	CHANGELOG.md \
	LICENSE \
	autogen.sh \
	bench/cables \
	bench/lib \
	bench/perftest \
	bench/programs \
	bench/speed \
	contrib \
	docs \
	examples \
	test/e2e \
	test/gtest/.clang-tidy \
	test/suites

distclean-local:
	rm -rf ucx programs results
