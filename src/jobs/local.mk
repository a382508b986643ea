libhssrecon_a_SOURCES += src/jobs/activity.c src/jobs/driver.c src/jobs/housekeeping.c \
	src/jobs/jobs.c src/jobs/layout.c src/jobs/layout.h src/jobs/lookup.c src/jobs/queue.c \
	src/jobs/queue.h src/jobs/record.c src/jobs/record.h src/jobs/recovery.c \
	src/jobs/scheduler.c src/jobs/store.c src/jobs/store.h src/jobs/upload.c

check_PROGRAMS += tests/unit/jobs/scheduler_test
