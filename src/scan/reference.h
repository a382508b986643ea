#ifndef HSSRECON_SCAN_REFERENCE_H
#define HSSRECON_SCAN_REFERENCE_H

#include "scan/readouts.h"

/* The most lines along each step, and about the most samples along a slice's readout. */
#define HSS_REFERENCE_SIDE ((size_t)64)

/* Describes the central lines of a frame's reference, with its image's sample spacing, in the
 * caller's part of `readouts`. Returns those lines, which the caller frees. There may be none. */
struct hss_line *hss_reference_gather(const struct hss_frame *frame, struct hss_readouts *readouts,
                                      struct hss_error *error);

#endif
