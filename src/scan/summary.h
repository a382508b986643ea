#ifndef HSSRECON_SCAN_SUMMARY_H
#define HSSRECON_SCAN_SUMMARY_H

#include "scan/lanes.h"

/* Sets `warnings`, and `scan` and `noise` as far as the run came. */
void hss_summarise(json_t *summary, const struct hss_stores *stores, const struct hss_tally *tally,
                   bool noise_is_kept);

#endif
