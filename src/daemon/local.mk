libhssrecon_a_SOURCES += src/daemon/arguments.c src/daemon/configuration.h \
	src/daemon/configuration_file.c src/daemon/settings.c src/daemon/settings.h

bin_PROGRAMS += hssrecond
hssrecond_SOURCES = src/daemon/main.c src/daemon/signals.c src/daemon/signals.h \
	src/daemon/sockets.c src/daemon/sockets.h
hssrecond_LDADD = $(PROGRAM_LIBS)

EXTRA_DIST += etc/hssrecond.conf

check_PROGRAMS += tests/unit/daemon/configuration_test
