include $(top_srcdir)/config/substitute.am

pkgdata_DATA = profile.sh

systemdunitdir   = $(prefix)/lib/systemd/system
systemdunit_DATA = ucx-torus.service

completiondir = $(datadir)/bash-completion/completions

# The pages are made from the commands' own help, so those must run here.
if !CROSS_COMPILING
man1_MANS = torusctl.1 torus-lab.1
endif

EXTRA_DIST = \
	completion.bash \
	make-man \
	profile.sh.in \
	torus-lab.man.in \
	torusctl.man.in \
	ucx-torus.service.in

CLEANFILES = $(pkgdata_DATA) $(systemdunit_DATA) *.1 *.man

profile.sh: profile.sh.in Makefile
	$(substitute)

ucx-torus.service: ucx-torus.service.in Makefile
	$(substitute)

torusctl.man: torusctl.man.in Makefile
	$(substitute)

torus-lab.man: torus-lab.man.in Makefile
	$(substitute)

torusctl.1: ../src/torusctl/torusctl torusctl.man make-man
	$(AM_V_GEN)$(srcdir)/make-man ../src/torusctl/torusctl torusctl.man >$@.new && mv $@.new $@

torus-lab.1: ../src/lab/torus-lab torus-lab.man make-man
	$(AM_V_GEN)$(srcdir)/make-man ../src/lab/torus-lab torus-lab.man >$@.new && mv $@.new $@

# bash looks for a file with the command's name.
install-data-local:
	$(MKDIR_P) '$(DESTDIR)$(completiondir)'
	$(INSTALL_DATA) $(srcdir)/completion.bash '$(DESTDIR)$(completiondir)/torusctl'
	ln -sf torusctl '$(DESTDIR)$(completiondir)/torus-lab'

uninstall-local:
	rm -f '$(DESTDIR)$(completiondir)/torusctl' '$(DESTDIR)$(completiondir)/torus-lab'
