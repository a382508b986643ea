#include "num/cg_kernels.h"

#include "num/simd.h"

static float update(float a, const float *x, float b, const float *y, float *out, size_t length)
{
    simd even = {0}, odd = {0};
    size_t i = 0;
    for (; i + 2 * SIMD_FLOATS <= length; i += 2 * SIMD_FLOATS) {
        simd first = a * simd_load(x + i) + b * simd_load(y + i);
        simd second = a * simd_load(x + i + SIMD_FLOATS) + b * simd_load(y + i + SIMD_FLOATS);
        simd_store(out + i, first);
        simd_store(out + i + SIMD_FLOATS, second);
        even += first * first;
        odd += second * second;
    }
    float sum = simd_sum(even + odd);
    for (; i < length; i++) {
        out[i] = a * x[i] + b * y[i];
        sum += out[i] * out[i];
    }
    return sum;
}

const struct hss_cg_kernels HSS_KERNELS_HERE(hss_cg_kernels) = {.update = update};
