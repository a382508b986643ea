libhssrecon_a_SOURCES += src/scan/arrays.c src/scan/arrays.h src/scan/centre.c \
	src/scan/coils.c src/scan/coils.h src/scan/combine.c src/scan/combine.h src/scan/coverage.c \
	src/scan/digest.h src/scan/donors.c src/scan/extent.c src/scan/extent.h src/scan/frame.c \
	src/scan/image.c src/scan/image.h src/scan/image_head.c src/scan/image_head.h \
	src/scan/index.c src/scan/journal.c src/scan/journal.h src/scan/lanes.c src/scan/lanes.h \
	src/scan/layout.c src/scan/line_reader.c src/scan/line_reader.h src/scan/loader.c \
	src/scan/loader.h src/scan/magnitude.c src/scan/metrics.c src/scan/metrics.h \
	src/scan/noise.c src/scan/noise.h src/scan/option_table.c src/scan/options.c \
	src/scan/parallel.c src/scan/parallel.h src/scan/piece.c src/scan/piece.h \
	src/scan/pipeline.c src/scan/plan.c src/scan/plan.h src/scan/plane.c src/scan/plane.h \
	src/scan/readouts.c src/scan/readouts.h src/scan/reference.c src/scan/reference.h \
	src/scan/scan.h src/scan/spool.c src/scan/spool.h src/scan/summary.c src/scan/summary.h \
	src/scan/survey.c src/scan/views.c src/scan/views.h
check_PROGRAMS += tests/unit/scan/extent_test tests/unit/scan/options_test \
	tests/unit/scan/pipeline_test
