libhssrecon_a_SOURCES += src/num/fft.c src/num/linalg.c src/num/linalg.h \
	src/num/kernels.c src/num/kernels.h src/num/simd.h \
	src/num/vector_kernels.h
kernel_sources += src/num/vector_kernels.c
