/* Small planes for the tests of the published method and its comparators. */
#ifndef HSSRECON_TESTS_BLOBS_H
#define HSSRECON_TESTS_BLOBS_H

#include "hssrecon/evaluate.h"
#include "unit/recon/lift.h"

/* Fully sampled: a dozen narrow Gaussian blobs, each with its own gain in every coil. That has a
 * closed form in k-space, so grids of any size agree where they overlap. */
static inline struct hss_kspace blobs_make(size_t coils, size_t rows, size_t columns)
{
    struct hss_error error;
    struct hss_kspace kspace;
    struct hss_random random = {7};
    require_ok(hss_kspace_alloc(&kspace, coils, rows, columns, &error));
    const size_t centre[] = {rows / 2, columns / 2};
    for (size_t blob = 0; blob < 12; blob++) {
        double y = hss_random_uniform(&random) - 0.5, x = hss_random_uniform(&random) - 0.5;
        for (size_t i = 0; i < rows * columns; i++) {
            size_t row = i / columns;
            double down = (double)row - (double)centre[0];
            double across = (double)(i % columns) - (double)centre[1];
            double complex value =
                cexp(4 * I * (down * y + across * x) - (down * down + across * across) / 800);
            for (size_t coil = 0; coil < coils; coil++)
                kspace.values[coil * rows * columns + i] +=
                    value * (1 + sin(4 * x + coil) + I * cos(4 * y + 2 * coil));
        }
    }
    memset(kspace.mask, HSS_SAMPLE_ACQUIRED, rows * columns);
    return kspace;
}

static inline void thin_by(struct hss_kspace *kspace, struct hss_undersampling undersampling)
{
    struct hss_error error;
    uint8_t *mask = cleared(kspace->rows, kspace->columns);
    require_ok(hss_undersampling_mask(&undersampling, kspace->rows, kspace->columns, mask, &error));
    hss_kspace_thin(kspace, mask);
    free(mask);
}

/* Keeps the centre's sample, and each other with this probability. */
static inline void thin_at_random(struct hss_kspace *kspace, double kept, struct hss_random *random)
{
    uint8_t *mask = cleared(kspace->rows, kspace->columns);
    for (size_t i = 0; i < kspace->rows * kspace->columns; i++)
        mask[i] = hss_random_uniform(random) < kept;
    mask[kspace->rows / 2 * kspace->columns + kspace->columns / 2] = HSS_SAMPLE_ACQUIRED;
    hss_kspace_thin(kspace, mask);
    free(mask);
}

#endif
