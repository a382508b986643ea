#include "recon/leading.h"

#include <math.h>
#include <stdlib.h>

#include "hssrecon/memory.h"
#include "hssrecon/random.h"
#include "num/vector_kernels.h"
#include "recon/factors.h"

#define EXTRA_VECTORS ((size_t)16)
/* Of the trace. It keeps the vectors independent where the matrix has too low a rank. */
#define SHIFT 1e-7F

static size_t tracked_for(size_t size, size_t rank)
{
    return hss_size_min(rank + EXTRA_VECTORS, size);
}

size_t hss_leading_memory(size_t size, size_t rank)
{
    /* With the workspace of the small decomposition. */
    return 8 * tracked_for(size, rank) * size * sizeof(float complex);
}

bool hss_leading_alloc(struct hss_leading *leading, size_t size, size_t rank,
                       struct hss_error *error)
{
    size_t tracked = tracked_for(size, rank);
    *leading = (struct hss_leading){
        .size = size,
        .rank = rank,
        .tracked = tracked,
        .vectors = hss_alloc(tracked * size, sizeof(float complex), error),
        .mapped = hss_alloc(tracked * size, sizeof(float complex), error),
        .small = hss_alloc(tracked * tracked, sizeof(float complex), error),
        .values = hss_alloc(tracked, sizeof(float), error),
    };
    if (!leading->vectors || !leading->mapped || !leading->small || !leading->values) {
        hss_leading_free(leading);
        return false;
    }
    struct hss_random random = {0};
    for (size_t i = 0; i < tracked * size; i++)
        leading->vectors[i] = cexp(2 * M_PI * I * hss_random_uniform(&random));
    return true;
}

void hss_leading_free(struct hss_leading *leading)
{
    free(leading->vectors);
    free(leading->mapped);
    free(leading->small);
    free(leading->values);
    *leading = (struct hss_leading){0};
}

/* Gram-Schmidt, twice over: the rows' lengths differ too much for a Cholesky factor. */
static void orthonormalise(const struct hss_leading *leading, float complex *rows)
{
    const struct hss_vector_kernels *kernels = HSS_KERNELS(hss_vector_kernels);
    size_t size = leading->size;
    float complex *overlaps = leading->small;
    for (size_t i = 0; i < leading->tracked; i++) {
        float complex *row = rows + i * size;
        for (int pass = 0; pass < 2; pass++) {
            hss_matrix_multiply(1, i, size, hss_as_is(row, size), hss_adjoint(rows, size), 0,
                                overlaps, leading->tracked);
            /* This leaves minus the row that is wanted, which serves as well. */
            hss_matrix_multiply(1, size, i, hss_as_is(overlaps, leading->tracked),
                                hss_as_is(rows, size), -1, row, size);
            float *parts = (float *)row, length = sqrtf(kernels->dot(parts, parts, 2 * size));
            kernels->combine(0, parts, length > 0 ? 1 / length : 0, parts, 2 * size);
        }
    }
}

static void swap_rows(struct hss_leading *leading)
{
    float complex *vectors = leading->vectors;
    leading->vectors = leading->mapped;
    leading->mapped = vectors;
}

bool hss_leading_refine(struct hss_leading *leading, const float complex *matrix, size_t iterations,
                        struct hss_error *error)
{
    size_t size = leading->size, tracked = leading->tracked;
    float trace = 0;
    for (size_t i = 0; i < size; i++)
        trace += crealf(matrix[i * size + i]);
    for (size_t i = 0;; i++) {
        hss_matrix_multiply(tracked, size, size, hss_as_is(leading->vectors, size),
                            hss_as_is(matrix, size), 0, leading->mapped, size);
        if (i == iterations)
            break;
        HSS_KERNELS(hss_vector_kernels)
            ->combine(SHIFT, (const float *)leading->vectors, 1 / trace, (float *)leading->mapped,
                      2 * tracked * size);
        orthonormalise(leading, leading->mapped);
        swap_rows(leading);
    }
    /* Rayleigh-Ritz: the best vectors within the tracked space. */
    hss_matrix_multiply(tracked, tracked, size, hss_as_is(leading->mapped, size),
                        hss_adjoint(leading->vectors, size), 0, leading->small, tracked);
    if (!hss_matrix_eigen(leading->small, tracked, leading->values, error))
        return false;
    hss_matrix_multiply(tracked, size, tracked, hss_as_is(leading->small, tracked),
                        hss_as_is(leading->vectors, size), 0, leading->mapped, size);
    swap_rows(leading);
    return true;
}

void hss_leading_projector(const struct hss_leading *leading, float complex *projector)
{
    size_t size = leading->size;
    hss_matrix_multiply(size, size, leading->rank, hss_adjoint(leading->vectors, size),
                        hss_as_is(leading->vectors, size), 0, projector, size);
}
