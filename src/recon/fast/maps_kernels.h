#ifndef HSSRECON_RECON_FAST_MAPS_KERNELS_H
#define HSSRECON_RECON_FAST_MAPS_KERNELS_H

#include <complex.h>
#include <stddef.h>

#include "num/kernels.h"

/* One row of the maps, from Fourier series along it. */
struct hss_maps_row {
    size_t coils, count, width;
    const float *basis; /* [term][width]: 1, cos x, sin x, cos 2x and so on */

    /* [term][coil][coil]: the identity less the operator's matrix. It is Hermitian, so real parts
     * lie on and below the diagonal, and each one's imaginary part in its mirror place. */
    const float *matrix;
    size_t matrix_terms;
    const float *smooth; /* [term][coil][real, imaginary] */
    size_t smooth_terms;

    float complex *values; /* [coil][map][stride] */
    float *penalty;        /* [map][stride] */
    size_t stride;
    float *scratch; /* hss_maps_scratch() floats */
};

static inline size_t hss_maps_scratch(size_t coils, size_t count)
{
    return 16 * coils * (coils + 2 * count + 4);
}

struct hss_maps_kernels {
    void (*find_row)(const struct hss_maps_row *row);
};

HSS_KERNELS_DECLARE(hss_maps_kernels);

#endif
