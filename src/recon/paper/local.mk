# What both learners and the comparators share.
libhssrecon_a_SOURCES += src/num/cg.c src/num/cg.h src/num/cg_kernels.h src/num/unroll.h \
	src/recon/hankel.c src/recon/hankel.h \
	src/recon/hankel_blocks.h src/recon/hankel_kernels.h src/recon/hankel_map.c \
	src/recon/hankel_pass.c src/recon/hankel_pass.h \
	src/recon/masks.c src/recon/scores.c \
	src/recon/split.c src/recon/split.h src/recon/spokes.c src/recon/spokes.h
kernel_sources += src/num/cg_kernels.c src/recon/hankel_kernels.c

libhssrecon_a_SOURCES += src/recon/comparators.c src/recon/factors.h src/recon/leading.c \
	src/recon/leading.h

libhssrecon_a_SOURCES += src/recon/paper/encoder.c src/recon/paper/encoder.h \
	src/recon/paper/encoder_kernels.h src/recon/paper/heads.c src/recon/paper/heads.h \
	src/recon/paper/learner.c src/recon/paper/learner.h src/recon/paper/model.c \
	src/recon/paper/model.h src/recon/paper/paper.c src/recon/paper/solver.c \
	src/recon/paper/solver.h src/recon/paper/subspace.c src/recon/paper/subspace.h \
	src/recon/paper/training.c src/recon/paper/training.h
kernel_sources += src/recon/paper/encoder_kernels.c

check_PROGRAMS += tests/unit/num/cg_test tests/unit/recon/hankel_test tests/unit/recon/split_test \
	tests/unit/recon/published_test tests/unit/recon/paper/gradient_test \
	tests/unit/recon/paper/model_test tests/unit/recon/paper/solver_test \
	tests/unit/recon/paper/theory_test
EXTRA_DIST += tests/unit/recon/blobs.h tests/unit/recon/lift.h tests/unit/recon/paper/bench.h
