/* A phantom with sharp edges under a ring of coils, for the tests of the fast method. */
#ifndef HSSRECON_TESTS_HEAD_H
#define HSSRECON_TESTS_HEAD_H

#include "hssrecon/fft.h"
#include "unit/recon/blobs.h"

struct head {
    size_t coils, rows, columns;
    double noise;
    bool folded; /* taller than the field of view */
};

static inline double head_density(double y, double x)
{
    return (hypot(y / 0.42, x / 0.36) < 1) * (1 - 0.5 * (hypot(y - 0.1, x + 0.1) < 0.12)) +
           0.6 * (fabs(y + 0.15) < 0.05 && fabs(x - 0.08) < 0.14);
}

/* Fully sampled. */
static inline struct hss_kspace head_make(struct head head)
{
    struct hss_error error;
    struct hss_kspace kspace;
    struct hss_random random = {3};
    size_t pixels = head.rows * head.columns;
    require_ok(hss_kspace_alloc(&kspace, head.coils, head.rows, head.columns, &error));
    for (size_t i = 0; i < head.coils * pixels; i++) {
        size_t coil = i / pixels, row = i % pixels / head.columns;
        double x = ((double)(i % head.columns) + 0.5) / head.columns - 0.5;
        for (int fold = -1; fold <= 1; fold++) {
            double y = (((double)row + 0.5) / head.rows - 0.5 + fold) * (head.folded ? 0.7 : 1);
            double complex offset = x + I * y - 0.7 * cexp(2 * M_PI * I * coil / head.coils);
            kspace.values[i] += head_density(y, x) * offset / (0.1 + pow(cabs(offset), 3));
        }
        kspace.values[i] += head.noise * random_complex(&random);
    }
    require_ok(hss_fft_centred_2d(kspace.values, head.coils, head.rows, head.columns,
                                  HSS_FFT_FORWARD, &error));
    memset(kspace.mask, HSS_SAMPLE_ACQUIRED, pixels);
    return kspace;
}

/* Keeps every `period`-th row, and `central` ones. */
static inline void thin_rows(struct hss_kspace *kspace, size_t period, size_t central)
{
    uint8_t *mask = cleared(kspace->rows, kspace->columns);
    size_t first = kspace->rows / 2 - central / 2;
    for (size_t row = 0; row < kspace->rows; row++)
        if (row % period == kspace->rows / 2 % period || (row >= first && row < first + central))
            memset(mask + row * kspace->columns, HSS_SAMPLE_ACQUIRED, kspace->columns);
    hss_kspace_thin(kspace, mask);
    free(mask);
}

static inline size_t count_values(const struct hss_kspace *kspace)
{
    return kspace->coils * kspace->rows * kspace->columns;
}

#endif
