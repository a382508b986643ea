#include "recon/paper/encoder_kernels.h"

#include "num/simd.h"
#include "num/unroll.h"

/* Block sizes whose sums fit in the registers. */
#define WIDE (SIMD_FLOATS == 16)
#define SCATTER_BLOCK (WIDE ? (size_t)4 : (size_t)2)
#define POSITION_BLOCK (WIDE ? (size_t)16 : (size_t)8)
#define CHANNEL_BLOCK (WIDE ? (size_t)8 : (size_t)4)

/* Input column c reaches output column c + 2 - tap. */
INLINE size_t reached(size_t column, size_t tap)
{
    return (column + HSS_FIRST_SIDE - 1 - tap) * HSS_CHANNELS;
}

/* `out` starts two positions before the row. */
INLINE void scatter_block(const struct hss_sparse_row *in, size_t first, size_t count,
                          const float *weights, float *out)
{
    size_t channels = in->channels;
    const float *values = in->values + first * channels;
    simd sums[SCATTER_BLOCK][HSS_FIRST_SIDE] = {0};
    for (size_t channel = 0; channel < channels; channel++) {
        UNROLLED
        for (size_t tap = 0; tap < HSS_FIRST_SIDE; tap++) {
            simd weight = simd_load(weights + (tap * channels + channel) * HSS_CHANNELS);
            UNROLLED
            for (size_t i = 0; i < count; i++)
                sums[i][tap] += values[i * channels + channel] * weight;
        }
    }
    UNROLLED
    for (size_t i = 0; i < count; i++) {
        size_t column = in->columns[first + i];
        UNROLLED
        for (size_t tap = 0; tap < HSS_FIRST_SIDE; tap++) {
            float *to = out + reached(column, tap);
            simd_store(to, simd_load(to) + sums[i][tap]);
        }
    }
}

static void scatter(const struct hss_sparse_row *given, const float *weights, float *out)
{
    const struct hss_sparse_row in = *given;
    out -= HSS_FIRST_SIDE / 2 * HSS_CHANNELS;
    for (size_t at = 0; at < HSS_CHANNELS; at += SIMD_FLOATS) {
        size_t i = 0;
        for (; i + SCATTER_BLOCK <= in.count; i += SCATTER_BLOCK)
            scatter_block(&in, i, SCATTER_BLOCK, weights + at, out + at);
        for (; i < in.count; i++)
            scatter_block(&in, i, 1, weights + at, out + at);
    }
}

INLINE void scatter_gradient_block(const struct hss_sparse_row *in, size_t first, size_t channels,
                                   const float *out_gradient, float *weight_gradient)
{
    simd sums[SCATTER_BLOCK][HSS_FIRST_SIDE] = {0};
    for (size_t i = 0; i < in->count; i++) {
        UNROLLED
        for (size_t tap = 0; tap < HSS_FIRST_SIDE; tap++) {
            simd gradient = simd_load(out_gradient + reached(in->columns[i], tap));
            UNROLLED
            for (size_t c = 0; c < channels; c++)
                sums[c][tap] += in->values[i * in->channels + first + c] * gradient;
        }
    }
    UNROLLED
    for (size_t c = 0; c < channels; c++) {
        UNROLLED
        for (size_t tap = 0; tap < HSS_FIRST_SIDE; tap++) {
            float *to = weight_gradient + (tap * in->channels + first + c) * HSS_CHANNELS;
            simd_store(to, simd_load(to) + sums[c][tap]);
        }
    }
}

static void scatter_gradient(const struct hss_sparse_row *given, const float *out_gradient,
                             float *weight_gradient)
{
    const struct hss_sparse_row in = *given;
    out_gradient -= HSS_FIRST_SIDE / 2 * HSS_CHANNELS;
    for (size_t at = 0; at < HSS_CHANNELS; at += SIMD_FLOATS) {
        size_t c = 0;
        for (; c + SCATTER_BLOCK <= in.channels; c += SCATTER_BLOCK)
            scatter_gradient_block(&in, c, SCATTER_BLOCK, out_gradient + at, weight_gradient + at);
        for (; c < in.channels; c++)
            scatter_gradient_block(&in, c, 1, out_gradient + at, weight_gradient + at);
    }
}

