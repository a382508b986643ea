/* The state directory.
 *
 *   jobs.sqlite       the rows, and the format version
 *   jobs/ID/input     the upload as it came
 *   jobs/ID/result/   the pipeline's directory
 *   pending/ID        says that jobs/ID is being made or removed, and goes unless it has a row
 *   attempts/ID       says that the job is running, and how far it has come
 *   streams/ID        a running job's input, converted to an MRD stream
 *   noise/, wisdom    noise scans and FFT plans
 *   crashed           left by a fatal signal
 *
 * So a start reads three small directories, however many jobs are stored. */
#ifndef HSSRECON_JOBS_LAYOUT_H
#define HSSRECON_JOBS_LAYOUT_H

#include "hssrecon/jobs.h"

struct layout {
    char root[PATH_MAX];
    int fd; /* of the root; it holds the lock */
};

enum job_file {
    JOB_DIRECTORY,
    JOB_INPUT,
    JOB_RESULT,
    JOB_PENDING,
    JOB_ATTEMPT,
    JOB_STREAM,
};

/* Makes what is missing, and locks it. Either way the layout can be closed. */
bool hss_layout_open(struct layout *layout, const char *root, struct hss_error *error);
void hss_layout_close(struct layout *layout);

/* The root is short enough for every one of these. */
struct path {
    char text[PATH_MAX];
};

struct path hss_layout_path(const struct layout *layout, enum job_file file, hss_job_id id);
struct path hss_layout_noise(const struct layout *layout);
struct path hss_layout_wisdom(const struct layout *layout);

/* Makes a job's directory, pending, and returns its input, open for writing, or -1. */
int hss_layout_create_job(const struct layout *layout, hss_job_id id, struct hss_error *error);
/* Flushes the directories that lead to the input. */
bool hss_layout_sync_job(const struct layout *layout, hss_job_id id, struct hss_error *error);
bool hss_layout_mark_pending(const struct layout *layout, hss_job_id id, struct hss_error *error);
/* These log what they cannot remove, and the next start tries again. */
void hss_layout_remove(const struct layout *layout, enum job_file file, hss_job_id id);
void hss_layout_remove_job(const struct layout *layout, hss_job_id id);

/* Drops the input from the page cache, so that the next upload can have its pages. In a virtual
 * machine, memory that has not been used lately is several times slower to fill. */
void hss_layout_uncache_input(const struct layout *layout, hss_job_id id);

/* Visits the jobs that have a JOB_PENDING, JOB_ATTEMPT or JOB_STREAM. */
typedef bool layout_visitor(void *context, hss_job_id id, struct hss_error *error);
bool hss_layout_each(const struct layout *layout, enum job_file file, layout_visitor *visit,
                     void *context, struct hss_error *error);

/* Safe in a signal handler. */
void hss_layout_mark_crash(const struct layout *layout);
bool hss_layout_take_crash_mark(const struct layout *layout);

struct disk_space {
    uint64_t free, total; /* bytes; 0 if the disk does not answer */
};

struct disk_space hss_layout_space(const struct layout *layout);

#endif
