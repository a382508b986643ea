/* Turns lines into rows of k-space: placed, averaged, cropped and whitened, a block at a time. */
#ifndef HSSRECON_SCAN_READOUTS_H
#define HSSRECON_SCAN_READOUTS_H

#include "scan/coils.h"

/* The caller sets the first group of members, and hss_readouts_index the second. */
struct hss_readouts {
    int fd;
    const struct hss_line *lines; /* by position */
    size_t line_count;
    const struct hss_coils *coils;
    struct hss_readout readout;
    size_t size[2];     /* of the grid along steps 1 and 2, which holds every line */
    ptrdiff_t shift[2]; /* from the step counters to that grid */

    size_t positions, block_positions;
    size_t *starts;     /* each position's first line, and then line_count */
    size_t *places;     /* of each position, on the grid as [step 2][step 1] */
    double noise_share; /* of one line's noise variance, that averaging leaves */
};

struct hss_block {
    size_t first, positions;
    const float complex *values; /* [coil][position][width] */
    const uint32_t *counts; /* [position][grid]: the weight of the lines that gave each sample */
};

typedef bool hss_block_sink(void *context, const struct hss_block *block, struct hss_error *error);

/* Either way the struct can be given to hss_readouts_free. */
bool hss_readouts_index(struct hss_readouts *readouts, struct hss_error *error);
void hss_readouts_free(struct hss_readouts *readouts);

/* Calls the sink for each block, on several threads at once. */
bool hss_readouts_walk(const struct hss_readouts *readouts, hss_block_sink *sink, void *context,
                       const struct hss_monitor *monitor, struct hss_error *error);

/* What each thread of a walk over the frame's lines needs, sink included. */
size_t hss_readouts_memory(const struct hss_frame *frame);

#endif
