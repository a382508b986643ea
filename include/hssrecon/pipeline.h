/* A whole scan, from an MRD stream on disk to MRD images on disk. The daemon and `hssrecon run`
 * both call this. */
#ifndef HSSRECON_PIPELINE_H
#define HSSRECON_PIPELINE_H

#include <jansson.h>

#include "hssrecon/recon.h"

struct hss_options;

/* Reconstructs planes somewhere other than on the local pool. */
struct hss_plane_solver {
    /* hss_recon_plane's contract. Called on `width` threads at once, none of them a worker. */
    bool (*solve)(void *context, enum hss_priority priority, struct hss_plane *plane,
                  const struct hss_recon_settings *settings, const struct hss_monitor *monitor,
                  struct hss_plane_report *report, struct hss_error *error);
    size_t (*width)(void *context);
    void *context;
};

/* An input file that is still being received. */
struct hss_feed {
    /* Waits briefly for the file to pass `*length`, then sets that to the bytes of whole messages
     * on disk, and `*complete` once no more will come. Fails if the sender went away too soon. */
    bool (*wait)(void *context, uint64_t *length, bool *complete, struct hss_error *error);
    void *context;
};

struct hss_progress {
    const char *stage; /* a string constant */
    double fraction;
    size_t planes_done, planes, images_done;
};

struct hss_pipeline {
    const char *input;           /* an MRD stream */
    const struct hss_feed *feed; /* NULL when the input is whole */
    /* Receives one MRD stream for each view, and the metrics. A run that finds an earlier one's
     * work here goes on from its finished planes. */
    const char *directory;
    const char *noise_directory; /* noise scans kept for later measurements; may be NULL */
    const struct hss_options *options;
    size_t memory_budget; /* bytes, for this run */

    struct hss_pool *pool;
    const struct hss_plane_solver *solver; /* NULL for the pool */

    const atomic_bool *stop;
    /* From any thread, one call at a time; may be NULL. Images that it counts are on disk. */
    void (*progress)(void *context, const struct hss_progress *progress);
    /* Called on the caller's thread before large allocations, and again if the run needs more.
     * Blocks until `bytes`, which are within the budget, are its own. May be NULL. */
    bool (*reserve)(void *context, size_t bytes, struct hss_error *error);
    void *context;
};

/* Blocks until the results are durable. Call it off the pool.
 *
 * `summary` is the caller's object. Whatever the outcome, it gains what a job shows of its scan:
 * `warnings` (an array of strings), `scan` (sizes, groups, acceleration, memory estimate) and
 * `noise` (which was used). It holds no patient details. */
bool hss_pipeline_run(const struct hss_pipeline *pipeline, json_t *summary,
                      struct hss_error *error);

/* The figures of the planes finished so far in `directory`. The caller owns the object. */
json_t *hss_pipeline_metrics(const char *directory, struct hss_error *error);

#endif
