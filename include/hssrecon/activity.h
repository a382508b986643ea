/* What the queue has been doing: its figures, and its events as they happen. */
#ifndef HSSRECON_ACTIVITY_H
#define HSSRECON_ACTIVITY_H

#include "hssrecon/jobs.h"

#define HSS_HISTORY_MINUTES 60
#define HSS_LATENCY_BOUNDS 12

/* In seconds, rising. */
extern const double hss_latency_bounds[HSS_LATENCY_BOUNDS];

/* Since the daemon started. */
struct hss_totals {
    uint64_t submitted, refused, input_bytes, planes;
    uint64_t ended[HSS_STATE_COUNT];
    /* Of jobs done: how many took at most each bound, and their seconds in all. */
    uint64_t latency_within[HSS_LATENCY_BOUNDS];
    double latency_sum;
};

struct hss_statistics {
    double uptime;
    uint64_t jobs[HSS_STATE_COUNT]; /* that are stored */
    struct hss_totals totals;
    uint64_t done_by_minute[HSS_HISTORY_MINUTES]; /* oldest first */
    double jobs_per_minute, planes_per_minute;
    size_t latency_count; /* the recent jobs that the percentiles are of */
    double latency_p50, latency_p90, latency_p99;
    size_t workers, busy_workers;
    uint64_t memory_budget, memory_reserved;
    uint64_t disk_free, disk_total;
};

bool hss_jobs_statistics(struct hss_jobs *jobs, struct hss_statistics *statistics,
                         struct hss_error *error);

/* A reader's place among the events. */
struct hss_subscription {
    struct hss_jobs *jobs;
    uint64_t next;
};

struct hss_subscription hss_jobs_subscribe(struct hss_jobs *jobs);
void hss_subscription_end(struct hss_subscription *subscription);

struct hss_event {
    const char *name; /* a string constant */
    char *json;       /* on one line; the caller frees it */
};

/* Leaves `event` zeroed if none comes within `seconds`. Fails once the daemon stops, or if the
 * reader has fallen so far behind that it missed one. */
bool hss_subscription_next(struct hss_subscription *subscription, double seconds,
                           struct hss_event *event, struct hss_error *error);

#endif
