#ifndef HSSRECON_RECON_FAST_ENCODING_KERNELS_H
#define HSSRECON_RECON_FAST_ENCODING_KERNELS_H

#include <complex.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "num/kernels.h"

/* The rows that are turned at once: a cache line of each column. */
#define HSS_TILE_ROWS ((size_t)8)

/* A tile is [HSS_TILE_ROWS][width]. Its chosen columns lie as [count][pitch] once turned. */
struct hss_turn {
    size_t width, count, pitch;
    const uint32_t *columns; /* ascending */
};

#define HSS_SPLINE_BLOCK ((size_t)8)

/* One map of one coil, over the rows from a knot to the next. */
struct hss_spline {
    size_t width, rows;            /* the width is a multiple of 16 */
    const float complex *knots[4]; /* from the one before */
    const bool *present;           /* for each block of columns: whether any knot is not zero */
};

struct hss_encoding_kernels {
    /* out = the map times `in`, or the conjugate of that; with `add`, added to what is there. */
    void (*multiply)(const struct hss_spline *map, const float complex *in, bool conjugate,
                     bool add, float complex *out);
    void (*turn)(const struct hss_turn *turn, const float complex *tile, float complex *turned);
    /* Writes the chosen columns only. */
    void (*turn_back)(const struct hss_turn *turn, const float complex *turned,
                      float complex *tile);
    /* out = weights * the conjugate of `in`, which it may replace. The length is a multiple of 16.
     */
    void (*weigh_conjugate)(const float *weights, const float complex *in, float complex *out,
                            size_t length);
};

HSS_KERNELS_DECLARE(hss_encoding_kernels);

#endif
