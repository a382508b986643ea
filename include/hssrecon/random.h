/* Seeded numbers (SplitMix64) that are the same on every machine. Not for secrets. */
#ifndef HSSRECON_RANDOM_H
#define HSSRECON_RANDOM_H

#include <stddef.h>
#include <stdint.h>

/* Start from {seed}. */
struct hss_random {
    uint64_t state;
};

uint64_t hss_random_next(struct hss_random *random);
/* In [0, 1). */
double hss_random_uniform(struct hss_random *random);
/* In [0, bound). */
size_t hss_random_below(struct hss_random *random, size_t bound);
double hss_random_normal(struct hss_random *random);

#endif
