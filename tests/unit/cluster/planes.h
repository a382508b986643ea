/* Random k-spaces for the cluster's tests. */
#ifndef HSSRECON_TESTS_CLUSTER_PLANES_H
#define HSSRECON_TESTS_CLUSTER_PLANES_H

#include "hssrecon/random.h"
#include "hssrecon/recon.h"
#include "unit/unit.h"

static inline size_t value_count(const struct hss_kspace *kspace)
{
    return kspace->coils * kspace->rows * kspace->columns;
}

static inline void fill_kind(struct hss_kspace *kspace, enum hss_sample kind,
                             struct hss_random *random)
{
    for (size_t i = 0; i < value_count(kspace); i++)
        if (kspace->mask[i % (kspace->rows * kspace->columns)] == kind)
            kspace->values[i] =
                (float)hss_random_normal(random) + I * (float)hss_random_normal(random);
}

/* Of every kind of sample, with values where acquired. One seed gives one k-space. */
static inline struct hss_kspace random_kspace(uint64_t seed)
{
    struct hss_random random = {seed};
    struct hss_kspace kspace;
    struct hss_error error;
    size_t coils = 1 + hss_random_below(&random, 5), rows = 3 + hss_random_below(&random, 9);
    require_ok(hss_kspace_alloc(&kspace, coils, rows, 1 + hss_random_below(&random, 9), &error));
    for (size_t i = 0; i < rows * kspace.columns; i++)
        kspace.mask[i] = (uint8_t)(i < 3 ? i : hss_random_below(&random, 3));
    fill_kind(&kspace, HSS_SAMPLE_ACQUIRED, &random);
    return kspace;
}

static inline void assert_same_kspace(const struct hss_kspace *a, const struct hss_kspace *b)
{
    assert_memory_equal(a->mask, b->mask, a->rows * a->columns);
    assert_memory_equal(a->values, b->values, value_count(a) * sizeof *a->values);
}

#endif
