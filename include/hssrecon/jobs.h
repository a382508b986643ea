/* The durable queue. A job is acknowledged once its file and its row are on disk, and done once its
 * result is. Any thread may call these, and any of them may wait for the disk. */
#ifndef HSSRECON_JOBS_H
#define HSSRECON_JOBS_H

#include <limits.h>

#include "hssrecon/memory.h"
#include "hssrecon/pipeline.h"

enum hss_state {
    HSS_STATE_QUEUED,
    HSS_STATE_RUNNING,
    HSS_STATE_DONE,
    HSS_STATE_FAILED,
    HSS_STATE_CANCELLED,
    HSS_STATE_COUNT,
};

extern const char *const hss_state_names[HSS_STATE_COUNT];

static inline bool hss_state_has_ended(enum hss_state state)
{
    return state >= HSS_STATE_DONE;
}

/* Ids rise in order of arrival. Users see sixteen hexadecimal digits. */
typedef int64_t hss_job_id;

struct hss_job_name {
    char text[17];
};

struct hss_job_name hss_job_name(hss_job_id id);
bool hss_job_id_parse(const char *text, hss_job_id *id);

/* For json_dumps: one line, and 0.1 as 0.1. */
#define HSS_JSON_STYLE (JSON_COMPACT | JSON_REAL_PRECISION(15))

/* A string, even if the message is not UTF-8. */
json_t *hss_error_message_to_json(const struct hss_error *error);

struct hss_jobs_settings {
    const char *directory;  /* needed only during hss_jobs_open */
    uint64_t memory_budget; /* bytes, for all running jobs together */
    uint64_t max_upload;    /* bytes */
    uint64_t max_queue;     /* jobs that have not ended */
    uint64_t min_free_disk; /* bytes; 0 to choose by the size of the disk */
    uint64_t retention;     /* seconds that an ended job is kept; 0 for ever */
};

struct hss_jobs;

/* Locks the state directory and takes up what the last daemon left. Nothing runs yet. */
struct hss_jobs *hss_jobs_open(const struct hss_jobs_settings *settings, struct hss_error *error);
/* The pool and the solver, which may be NULL, must last until hss_jobs_stop. */
bool hss_jobs_start(struct hss_jobs *jobs, struct hss_pool *pool,
                    const struct hss_plane_solver *solver, struct hss_error *error);
/* Puts running jobs back in the queue, refuses new ones, and ends every wait. */
void hss_jobs_stop(struct hss_jobs *jobs);
/* After hss_jobs_stop, and once every upload is closed. */
void hss_jobs_close(struct hss_jobs *jobs);
/* For the handler of a fatal signal: tells the next daemon that this one was not just killed. */
void hss_jobs_mark_crash(const struct hss_jobs *jobs);
/* Fails with the reason why a new job would be refused now. */
bool hss_jobs_accepting(struct hss_jobs *jobs, struct hss_error *error);
/* An empty file with no name on the state directory's disk, or -1. */
int hss_jobs_temporary_file(const struct hss_jobs *jobs, struct hss_error *error);

/* Receiving a scan: begin, write, commit, close. One thread at a time for each upload. */

#define HSS_IDEMPOTENCY_KEY_LIMIT 255

struct hss_submission {
    const struct hss_options *options; /* copied */
    const char *source;                /* "http" or "mrd" */
    const char *idempotency_key;       /* may be NULL */
    uint64_t length;                   /* as announced; 0 if unknown */
};

struct hss_upload;

/* Fails with HSS_UNAVAILABLE (the queue is full), HSS_DISK_FULL, HSS_TOO_LARGE, or HSS_CANCELLED
 * while the daemon stops. */
struct hss_upload *hss_upload_begin(struct hss_jobs *jobs, const struct hss_submission *submission,
                                    struct hss_error *error);
/* Unbuffered: pass large pieces. */
bool hss_upload_write(struct hss_upload *upload, const void *bytes, size_t length,
                      struct hss_error *error);
/* For an MRD stream that may start before it is whole: says that its first `length` bytes, all
 * written, are whole messages. From the first call the job is listed and can be waited for. */
void hss_upload_publish(struct hss_upload *upload, uint64_t length);
/* The input is whole. On success the job is acknowledged, even if it has already failed. */
bool hss_upload_commit(struct hss_upload *upload, struct hss_error *error);
/* Under an idempotency key, the commit may change this to the id of the earlier job. */
hss_job_id hss_upload_id(const struct hss_upload *upload);
/* Always call this. Without a commit, the job stops and leaves nothing behind. */
void hss_upload_close(struct hss_upload *upload);

/* Following a job. These fail with HSS_NOT_FOUND if there is none of that id. */

struct hss_job_status {
    enum hss_state state;
    bool receiving;         /* its input is not yet whole */
    size_t images_done;     /* on disk, in the job's result directory */
    struct hss_error error; /* why it failed, or that it was cancelled */
};

bool hss_jobs_status(struct hss_jobs *jobs, hss_job_id id, struct hss_job_status *status,
                     struct hss_error *error);
/* Returns once the job has ended, or has more than `images_seen` images, or after `seconds`. Fails
 * with HSS_CANCELLED if it would have to wait while the daemon stops. */
bool hss_jobs_wait(struct hss_jobs *jobs, hss_job_id id, size_t images_seen, double seconds,
                   struct hss_job_status *status, struct hss_error *error);
/* The job as docs/api.md shows it. The caller owns the object. */
json_t *hss_jobs_describe(struct hss_jobs *jobs, hss_job_id id, struct hss_error *error);
/* The same as text, which is quicker. The caller frees it. */
char *hss_jobs_describe_text(struct hss_jobs *jobs, hss_job_id id, struct hss_error *error);
/* The job's hss_pipeline.directory. */
bool hss_jobs_result_directory(const struct hss_jobs *jobs, hss_job_id id, char path[PATH_MAX],
                               struct hss_error *error);
/* The upload as it came, open for reading, or -1. */
int hss_jobs_open_input(const struct hss_jobs *jobs, hss_job_id id, struct hss_error *error);

/* Fails with HSS_CONFLICT if the job is done or has failed. */
bool hss_jobs_cancel(struct hss_jobs *jobs, hss_job_id id, struct hss_error *error);
/* Stops the job if need be, and removes it with its files. */
bool hss_jobs_delete(struct hss_jobs *jobs, hss_job_id id, struct hss_error *error);

struct hss_job_filter {
    bool states[HSS_STATE_COUNT];
    hss_job_id before; /* only older jobs */
    size_t limit;
};

/* {"jobs": [...], "next": ...}, newest first. The caller frees the text. */
char *hss_jobs_list(struct hss_jobs *jobs, const struct hss_job_filter *filter,
                    struct hss_error *error);

#endif
