/* These see a row of complex pixels as real values, in which a pixel's neighbour is two along. Rows
 * are `length` floats, a multiple of 32, and are `pitch` apart: each has HSS_RIDGE_HALO floats on
 * both sides that repeat its other end. */
#ifndef HSSRECON_RECON_FAST_RIDGE_KERNELS_H
#define HSSRECON_RECON_FAST_RIDGE_KERNELS_H

#include <stddef.h>

#include "num/kernels.h"

#define HSS_RIDGE_HALO ((size_t)16)
/* The offsets within a patch that point down, or right along a row, and the zero offset first. */
#define HSS_RIDGE_LAGS ((size_t)13)
/* The pairs of a patch's pixels. */
#define HSS_RIDGE_PAIRS ((size_t)45)

struct hss_ridge_rows {
    size_t length, pitch;
};

struct hss_ridge_kernels {
    /* moments[lag] = the local mean of a pixel times its neighbour at that lag. Reads the image
     * from two rows above to four below. Sets the halos. */
    void (*moments)(struct hss_ridge_rows rows, const float *image, float *moments);
    /* pairs[pair] = the inverse covariance of the patch whose top left pixel this is, from the
     * moments of its three rows. Sets the halos. */
    void (*invert)(struct hss_ridge_rows rows, const float *const moments[3], float floor,
                   float *pairs);
    /* Adds to stencil[lag] the pairs whose first pixel lies in this row of their patch. */
    void (*spread)(struct hss_ridge_rows rows, const float *pairs, size_t patch_row,
                   float *stencil);
    /* out += strength * the stencil on the image + confinement * penalty * the image; returns
     * image . out. stencils[n] is that of the row n above. `penalty` has a float for each pixel. */
    float (*apply)(struct hss_ridge_rows rows, const float *const stencils[3], float strength,
                   const float *penalty, float confinement, const float *image, float *out);

    /* The same two steps for a ridge on single pixels: one over the local mean power and the floor.
     * `weights` has a row and a spare one. */
    void (*weigh)(struct hss_ridge_rows rows, const float *image, float floor, float *weights);
    float (*apply_weights)(size_t length, const float *weights, float strength,
                           const float *penalty, float confinement, const float *image, float *out);
};

HSS_KERNELS_DECLARE(hss_ridge_kernels);

/* Sets a row's halos. */
static inline void hss_ridge_wrap(float *row, size_t length)
{
    __builtin_memcpy(row - HSS_RIDGE_HALO, row + length - HSS_RIDGE_HALO,
                     HSS_RIDGE_HALO * sizeof *row);
    __builtin_memcpy(row + length, row, HSS_RIDGE_HALO * sizeof *row);
}

#endif
