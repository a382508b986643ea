/* A matrix on features as the Hankel kernels want it: a block [coil][depth] for each pair of places
 * in a window, [window * window][window * window]. */
#ifndef HSSRECON_RECON_HANKEL_BLOCKS_H
#define HSSRECON_RECON_HANKEL_BLOCKS_H

#include "recon/hankel.h"

static inline size_t hss_hankel_block_values(const struct hss_hankel *shape)
{
    return shape->coils * hss_hankel_depth(shape);
}

static inline size_t hss_hankel_block_count(const struct hss_hankel *shape)
{
    return shape->window * shape->window * shape->window * shape->window;
}

/* Leaves the blocks' padding as it is. */
void hss_hankel_to_blocks(const struct hss_hankel *shape, const float complex *matrix,
                          float complex *blocks);
void hss_hankel_from_blocks(const struct hss_hankel *shape, const float complex *blocks,
                            float complex *matrix);

/* sum += values */
void hss_hankel_add(const float complex *values, size_t count, float complex *sum);

#endif
