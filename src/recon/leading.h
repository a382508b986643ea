/* The leading eigenvectors of a Hermitian positive semidefinite matrix that changes a little at a
 * time, by subspace iteration from the last ones. A full decomposition would cost far more than the
 * rest of a comparator's round. */
#ifndef HSSRECON_RECON_LEADING_H
#define HSSRECON_RECON_LEADING_H

#include <complex.h>
#include <stddef.h>

#include "hssrecon/error.h"

struct hss_leading {
    size_t size, rank, tracked; /* a few more vectors than the rank speed convergence */
    float complex *vectors;     /* [tracked][size]: their adjoints, largest value first */
    float complex *mapped, *small;
    float *values;
};

/* Starts from seeded random vectors. */
bool hss_leading_alloc(struct hss_leading *leading, size_t size, size_t rank,
                       struct hss_error *error);
/* Also fine on a zeroed struct. */
void hss_leading_free(struct hss_leading *leading);
size_t hss_leading_memory(size_t size, size_t rank);

bool hss_leading_refine(struct hss_leading *leading, const float complex *matrix, size_t iterations,
                        struct hss_error *error);
/* Onto the first `rank` vectors. */
void hss_leading_projector(const struct hss_leading *leading, float complex *projector);

#endif
