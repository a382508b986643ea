/* The inner loops of the Hankel operator. Their vectors run across a position's coils, so that no
 * transform or product has to move a value between lanes. Every `depth` is a multiple of 8, and
 * strides count complex values. */
#ifndef HSSRECON_RECON_HANKEL_KERNELS_H
#define HSSRECON_RECON_HANKEL_KERNELS_H

#include "num/kernels.h"
#include "recon/hankel.h"

#define HSS_TILE ((size_t)16)
#define HSS_TILE_AREA (HSS_TILE * HSS_TILE)

/* A square of positions, each `weights[i][j]` times the values at `rows[i] + columns[j]`. */
struct hss_tile {
    size_t rows[HSS_TILE], columns[HSS_TILE];
    float weights[HSS_TILE][HSS_TILE];
};

/* out[r][:] = scale * sum of a[r][i] b[i][:] over i, for each r. */
struct hss_product {
    size_t rows, inner, depth;
    const float complex *a, *b;
    float complex *out;
    size_t a_row_stride, a_inner_stride, b_stride, out_stride;
    float scale;
    bool conjugate; /* of a */
    bool add;       /* to what out holds */
};

struct hss_hankel_kernels {
    /* The unscaled 2D transform; frequency f goes to spectrum[f * stride]. */
    void (*forward)(const struct hss_tile *tile, const float complex *values, size_t depth,
                    float complex *spectrum, size_t stride);
    /* Back to values[HSS_TILE][HSS_TILE][depth], unscaled, less `margin` rows at either end. */
    void (*inverse)(const float complex *spectrum, size_t stride, size_t depth, size_t margin,
                    float complex *values);
    /* The tile itself, to copy[HSS_TILE][HSS_TILE][depth]. */
    void (*copy)(const struct hss_tile *tile, const float complex *values, size_t depth,
                 float complex *copy);
    void (*multiply)(const struct hss_product *product);
    /* Takes the step at `count` positions, with after * mapped + diagonal * in as the map's value.
     * Returns in . out. The weights may be NULL, for 1 and 0. */
    float (*finish)(const float complex *mapped, const float complex *in, const float *after,
                    const float *diagonal, const struct hss_hankel_step *step, size_t count,
                    size_t depth, float complex *out);
};

HSS_KERNELS_DECLARE(hss_hankel_kernels);

#endif
