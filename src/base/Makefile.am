noinst_HEADERS = \
	clock.h \
	list.h \
	peer_end.h \
	pool.h
