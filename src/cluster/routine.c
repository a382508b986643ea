#include "cluster/routine.h"

#include "hssrecon/clock.h"

static void *repeat(void *argument)
{
    struct hss_routine *routine = argument;
    pthread_mutex_lock(&routine->lock);
    while (!routine->stopping) {
        routine->woken = false;
        pthread_mutex_unlock(&routine->lock);
        double rest = routine->step(routine->context);
        pthread_mutex_lock(&routine->lock);
        if (rest > 0 && !routine->woken && !routine->stopping)
            hss_cond_wait_until(&routine->changed, &routine->lock, hss_clock_steady() + rest);
    }
    pthread_mutex_unlock(&routine->lock);
    return NULL;
}

bool hss_routine_start(struct hss_routine *routine, const char *name, hss_routine_step *step,
                       void *context, struct hss_error *error)
{
    *routine = (struct hss_routine){.step = step,
                                    .context = context,
                                    .lock = PTHREAD_MUTEX_INITIALIZER,
                                    .changed = PTHREAD_COND_INITIALIZER};
    if (pthread_create(&routine->thread, NULL, repeat, routine) != 0)
        return hss_fail(error, HSS_OUT_OF_MEMORY, "cannot start the thread %s", name);
    pthread_setname_np(routine->thread, name);
    routine->started = true;
    return true;
}

void hss_routine_wake(struct hss_routine *routine)
{
    pthread_mutex_lock(&routine->lock);
    routine->woken = true;
    pthread_cond_signal(&routine->changed);
    pthread_mutex_unlock(&routine->lock);
}

void hss_routine_stop(struct hss_routine *routine)
{
    if (!routine->started)
        return;
    pthread_mutex_lock(&routine->lock);
    routine->stopping = true;
    pthread_cond_signal(&routine->changed);
    pthread_mutex_unlock(&routine->lock);
    pthread_join(routine->thread, NULL);
    routine->started = false;
}
