#ifndef HSSRECON_NUM_CG_KERNELS_H
#define HSSRECON_NUM_CG_KERNELS_H

#include <stddef.h>

#include "num/kernels.h"

struct hss_cg_kernels {
    /* out = a x + b y, where out may be y. Returns out . out, summed in single precision. */
    float (*update)(float a, const float *x, float b, const float *y, float *out, size_t length);
};

HSS_KERNELS_DECLARE(hss_cg_kernels);

#endif
