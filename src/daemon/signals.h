#ifndef HSSRECON_DAEMON_SIGNALS_H
#define HSSRECON_DAEMON_SIGNALS_H

#include "hssrecon/jobs.h"

/* Call this on the main thread, before it starts others. SIGTERM, SIGINT and SIGHUP then wait to be
 * taken. */
void hss_signals_hold(void);
/* One of those three, or 0 after `seconds`. */
int hss_signals_take(double seconds);
/* From now on a fatal signal first leaves a mark in these jobs' directory; with NULL, no longer. */
void hss_signals_mark_crashes(const struct hss_jobs *jobs);

#endif
