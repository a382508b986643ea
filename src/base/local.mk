libhssrecon_a_SOURCES += src/base/clock.c src/base/error.c src/base/file.c src/base/log.c \
	src/base/memory.c src/base/pool.c src/base/random.c

check_PROGRAMS += tests/unit/base/file_test tests/unit/base/memory_test tests/unit/base/pool_test
