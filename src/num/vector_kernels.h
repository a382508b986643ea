/* Passes over real vectors of any length. A complex vector is a real one of twice the length. */
#ifndef HSSRECON_NUM_VECTOR_KERNELS_H
#define HSSRECON_NUM_VECTOR_KERNELS_H

#include <stddef.h>

#include "num/kernels.h"

struct hss_vector_kernels {
    /* Summed in single precision: keep `length` to some thousands, and add the parts as doubles. */
    float (*dot)(const float *x, const float *y, size_t length);
    /* y = a x + b y */
    void (*combine)(float a, const float *x, float b, float *y, size_t length);
    /* y = x, with real parts times the first factor and imaginary parts times the second */
    void (*scale_parts)(const float factors[2], const float *x, float *y, size_t length);
};

HSS_KERNELS_DECLARE(hss_vector_kernels);

#endif
