libhssrecon_a_SOURCES += src/h5/import.c src/h5/protocol.h src/h5/spawn.c src/h5/spawn.h

pkglibexec_PROGRAMS += hssrecon-h5
hssrecon_h5_SOURCES = src/h5/helper/confine.c src/h5/helper/fastmri.c src/h5/helper/heap.c \
	src/h5/helper/helper.h src/h5/helper/ismrmrd.c src/h5/helper/library.c src/h5/helper/main.c \
	src/h5/helper/source.c src/h5/helper/write.c
# No numerical library: OpenBLAS starts threads, and maps more than the helper may have.
hssrecon_h5_LDADD = libhssrecon.a $(H5_LIBS) -lexpat -lm