#define TAP_FLOATS (HSS_CHANNELS * HSS_CHANNELS)

/* `in` is at the first position's upper left neighbour. */
INLINE void convolve_block(const float *in, size_t pitch, const float *weights, simd bias,
                           float *out)
{
    simd sums[POSITION_BLOCK];
    UNROLLED
    for (size_t i = 0; i < POSITION_BLOCK; i++)
        sums[i] = bias;
    for (size_t row = 0; row < HSS_LATER_SIDE; row++) {
        for (size_t channel = 0; channel < HSS_CHANNELS; channel++) {
            const float *taps =
                weights + row * HSS_LATER_SIDE * TAP_FLOATS + channel * HSS_CHANNELS;
            const float *values = in + row * pitch + channel;
            UNROLLED
            for (size_t i = 0; i < POSITION_BLOCK; i++) {
                UNROLLED
                for (size_t tap = 0; tap < HSS_LATER_SIDE; tap++)
                    sums[i] +=
                        values[(i + tap) * HSS_CHANNELS] * simd_load(taps + tap * TAP_FLOATS);
            }
        }
    }
    UNROLLED
    for (size_t i = 0; i < POSITION_BLOCK; i++)
        simd_store(out + i * HSS_CHANNELS, sums[i]);
}

static void convolve(const float *in, size_t pitch, size_t count, const float *weights,
                     const float *biases, float *out)
{
    in -= pitch + HSS_CHANNELS;
    for (size_t i = 0; i < count * HSS_CHANNELS; i += POSITION_BLOCK * HSS_CHANNELS)
        for (size_t at = 0; at < HSS_CHANNELS; at += SIMD_FLOATS)
            convolve_block(in + i, pitch, weights + at, simd_load(biases + at), out + i + at);
}

INLINE void convolve_gradient_block(const float *in, size_t count, const float *out_gradient,
                                    float *weight_gradient)
{
    simd sums[HSS_LATER_SIDE][CHANNEL_BLOCK] = {0};
    for (size_t i = 0; i < count; i++, in += HSS_CHANNELS, out_gradient += HSS_CHANNELS) {
        UNROLLED
        for (size_t tap = 0; tap < HSS_LATER_SIDE; tap++) {
            simd gradient = simd_load(out_gradient + HSS_CHANNELS - tap * HSS_CHANNELS);
            UNROLLED
            for (size_t c = 0; c < CHANNEL_BLOCK; c++)
                sums[tap][c] += in[c] * gradient;
        }
    }
    UNROLLED
    for (size_t tap = 0; tap < HSS_LATER_SIDE; tap++) {
        UNROLLED
        for (size_t c = 0; c < CHANNEL_BLOCK; c++) {
            float *to = weight_gradient + tap * TAP_FLOATS + c * HSS_CHANNELS;
            simd_store(to, simd_load(to) + sums[tap][c]);
        }
    }
}

static void convolve_gradient(const float *in, size_t pitch, size_t count,
                              const float *out_gradient, float *weight_gradient)
{
    in -= pitch;
    for (size_t row = 0; row < HSS_LATER_SIDE;
         row++, weight_gradient += HSS_LATER_SIDE * TAP_FLOATS)
        for (size_t c = 0; c < HSS_CHANNELS; c += CHANNEL_BLOCK)
            for (size_t at = 0; at < HSS_CHANNELS; at += SIMD_FLOATS)
                convolve_gradient_block(in + row * pitch + c, count, out_gradient + at,
                                        weight_gradient + c * HSS_CHANNELS + at);
}

