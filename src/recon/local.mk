libhssrecon_a_SOURCES += src/recon/aliasing.c src/recon/aliasing.h src/recon/kspace.c \
	src/recon/method.h src/recon/recon.c
