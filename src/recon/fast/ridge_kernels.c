#include "recon/fast/ridge_kernels.h"

#include <stdlib.h>

#include "num/simd.h"

#define UNROLLED _Pragma("GCC unroll 16")

enum {
    SIDE = 3,
    PATCH = SIDE * SIDE,
    LAGS = HSS_RIDGE_LAGS,
    PIXEL = 2
};

/* A Gaussian of about 1.2 pixels, from its middle out. */
static const float blur[] = {0.34F, 0.23F, 0.1F};

static inline ptrdiff_t lag_down(int lag)
{
    return (lag + 2) / 5;
}

static inline ptrdiff_t lag_across(int lag)
{
    return (lag + 2) % 5 - 2;
}

/* From pixel `first` of a patch to a later one. */
static inline int lag_between(int first, int second)
{
    return 5 * (second / SIDE - first / SIDE) + second % SIDE - first % SIDE;
}

static inline int pair_index(int a, int b)
{
    return a <= b ? b * (b + 1) / 2 + a : a * (a + 1) / 2 + b;
}

/* The local mean of a product of images. It is blurred down in the row after `to`. */
static void mean_product(struct hss_ridge_rows rows, const float *image, const float *other,
                         float *to)
{
    const ptrdiff_t pitch = (ptrdiff_t)rows.pitch;
    float *column = to + pitch;
    for (size_t x = 0; x < rows.length; x += SIMD_FLOATS) {
        simd sum = {0};
        UNROLLED
        for (int down = -2; down <= 2; down++)
            sum += blur[abs(down)] * simd_load(image + down * pitch + x) *
                   simd_load(other + down * pitch + x);
        simd_store(column + x, sum);
    }
    hss_ridge_wrap(column, rows.length);
    for (size_t x = 0; x < rows.length; x += SIMD_FLOATS) {
        simd sum = {0};
        UNROLLED
        for (int across = -2; across <= 2; across++)
            sum += blur[abs(across)] * simd_load(column + x + PIXEL * across);
        simd_store(to + x, sum);
    }
    hss_ridge_wrap(to, rows.length);
}

static void moments(struct hss_ridge_rows rows, const float *image, float *out)
{
    const ptrdiff_t pitch = (ptrdiff_t)rows.pitch;
    for (int lag = 0; lag < LAGS; lag++)
        mean_product(rows, image, image + lag_down(lag) * pitch + PIXEL * lag_across(lag),
                     out + lag * pitch);
}

/* Makes a patch's level independent of its shape, and gives it this power at each pixel. */
static inline void set_level(simd matrix[HSS_RIDGE_PAIRS], simd power)
{
    simd means[PATCH], overall = {0};
    UNROLLED for (int a = 0; a < PATCH; a++)
    {
        means[a] = (simd){0};
        UNROLLED for (int b = 0; b < PATCH; b++) means[a] += matrix[pair_index(a, b)];
        means[a] *= 1.0F / PATCH;
        overall += means[a];
    }
    UNROLLED for (int a = 0; a < PATCH; a++) means[a] -= overall * (0.5F / PATCH) + 0.5F * power;
    UNROLLED for (int b = 0; b < PATCH; b++) UNROLLED for (int a = 0; a <= b; a++)
        matrix[pair_index(a, b)] -= means[a] + means[b];
}

/* Leaves minus the inverse of a positive definite matrix. */
static inline void sweep(simd matrix[HSS_RIDGE_PAIRS])
{
    UNROLLED for (int k = 0; k < PATCH; k++)
    {
        simd pivot = 1 / matrix[pair_index(k, k)], scaled[PATCH];
        UNROLLED for (int a = 0; a < PATCH; a++) scaled[a] = pivot * matrix[pair_index(a, k)];
        UNROLLED for (int b = 0; b < PATCH; b++)
            UNROLLED for (int a = 0; a <= b; a++) if (a != k && b != k) matrix[pair_index(a, b)] -=
            scaled[a] * matrix[pair_index(b, k)];
        UNROLLED for (int a = 0; a < PATCH; a++) matrix[pair_index(a, k)] =
            a == k ? -pivot : scaled[a];
    }
}