typedef uint32_t simd_bits __attribute__((vector_size(sizeof(simd))));

INLINE simd choose(simd_bits condition, simd yes, simd no)
{
    return (simd)((condition & (simd_bits)yes) | (~condition & (simd_bits)no));
}

/* 2 to the power x, for x from -126 to 0. */
INLINE simd power_of_two(simd x)
{
    const float rounder = 0x1.8p23F; /* leaves the nearest integer in the low bits */
    simd shifted = x + rounder, f = x - (shifted - rounder);
    simd series = 9.618129e-3F + f * (1.333356e-3F + f * 1.540353e-4F);
    series = 1 + f * (0.6931472F + f * (0.2402265F + f * (5.550411e-2F + f * series)));
    return (simd)((simd_bits)series + ((simd_bits)shifted << 23));
}

/* The standard normal distribution, to 3e-7, by Abramowitz and Stegun's 26.2.17. */
INLINE simd normal_below(simd x, simd *density)
{
    /* The tail is below rounding from here on, and would only bring denormal numbers. */
    const simd far = simd_splat(6);
    simd size = (simd)((simd_bits)x & INT32_MAX);
    size = choose((simd_bits)(size < far), size, far);
    *density = 0.39894228F * power_of_two(-0.72134752F * size * size);
    simd t = 1 / (1 + 0.2316419F * size);
    simd series = 1.781477937F + t * (-1.821255978F + t * 1.330274429F);
    simd tail = *density * t * (0.319381530F + t * (-0.356563782F + t * series));
    return choose((simd_bits)(x < 0), tail, 1 - tail);
}

INLINE simd apply_affine(const struct hss_affine *affine, const float *values, size_t at)
{
    return simd_load(affine->scale + at % HSS_CHANNELS) * simd_load(values + at) +
           simd_load(affine->shift + at % HSS_CHANNELS);
}

static void activate(const float *in, size_t count, const struct hss_affine *affine, float *out)
{
    for (size_t at = 0; at < count * HSS_CHANNELS; at += SIMD_FLOATS) {
        simd density, x = apply_affine(affine, in, at);
        simd_store(out + at, x * normal_below(x, &density));
    }
}

static void activate_gradient(const float *in, size_t count, const struct hss_affine *affine,
                              float *gradient)
{
    for (size_t at = 0; at < count * HSS_CHANNELS; at += SIMD_FLOATS) {
        simd density, x = apply_affine(affine, in, at), below = normal_below(x, &density);
        simd_store(gradient + at, simd_load(gradient + at) * (below + x * density));
    }
}

static void blend(const float *x, size_t count, const struct hss_affine *affine,
                  const float *scales, float *y)
{
    for (size_t at = 0; at < count * HSS_CHANNELS; at += SIMD_FLOATS)
        simd_store(y + at, simd_load(scales + at % HSS_CHANNELS) * simd_load(y + at) +
                               apply_affine(affine, x, at));
}

static void moments(const float *x, const float *y, size_t count, double sums[2][HSS_CHANNELS])
{
    for (size_t first = 0; first < HSS_CHANNELS; first += SIMD_FLOATS) {
        simd values = {0}, products = {0};
        for (size_t at = first; at < count * HSS_CHANNELS; at += HSS_CHANNELS) {
            values += simd_load(x + at);
            products += simd_load(x + at) * simd_load(y + at);
        }
        for (size_t i = 0; i < SIMD_FLOATS; i++) {
            sums[0][first + i] += values[i];
            sums[1][first + i] += products[i];
        }
    }
}

const struct hss_encoder_kernels HSS_KERNELS_HERE(hss_encoder_kernels) = {
    .scatter = scatter,
    .scatter_gradient = scatter_gradient,
    .convolve = convolve,
    .convolve_gradient = convolve_gradient,
    .activate = activate,
    .activate_gradient = activate_gradient,
    .blend = blend,
    .moments = moments,
};
