#ifndef HSSRECON_CLOCK_H
#define HSSRECON_CLOCK_H

#include <pthread.h>

/* Seconds on a clock that never steps, for durations and deadlines. */
double hss_clock_steady(void);
/* Seconds since 1970. */
double hss_clock_wall(void);

/* pthread_cond_wait that also returns at a time on the steady clock. */
void hss_cond_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, double deadline);

#endif
