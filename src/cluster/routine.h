/* A thread that repeats one step until it is stopped. */
#ifndef HSSRECON_CLUSTER_ROUTINE_H
#define HSSRECON_CLUSTER_ROUTINE_H

#include <pthread.h>

#include "hssrecon/error.h"

/* Returns the seconds to rest before the next step. */
typedef double hss_routine_step(void *context);

struct hss_routine {
    hss_routine_step *step;
    void *context;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool started, woken, stopping;
};

bool hss_routine_start(struct hss_routine *routine, const char *name, hss_routine_step *step,
                       void *context, struct hss_error *error);
/* Cuts the present or the next rest short. */
void hss_routine_wake(struct hss_routine *routine);
/* Waits for the present step. Also fine on a zeroed struct. */
void hss_routine_stop(struct hss_routine *routine);

#endif
