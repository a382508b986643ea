# One non-recursive build. Each directory lists its own files in its local.mk.

BASE_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/include -I$(srcdir)/src -DPKGLIBEXECDIR='"$(pkglibexecdir)"'
AM_CPPFLAGS = $(BASE_CPPFLAGS) $(DEPS_CFLAGS) $(H5_CFLAGS)
AM_CFLAGS = -std=c11 -pthread -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes \
	-Wformat=2 -Wvla -fno-math-errno $(GCC_CFLAGS) $(WERROR) $(SANITIZE)
AM_LDFLAGS = -Wl,--as-needed
ARFLAGS = cr

bin_PROGRAMS =
pkglibexec_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
TESTS = $(check_PROGRAMS)
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = CHANGELOG.md README.md include docs

noinst_LIBRARIES = libhssrecon.a libkernels-plain.a
libhssrecon_a_SOURCES =

# Kernels are written once and compiled for each instruction set: see src/num/kernels.h.
kernel_sources =
KERNEL_CFLAGS = $(AM_CFLAGS) -ffp-contract=fast -ftree-vectorize
libkernels_plain_a_SOURCES = $(kernel_sources)
libkernels_plain_a_CFLAGS = $(KERNEL_CFLAGS)
kernel_libraries = libkernels-plain.a
if X86_64
noinst_LIBRARIES += libkernels-avx2.a libkernels-avx512.a
kernel_libraries += libkernels-avx2.a libkernels-avx512.a
libkernels_avx2_a_SOURCES = $(kernel_sources)
libkernels_avx2_a_CFLAGS = $(KERNEL_CFLAGS) -DHSS_ISA=avx2 -mavx2 -mfma
libkernels_avx512_a_SOURCES = $(kernel_sources)
libkernels_avx512_a_CFLAGS = $(KERNEL_CFLAGS) -DHSS_ISA=avx512 -mavx2 -mfma -mavx512f -mavx512dq \
	-mavx512bw -mavx512vl -mprefer-vector-width=512
endif

PROGRAM_LIBS = libhssrecon.a $(kernel_libraries) $(DEPS_LIBS) -lm
# The default serves the unit tests, each of which is one source file named after its program.
LDADD = $(PROGRAM_LIBS) $(CMOCKA_LIBS)

include src/base/local.mk
include src/num/local.mk
include src/recon/local.mk
include src/recon/fast/local.mk
include src/recon/paper/local.mk
include src/mrd/local.mk
include src/scan/local.mk
include src/export/local.mk
include src/cluster/local.mk
include src/jobs/local.mk
include src/server/local.mk
include src/server/mrd/local.mk
include src/daemon/local.mk
include src/h5/local.mk
include clients/cli/local.mk
include clients/dashboard/local.mk
include clients/python/local.mk
include systemd/local.mk
include tests/local.mk
include tests/fuzz/local.mk
include tests/bench/local.mk
