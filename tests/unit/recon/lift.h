/* The explicit Hankel lift, slow and in double precision, to check the real operator against. */
#ifndef HSSRECON_TESTS_LIFT_H
#define HSSRECON_TESTS_LIFT_H

#include <math.h>
#include <string.h>

#include "hssrecon/random.h"
#include "recon/hankel.h"
#include "unit/unit.h"

static inline void *cleared(size_t count, size_t size)
{
    struct hss_error error;
    void *memory = hss_alloc(count, size, &error);
    require_ok(memory);
    return memory;
}

static inline void *copy_of(const void *from, size_t bytes)
{
    return memcpy(cleared(bytes, 1), from, bytes);
}

static inline float complex random_complex(struct hss_random *random)
{
    double real = hss_random_normal(random);
    return real + I * hss_random_normal(random);
}

static inline float complex *random_packed(const struct hss_hankel *shape,
                                           struct hss_random *random)
{
    float complex *packed = cleared(hss_hankel_values(shape), sizeof *packed);
    for (size_t i = 0; i < hss_hankel_values(shape); i++)
        if (i % hss_hankel_depth(shape) < shape->coils)
            packed[i] = random_complex(random);
    return packed;
}

/* |found - wanted| / |wanted| */
static inline double relative_error(const float complex *found, const float complex *wanted,
                                    size_t count)
{
    double error = 0, energy = 0;
    for (size_t i = 0; i < count; i++) {
        error += pow(cabsf(found[i] - wanted[i]), 2);
        energy += pow(cabsf(wanted[i]), 2);
    }
    return sqrt(error / energy);
}

struct lift {
    size_t windows, features;
    size_t *source; /* [window][feature]: the index into packed k-space that the entry copies */
};

static inline struct lift lift_make(const struct hss_hankel *shape, enum hss_hankel_border border)
{
    size_t side = shape->window, lost = border == HSS_HANKEL_EXACT ? side - 1 : 0;
    size_t wide = shape->columns - lost;
    struct lift lift = {(shape->rows - lost) * wide, hss_hankel_features(shape), NULL};
    lift.source = cleared(lift.windows * lift.features, sizeof *lift.source);
    for (size_t w = 0; w < lift.windows; w++) {
        for (size_t f = 0; f < lift.features; f++) {
            size_t row = (w / wide + f / side % side) % shape->rows;
            size_t column = (w % wide + f % side) % shape->columns;
            lift.source[w * lift.features + f] =
                (row * shape->columns + column) * hss_hankel_depth(shape) + f / (side * side);
        }
    }
    return lift;
}

/* out += H*(H(in) matrix) */
static inline void lift_normal(const struct lift *lift, const float complex *matrix,
                               const float complex *in, float complex *out)
{
    for (size_t w = 0; w < lift->windows; w++) {
        const size_t *source = lift->source + w * lift->features;
        for (size_t j = 0; j < lift->features; j++) {
            double complex sum = 0;
            for (size_t i = 0; i < lift->features; i++)
                sum += (double complex)in[source[i]] * matrix[i * lift->features + j];
            out[source[j]] += sum;
        }
    }
}

/* matrix = H(left)* H(right) */
static inline void lift_cross(const struct lift *lift, const float complex *left,
                              const float complex *right, float complex *matrix)
{
    for (size_t i = 0; i < lift->features; i++) {
        for (size_t j = 0; j < lift->features; j++) {
            double complex sum = 0;
            for (size_t w = 0; w < lift->windows; w++)
                sum += conj(left[lift->source[w * lift->features + i]]) *
                       right[lift->source[w * lift->features + j]];
            matrix[i * lift->features + j] = sum;
        }
    }
}

#endif
