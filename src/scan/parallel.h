#ifndef HSSRECON_SCAN_PARALLEL_H
#define HSSRECON_SCAN_PARALLEL_H

#include "hssrecon/pool.h"

typedef bool hss_fallible_body(void *context, size_t index, size_t lane, struct hss_error *error);

/* hss_parallel for bodies that can fail, and for loops so long that they must heed a monitor, which
 * may be NULL. The error is that of the lowest index that failed. */
bool hss_parallel_try(size_t count, hss_fallible_body *body, void *context,
                      const struct hss_monitor *monitor, struct hss_error *error);

#endif
