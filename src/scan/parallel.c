#include "scan/parallel.h"

#include <pthread.h>

#include "hssrecon/memory.h"

#define BODIES_PER_LANE_AND_STEP ((size_t)16)

struct attempt {
    hss_fallible_body *body;
    void *context;
    size_t first, failed;
    pthread_mutex_t lock;
    struct hss_error *error;
};

static void try_body(void *context, size_t index, size_t lane)
{
    struct attempt *attempt = context;
    struct hss_error error;
    index += attempt->first;
    if (attempt->body(attempt->context, index, lane, &error))
        return;
    pthread_mutex_lock(&attempt->lock);
    if (index < attempt->failed) {
        attempt->failed = index;
        *attempt->error = error;
    }
    pthread_mutex_unlock(&attempt->lock);
}

bool hss_parallel_try(size_t count, hss_fallible_body *body, void *context,
                      const struct hss_monitor *monitor, struct hss_error *error)
{
    struct attempt attempt = {body, context, 0, SIZE_MAX, PTHREAD_MUTEX_INITIALIZER, error};
    size_t batch = monitor ? BODIES_PER_LANE_AND_STEP * hss_parallel_lanes() : count;
    for (; attempt.first < count && attempt.failed == SIZE_MAX; attempt.first += batch) {
        if (monitor && !hss_monitor_step(monitor, "read", 0, error))
            return false;
        hss_parallel(hss_size_min(batch, count - attempt.first), try_body, &attempt);
    }
    return attempt.failed == SIZE_MAX;
}
