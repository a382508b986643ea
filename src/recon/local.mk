libhssrecon_a_SOURCES += src/recon/kspace.c src/recon/method.h src/recon/recon.c
