/* Shorthand for the factors of hss_matrix_multiply. */
#ifndef HSSRECON_RECON_FACTORS_H
#define HSSRECON_RECON_FACTORS_H

#include "num/linalg.h"

static inline struct hss_factor hss_as_is(const float complex *values, size_t stride)
{
    return (struct hss_factor){values, stride, HSS_MATRIX_AS_IS};
}

static inline struct hss_factor hss_adjoint(const float complex *values, size_t stride)
{
    return (struct hss_factor){values, stride, HSS_MATRIX_ADJOINT};
}

#endif
