/* Dense complex matrices, row-major. OpenBLAS and LAPACKE enter here, on one thread each. */
#ifndef HSSRECON_NUM_LINALG_H
#define HSSRECON_NUM_LINALG_H

#include <complex.h>
#include <stddef.h>

#include "hssrecon/error.h"

static inline float hss_power(float complex value)
{
    return crealf(value) * crealf(value) + cimagf(value) * cimagf(value);
}

enum hss_matrix_form {
    HSS_MATRIX_AS_IS,
    HSS_MATRIX_ADJOINT,
};

/* A factor of a product: the stored matrix, its row stride, and the form that it enters in. */
struct hss_factor {
    const float complex *values;
    size_t stride;
    enum hss_matrix_form form;
};

/* product [rows][columns] = a b + keep * product, where a is rows x inner as it enters. */
void hss_matrix_multiply(size_t rows, size_t columns, size_t inner, struct hss_factor a,
                         struct hss_factor b, float keep, float complex *product, size_t stride);

/* These take a Hermitian positive definite matrix, and fail with HSS_UNRECOVERABLE on another. */

/* In place. */
bool hss_matrix_invert(float complex *matrix, size_t size, struct hss_error *error);
/* Replaces L L* by the inverse of its lower triangular factor L. */
bool hss_matrix_inverse_cholesky(float complex *matrix, size_t size, struct hss_error *error);

/* Replaces a Hermitian matrix by the adjoint of its eigenvectors, one a row, largest value first:
 * so the new matrix takes a vector to its coordinates. */
bool hss_matrix_eigen(float complex *matrix, size_t size, float *values, struct hss_error *error);

#endif
