bin_PROGRAMS += hssrecon
hssrecon_LDADD = $(PROGRAM_LIBS)
hssrecon_SOURCES = \
	clients/cli/array_scan.c clients/cli/array_scan.h clients/cli/cfl.c clients/cli/cfl.h \
	clients/cli/command.c clients/cli/command.h clients/cli/compare.c clients/cli/comparison.c \
	clients/cli/comparison.h clients/cli/endpoint.c clients/cli/endpoint.h clients/cli/files.c \
	clients/cli/files.h clients/cli/font.c clients/cli/font.h clients/cli/http.c \
	clients/cli/http.h clients/cli/interrupt.c clients/cli/interrupt.h clients/cli/job_text.c \
	clients/cli/job_text.h clients/cli/local.c clients/cli/local.h clients/cli/main.c \
	clients/cli/members.c clients/cli/members.h clients/cli/montage.c clients/cli/montage.h \
	clients/cli/phantom.c clients/cli/remote.c clients/cli/run.c clients/cli/terminal.c \
	clients/cli/terminal.h
EXTRA_DIST += quickstart