static void invert(struct hss_ridge_rows rows, const float *const moment_rows[3], float floor,
                   float *pairs)
{
    for (size_t x = 0; x < rows.length; x += SIMD_FLOATS) {
        simd matrix[HSS_RIDGE_PAIRS];
        UNROLLED for (int b = 0; b < PATCH; b++) UNROLLED for (int a = 0; a <= b; a++)
            matrix[pair_index(a, b)] = simd_load(moment_rows[a / SIDE] + x + PIXEL * (a % SIDE) +
                                                 lag_between(a, b) * rows.pitch);
        /* The share of the patch's power outweighs what rounding has lost. */
        simd power = matrix[pair_index(PATCH / 2, PATCH / 2)], least = floor + 4e-6F * power;
        set_level(matrix, power + 10 * floor);
        UNROLLED for (int a = 0; a < PATCH; a++) matrix[pair_index(a, a)] += least;
        sweep(matrix);
        UNROLLED for (int b = 0; b < PATCH; b++) UNROLLED for (int a = 0; a <= b; a++) simd_store(
            pairs + pair_index(a, b) * rows.pitch + x, matrix[pair_index(a, b)] * (-1.0F / PATCH));
    }
    for (size_t pair = 0; pair < HSS_RIDGE_PAIRS; pair++)
        hss_ridge_wrap(pairs + pair * rows.pitch, rows.length);
}

static void spread(struct hss_ridge_rows rows, const float *pairs, size_t patch_row, float *stencil)
{
    for (int a = SIDE * (int)patch_row; a < SIDE * ((int)patch_row + 1); a++) {
        for (int b = a; b < PATCH; b++) {
            const float *from = pairs + pair_index(a, b) * rows.pitch - PIXEL * (a % SIDE);
            float *to = stencil + lag_between(a, b) * rows.pitch;
            for (size_t x = 0; x < rows.length; x += SIMD_FLOATS)
                simd_store(to + x, simd_load(to + x) + simd_load(from + x));
        }
    }
}

static float apply(struct hss_ridge_rows rows, const float *const stencils[3], float strength,
                   const float *penalty, float confinement, const float *image, float *out)
{
    const ptrdiff_t pitch = (ptrdiff_t)rows.pitch;
    simd product = {0};
    for (size_t x = 0; x < rows.length; x += SIMD_FLOATS) {
        simd own = simd_load(image + x), ahead = simd_load(stencils[0] + x) * own, behind = {0};
        UNROLLED for (int lag = 1; lag < LAGS; lag++)
        {
            ptrdiff_t across = PIXEL * lag_across(lag), offset = lag_down(lag) * pitch + across;
            ahead += simd_load(stencils[0] + lag * pitch + x) * simd_load(image + x + offset);
            behind += simd_load(stencils[lag_down(lag)] + lag * pitch + x - across) *
                      simd_load(image + x - offset);
        }
        simd sum = simd_load(out + x) + strength * (ahead + behind) +
                   confinement * simd_load_doubled(penalty + x / PIXEL) * own;
        simd_store(out + x, sum);
        product += own * sum;
    }
    return simd_sum(product);
}

static void weigh(struct hss_ridge_rows rows, const float *image, float floor, float *weights)
{
    mean_product(rows, image, image, weights);
    for (size_t x = 0; x < rows.length; x += SIMD_FLOATS) {
        simd power = simd_load(weights + x);
        simd_store(weights + x, 1 / ((power + simd_swap_parts(power)) / 2 + floor));
    }
}

static float apply_weights(size_t length, const float *weights, float strength,
                           const float *penalty, float confinement, const float *image, float *out)
{
    simd product = {0};
    for (size_t x = 0; x < length; x += SIMD_FLOATS) {
        simd own = simd_load(image + x);
        simd weight = strength * simd_load(weights + x) +
                      confinement * simd_load_doubled(penalty + x / PIXEL);
        simd sum = simd_load(out + x) + weight * own;
        simd_store(out + x, sum);
        product += own * sum;
    }
    return simd_sum(product);
}

const struct hss_ridge_kernels HSS_KERNELS_HERE(hss_ridge_kernels) = {
    .moments = moments,
    .invert = invert,
    .spread = spread,
    .apply = apply,
    .weigh = weigh,
    .apply_weights = apply_weights,
};
