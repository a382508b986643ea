EXTRA_DIST += tests/fuzz/run tests/fuzz/seeds.py

# Only clang links the targets, but `make check` compiles them, so that they keep up.
check_LIBRARIES = libfuzz-targets.a
libfuzz_targets_a_SOURCES = tests/fuzz/configuration.c tests/fuzz/fuzz.h tests/fuzz/header.c \
	tests/fuzz/options.c tests/fuzz/stream.c

fuzz-%: tests/fuzz/%.o libhssrecon.a $(kernel_libraries)
	$(AM_V_CCLD)$(LINK) -fsanitize=fuzzer $< $(PROGRAM_LIBS)
