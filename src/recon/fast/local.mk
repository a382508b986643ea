libhssrecon_a_SOURCES += src/recon/fast/encoding.c src/recon/fast/encoding.h \
	src/recon/fast/encoding_kernels.h src/recon/fast/fast.c src/recon/fast/fast.h \
	src/recon/fast/fill.c src/recon/fast/fill.h \
	src/recon/fast/grid.h src/recon/fast/maps.c src/recon/fast/maps.h \
	src/recon/fast/maps_kernels.h src/recon/fast/operator.c src/recon/fast/operator.h \
	src/recon/fast/ridge.c src/recon/fast/ridge.h src/recon/fast/ridge_kernels.h \
	src/recon/fast/samples.c src/recon/fast/samples.h src/recon/fast/system.c \
	src/recon/fast/system.h
kernel_sources += src/recon/fast/encoding_kernels.c src/recon/fast/maps_kernels.c \
	src/recon/fast/ridge_kernels.c

check_PROGRAMS += tests/unit/recon/fast/fast_test tests/unit/recon/fast/system_test
EXTRA_DIST += tests/unit/recon/fast/head.h
