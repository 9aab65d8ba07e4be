include $(top_srcdir)/config/substitute.am

bin_SCRIPTS = torus-lab

labdir        = $(pkgdatadir)/lab
dist_lab_DATA = cables.sh create.sh faults.sh run.sh

EXTRA_DIST = torus-lab.in
CLEANFILES = torus-lab

torus-lab: torus-lab.in Makefile
	$(substitute) && chmod +x $@
