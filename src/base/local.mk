libhssrecon_a_SOURCES += src/base/clock.c src/base/error.c src/base/file.c src/base/log.c \
	src/base/memory.c src/base/pool.c src/base/random.c
