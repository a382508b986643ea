libhssrecon_a_SOURCES += src/mrd/frame.c src/mrd/header.c src/mrd/header_format.c \
	src/mrd/reader.c src/mrd/results.c src/mrd/window.c src/mrd/wire.h src/mrd/writer.c \
	src/mrd/xml.c src/mrd/xml.h

check_PROGRAMS += tests/unit/mrd/header_test tests/unit/mrd/stream_test
