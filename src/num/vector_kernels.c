#include "num/vector_kernels.h"

#include "num/simd.h"

static float dot(const float *x, const float *y, size_t length)
{
    simd even = {0}, odd = {0};
    size_t i = 0;
    for (; i + 2 * SIMD_FLOATS <= length; i += 2 * SIMD_FLOATS) {
        even += simd_load(x + i) * simd_load(y + i);
        odd += simd_load(x + i + SIMD_FLOATS) * simd_load(y + i + SIMD_FLOATS);
    }
    float sum = simd_sum(even + odd);
    for (; i < length; i++)
        sum += x[i] * y[i];
    return sum;
}

static void combine(float a, const float *x, float b, float *y, size_t length)
{
    size_t i = 0;
    for (; i + SIMD_FLOATS <= length; i += SIMD_FLOATS)
        simd_store(y + i, a * simd_load(x + i) + b * simd_load(y + i));
    for (; i < length; i++)
        y[i] = a * x[i] + b * y[i];
}

static void scale_parts(const float factors[2], const float *x, float *y, size_t length)
{
    simd both;
    for (size_t i = 0; i < SIMD_FLOATS; i++)
        both[i] = factors[i % 2];
    size_t i = 0;
    for (; i + SIMD_FLOATS <= length; i += SIMD_FLOATS)
        simd_store(y + i, both * simd_load(x + i));
    for (; i < length; i++)
        y[i] = factors[i % 2] * x[i];
}

const struct hss_vector_kernels HSS_KERNELS_HERE(hss_vector_kernels) = {
    .dot = dot,
    .combine = combine,
    .scale_parts = scale_parts,
};
