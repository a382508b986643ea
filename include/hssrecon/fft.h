/* Fourier transforms. Plans are measured once for each shape and then shared by all threads. */
#ifndef HSSRECON_FFT_H
#define HSSRECON_FFT_H

#include <complex.h>
#include <stddef.h>

#include "hssrecon/error.h"

enum hss_fft_direction {
    HSS_FFT_FORWARD = -1, /* image to k-space */
    HSS_FFT_INVERSE = 1,
};

/* Loads measured plans from this file, if it is there, and saves new ones to it. */
void hss_fft_keep_wisdom(const char *path);

/* The least size from `size` up that is a multiple of `multiple` and transforms quickly. */
size_t hss_fft_quick_size(size_t size, size_t multiple);

/* The centred orthonormal transform, in place, along the middle axis of [outer][length][inner]. */
bool hss_fft_centred(float complex *values, size_t outer, size_t length, size_t inner,
                     enum hss_fft_direction direction, struct hss_error *error);
/* The same along both axes of each of `count` arrays of [rows][columns]. */
bool hss_fft_centred_2d(float complex *values, size_t count, size_t rows, size_t columns,
                        enum hss_fft_direction direction, struct hss_error *error);

/* Where the transforms of a batch lie, in complex values. */
struct hss_fft_layout {
    size_t stride;   /* between the samples of one transform */
    size_t distance; /* between transforms */
};

/* For inner loops: `count` transforms of `length`, neither centred nor scaled. Keep a batch small
 * enough for the cache, since measuring takes time in proportion. */
struct hss_fft_batch {
    size_t length, count;
    struct hss_fft_layout input, output;
    enum hss_fft_direction direction;
    bool in_place;
};

struct hss_fft_plan;

/* The plan lasts as long as the process. */
const struct hss_fft_plan *hss_fft_plan(const struct hss_fft_batch *batch, struct hss_error *error);
/* Both arrays are aligned to 32 bytes. Out of place, the input is kept. */
void hss_fft_run(const struct hss_fft_plan *plan, const float complex *input,
                 float complex *output);

#endif
