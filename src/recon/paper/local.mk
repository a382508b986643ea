# What both learners and the comparators share.
libhssrecon_a_SOURCES += src/num/cg.c src/num/cg.h src/recon/hankel.c src/recon/hankel.h \
	src/recon/hankel_blocks.h src/recon/hankel_kernels.h src/recon/hankel_map.c \
	src/recon/masks.c src/recon/scores.c \
	src/recon/split.c src/recon/split.h src/recon/spokes.c src/recon/spokes.h
kernel_sources += src/recon/hankel_kernels.c
check_PROGRAMS += tests/unit/recon/hankel_test
EXTRA_DIST += tests/unit/recon/lift.h
