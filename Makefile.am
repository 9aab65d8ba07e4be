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
	src/lab \
	share \
	test/fuzz \
	test/sim \
	bench/simulate \
	test/gtest

dist_doc_DATA = CHANGELOG.md LICENSE README.md

examplesdir        = $(docdir)/examples
dist_examples_DATA = examples/halo.c examples/unix_driver.c

EXTRA_DIST = \
	.ci \
	.clang-format \
	.clang-tidy \
	.gitignore \
	.shellcheckrc \
	autogen.sh \
	bench/cables \
	bench/lib \
	bench/lossless \
	bench/perftest \
	bench/programs \
	bench/speed \
	contrib \
	debian \
	docs \
	examples \
	test/e2e \
	test/gtest/.clang-tidy \
	test/suites

# The manual keeps its layout, so that its links work.
install-data-local:
	$(MKDIR_P) '$(DESTDIR)$(docdir)/docs/images'
	$(INSTALL_DATA) $(srcdir)/docs/*.md '$(DESTDIR)$(docdir)/docs'
	$(INSTALL_DATA) $(srcdir)/docs/images/*.svg '$(DESTDIR)$(docdir)/docs/images'

uninstall-local:
	for file in `cd $(srcdir) && echo docs/*.md docs/images/*.svg`; do \
		rm -f '$(DESTDIR)$(docdir)'/$$file; \
	done

AM_DISTCHECK_CONFIGURE_FLAGS = \
	--with-ucx='$(UCX_PREFIX)' --with-ucx-src='$(UCX_SOURCE)'

# From the release archive, so that the source folder is left as it is.
deb: dist
	@test '$(UCX_PREFIX)' = /usr || { echo "The package is for Debian's UCX;" \
		"for the one in $(UCX_PREFIX), use 'make install'." >&2; exit 1; }
	rm -rf $(distdir)
	tar -xf $(distdir).tar.gz
	cd $(distdir) && env -u MAKEFLAGS -u MAKELEVEL UCX_SOURCE='$(UCX_SOURCE)' \
		dpkg-buildpackage --build=binary --no-sign
	rm -rf $(distdir)

.PHONY: deb

distclean-local:
	rm -rf ucx programs results suites
