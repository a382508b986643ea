/* The worker threads. A worker takes whole tasks, most urgent first; one with no task joins the
 * parallel loops of the others. So many planes take a core each, and a lone plane takes them all.
 */
#ifndef HSSRECON_POOL_H
#define HSSRECON_POOL_H

#include <stdatomic.h>
#include <stddef.h>

#include "hssrecon/error.h"

enum hss_priority {
    HSS_PRIORITY_URGENT,
    HSS_PRIORITY_NORMAL,
    HSS_PRIORITY_BATCH,
    HSS_PRIORITY_COUNT,
};

/* How long work is watched and stopped. Any member may be NULL, and so may the monitor. */
struct hss_monitor {
    const atomic_bool *stop;
    /* `stage` is a string constant; `fraction` is of the whole piece of work. */
    void (*progress)(void *context, const char *stage, double fraction);
    void *context;
};

/* Long work calls this several times a second, outside parallel loops. It reports progress, lets
 * more urgent tasks run on this thread, and fails with HSS_CANCELLED once told to stop. */
bool hss_monitor_step(const struct hss_monitor *monitor, const char *stage, double fraction,
                      struct hss_error *error);

struct hss_pool;

/* The cores that this process may run on. */
size_t hss_usable_cores(void);

/* With no workers, tasks run on their callers' threads. */
struct hss_pool *hss_pool_create(size_t workers, struct hss_error *error);
/* Every hss_pool_run must have returned. */
void hss_pool_destroy(struct hss_pool *pool);
size_t hss_pool_workers(const struct hss_pool *pool);
/* Workers that hold a task. */
size_t hss_pool_busy(struct hss_pool *pool);

typedef bool hss_task(void *context, struct hss_error *error);

/* Runs the task on a worker and returns its outcome; called from a worker, runs it there. A task
 * that is still waiting when `monitor` says stop is dropped, with HSS_CANCELLED. */
bool hss_pool_run(struct hss_pool *pool, enum hss_priority priority,
                  const struct hss_monitor *monitor, hss_task *task, void *context,
                  struct hss_error *error);

/* `lane` is below hss_parallel_lanes(), and no two bodies of a loop run in one lane at once: use it
 * to pick scratch space. Lanes differ from run to run, so keep partial sums by `index`. */
typedef void hss_loop_body(void *context, size_t index, size_t lane);

size_t hss_parallel_lanes(void);
/* Calls the body for each index below `count`, sharing them with idle workers. Off the pool, or
 * within another loop, it is a plain loop in lane 0. */
void hss_parallel(size_t count, hss_loop_body *body, void *context);

#endif
