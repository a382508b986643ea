libhssrecon_a_SOURCES += src/num/cg.c src/num/cg.h src/recon/hankel.h src/recon/split.h
