/* The inside of a normal map. */
#ifndef HSSRECON_RECON_HANKEL_PASS_H
#define HSSRECON_RECON_HANKEL_PASS_H

#include "recon/hankel.h"
#include "recon/hankel_kernels.h"

/* Tiles that are multiplied together. */
#define HSS_HANKEL_BATCH ((size_t)8)
/* Batches are shared out in at most this many parts, each with its own sums, whatever the workers.
 */
#define HSS_HANKEL_PARTS ((size_t)16)

struct hss_hankel_map {
    struct hss_hankel shape;
    enum hss_hankel_border border;
    size_t depth, block; /* complex values of a position, and of a coil-by-coil block */
    size_t sum;          /* and of one part of the sums */
    size_t margin, core; /* a tile yields its core, within a margin all round */
    size_t tiles_across, tiles, batches, parts;
    float complex *taps, *spectrum; /* [frequency] of blocks */
    float complex *blocks;          /* of W, for the exact border */
    float complex *scratch;         /* [lane] */
    float complex *sums;            /* [part]: a spectrum, then blocks for the border */
};

/* The complex values that one lane works in. */
size_t hss_hankel_scratch_values(size_t depth);

#endif
