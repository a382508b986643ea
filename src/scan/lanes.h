/* The threads that carry a run's planes from the input to the results. Each *lane* takes the next
 * plane, has it computed on the pool or by the pipeline's solver, and stores it. They wait for
 * disks and networks, so that the pool's workers never do.
 *
 * These functions are for the thread that runs the pipeline. */
#ifndef HSSRECON_SCAN_LANES_H
#define HSSRECON_SCAN_LANES_H

#include "hssrecon/pipeline.h"
#include "scan/views.h"

/* Where the lanes read and write. It must outlast them, and be whole before the first image. */
struct hss_stores {
    struct hss_scan scan;
    struct hss_journal *journal;
    struct hss_views *views;
    int metrics;
};

/* Of the planes that are done. */
struct hss_tally {
    size_t images, planes, memory_bytes;
    double acceleration; /* NaN before the first */
    enum hss_groups groups;
};

struct hss_lanes;

struct hss_lanes *hss_lanes_create(const struct hss_pipeline *pipeline, struct hss_stores *stores,
                                   struct hss_error *error);
/* Stops the lanes if they are still at work. Returns their tally. */
struct hss_tally hss_lanes_free(struct hss_lanes *lanes);

/* Queues planned frames, whose images follow those before. Fails if a plane of one cannot fit the
 * memory budget. `promised` is how many images there will probably be in all. */
bool hss_lanes_add(struct hss_lanes *lanes, struct hss_frame *const *frames, size_t count,
                   size_t promised, struct hss_error *error);
/* Call this several times a second. Fails once a lane has, or once the run is told to stop. */
bool hss_lanes_tend(struct hss_lanes *lanes, struct hss_error *error);
/* Tends them until every image that was added is written. */
bool hss_lanes_finish(struct hss_lanes *lanes, struct hss_error *error);

/* Reports progress, with a stage that is a string constant. */
void hss_lanes_announce(struct hss_lanes *lanes, const char *stage);

#endif
