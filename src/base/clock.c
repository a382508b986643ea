#include "hssrecon/clock.h"

#include <time.h>

static double read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

double hss_clock_steady(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

double hss_clock_wall(void)
{
    return read_clock(CLOCK_REALTIME);
}

void hss_cond_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, double deadline)
{
    struct timespec until = {.tv_sec = (time_t)deadline};
    until.tv_nsec = (long)(1e9 * (deadline - (double)until.tv_sec));
    pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC, &until);
}
