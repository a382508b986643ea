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

/* Lengths are multiples of 16. */
struct hss_encoding_kernels {
    /* out = a b, or its conjugate; with `add`, added to what is there. */
    void (*multiply)(const float complex *a, const float complex *b, bool conjugate, bool add,
                     float complex *out, size_t length);
    void (*turn)(const struct hss_turn *turn, const float complex *tile, float complex *turned);
    /* Writes the chosen columns only. */
    void (*turn_back)(const struct hss_turn *turn, const float complex *turned,
                      float complex *tile);
};

HSS_KERNELS_DECLARE(hss_encoding_kernels);

#endif
