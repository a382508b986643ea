libhssrecon_a_SOURCES += src/num/fft.c src/num/linalg.c src/num/linalg.h \
	src/num/kernels.c src/num/kernels.h src/num/simd.h \
	src/num/vector_kernels.h
kernel_sources += src/num/vector_kernels.c

# The lengths that hss_fft_quick_size gives for the solver's grids, up to the usual largest.
fft_lengths = 16 32 48 64 80 96 128 160 192 240 256 320 384 400 480 512 640 768 800 960 1024
src/num/fftw-wisdom:
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(FFTWF_WISDOM) -m -n -o $@ $(addprefix cof,$(fft_lengths))
src/num/fft.$(OBJEXT): src/num/fftw-wisdom.inc
BUILT_SOURCES += src/num/fftw-wisdom.inc
CLEANFILES += src/num/fftw-wisdom src/num/fftw-wisdom.inc

check_PROGRAMS += tests/unit/num/fft_test tests/unit/num/linalg_test
