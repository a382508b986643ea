libhssrecon_a_SOURCES += src/scan/option_table.c src/scan/options.c
check_PROGRAMS += tests/unit/scan/options_test
