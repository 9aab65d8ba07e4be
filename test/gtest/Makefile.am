if HAVE_GTEST

AM_CPPFLAGS = $(BASE_CPPFLAGS) $(GTEST_CFLAGS)
AM_CXXFLAGS = $(BASE_CXXFLAGS)

# One program for each layer, with its tests in a folder named as its source.
check_PROGRAMS =
TESTS          = $(check_PROGRAMS)

endif
