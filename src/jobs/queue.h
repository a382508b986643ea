/* What the files of this directory share.
 *
 * A job is in memory from the first byte of its upload until it has ended and that is stored;
 * after that it is only a row. Memory is the truth while it is there.
 *
 * `lock` guards everything in memory and is never held across the disk. `write_lock` orders the
 * writes to the store, and is taken first. */
#ifndef HSSRECON_JOBS_QUEUE_H
#define HSSRECON_JOBS_QUEUE_H

#include <pthread.h>

#include "hssrecon/activity.h"
#include "jobs/layout.h"
#include "jobs/store.h"

/* A job's JSON, kept for a moment, since making it is most of the cost of answering a poll. */
struct description {
    char *json;
    uint64_t revision; /* the queue's, when it was made */
    double expires;
};

struct job {
    struct record record;
    json_t *summary; /* the pipeline's, once the job has ended */
    struct description description;
    size_t holders; /* an upload, a driver, or a request that is about to change it */

    bool listed;       /* users see it, and it may start */
    bool claims_key;   /* another upload under its key waits to see if this one is stored */
    bool acknowledged; /* it has a row; changes only under both locks */
    bool ending;       /* it must not start again */
    bool unsaved;      /* its row is out of date */
    bool removed;      /* its last holder takes its files away */

    uint64_t fed_bytes; /* of whole messages */
    double fed_at;
    bool whole;

    bool driven; /* a thread is running it, or winding down */
    atomic_bool stop;
    size_t memory_reserved, memory_wanted;
    double retry_at;        /* after a full disk: not before this time, */
    uint64_t retry_at_free; /* or this many bytes are free */
};

#define EVENTS_KEPT 1024
#define LATENCIES_KEPT 256

struct minute {
    int64_t number; /* since the daemon began */
    uint64_t jobs, planes;
};

struct activity {
    double began;
    struct hss_totals totals;
    double quiet_until; /* clients retry, so a full queue or disk is logged only now and then */
    struct minute minutes[HSS_HISTORY_MINUTES];
    double latencies[LATENCIES_KEPT];

    size_t subscribers;
    uint64_t event_count;
    struct hss_event events[EVENTS_KEPT];
    pthread_cond_t event_added;
};

struct hss_jobs {
    struct hss_jobs_settings settings;
    struct layout layout;
    struct store *store;
    struct hss_pool *pool; /* NULL until the queue is started */
    const struct hss_plane_solver *solver;
    pthread_t housekeeper;

    pthread_mutex_t write_lock, lock;
    pthread_cond_t changed;     /* a job's state, its images, or memory: what requests wait for */
    pthread_cond_t fed;         /* the input of a job that is being received */
    pthread_cond_t stop_called; /* `stopping` */

    struct job **by_id;
    size_t count, capacity;
    hss_job_id last_id;
    uint64_t revision;           /* rises with each change but that of progress within an image */
    uint64_t positions_revision; /* at which the queue positions were counted */

    size_t width; /* planes that can be solved at once */
    size_t drivers, memory_reserved;
    bool stopping;
    struct activity activity;
};

/* queue.c. Call these with `lock`. */

/* The id must be higher than any before. The caller holds the job. */
struct job *hss_job_add(struct hss_jobs *jobs, const struct record *record,
                        struct hss_error *error);
/* NULL unless it is listed. */
struct job *hss_job_find(const struct hss_jobs *jobs, hss_job_id id);
/* With its queue position. */
const struct record *hss_job_record(struct hss_jobs *jobs, const struct job *job);
/* Listed jobs in a state. */
size_t hss_job_count(const struct hss_jobs *jobs, enum hss_state state);
/* Tells those who wait, and subscribers, that a job's state has changed. */
void hss_job_announce(struct hss_jobs *jobs, const struct job *job);
/* Takes a job out of sight and stops it. */
void hss_job_remove(struct hss_jobs *jobs, struct job *job);

/* queue.c. Call these with neither lock, holding the job. */

void hss_job_release(struct hss_jobs *jobs, struct job *job);
/* Gives the job its row. */
bool hss_job_acknowledge(struct hss_jobs *jobs, struct job *job, struct hss_error *error);
/* Brings the row up to date. If the disk refuses, the housekeeper tries again. */
void hss_job_save(struct hss_jobs *jobs, struct job *job);
/* Does nothing if the job has ended. `cause` and `summary` may be NULL, and are copied. */
void hss_job_end(struct hss_jobs *jobs, struct job *job, enum hss_state state,
                 const struct hss_error *cause, const json_t *summary);

void hss_job_free(struct job *job);

/* scheduler.c */

/* Starts the jobs that should be running. Call it with `lock`. */
void hss_scheduler_dispatch(struct hss_jobs *jobs);
/* A scan may depend on a noise scan sent just before it. So this waits until each earlier running
 * job has ended or shown that it has planes. Call it with `lock`. */
void hss_scheduler_await_noise(struct hss_jobs *jobs, const struct job *job);
/* Waits until the budget has room, and replaces the job's reservation. Call it with `lock`. */
bool hss_scheduler_reserve(struct hss_jobs *jobs, struct job *job, size_t bytes,
                           struct hss_error *error);

/* driver.c */

/* Runs the job on a thread of its own. Call it with `lock`. */
bool hss_driver_start(struct hss_jobs *jobs, struct job *job);

/* recovery.c */

/* How far a running job has come: the contents of its JOB_ATTEMPT. */
struct attempt {
    uint64_t number, planes_done;
    double place; /* in planes, with the finished shares of those under way */
};

/* Loads the queue, judges the jobs that were running, and clears away what was cut off. */
bool hss_recover(struct hss_jobs *jobs, struct hss_error *error);

/* housekeeping.c */

/* The thread that wakes twice a second, until the queue stops. */
void *hss_keep_house(void *argument);

/* activity.c. Call these with `lock`. */

void hss_activity_count_end(struct activity *activity, const struct record *record);
void hss_activity_publish(struct hss_jobs *jobs, const struct job *job);
void hss_activity_publish_removal(struct activity *activity, hss_job_id id);

#endif
