/* Fourier transforms. Plans are made once for each length and then shared by all threads. */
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

/* The least size from `size` up that transforms quickly and is a multiple of `multiple`, a power
 * of 2. */
size_t hss_fft_quick_size(size_t size, size_t multiple);

/* The centred orthonormal transform, in place, along the middle axis of [outer][length][inner]. */
bool hss_fft_centred(float complex *values, size_t outer, size_t length, size_t inner,
                     enum hss_fft_direction direction, struct hss_error *error);
/* The same along both axes of each of `count` arrays of [rows][columns]. */
bool hss_fft_centred_2d(float complex *values, size_t count, size_t rows, size_t columns,
                        enum hss_fft_direction direction, struct hss_error *error);

struct hss_fft_plan;

/* For inner loops: one forward transform, neither centred nor scaled. The inverse is the same on
 * conjugates. The plan lasts as long as the process. */
const struct hss_fft_plan *hss_fft_plan(size_t length, struct hss_error *error);
/* The arrays are apart, and aligned to 32 bytes. The input is kept. */
void hss_fft_run(const struct hss_fft_plan *plan, const float complex *input,
                 float complex *output);

#endif
