#include "recon/hankel_kernels.h"

#include "num/simd.h"
#include "num/unroll.h"

/* Rows of a product whose sums fit in the registers, two vectors wide. */
#define BLOCK_ROWS (SIMD_FLOATS == 16 ? (size_t)4 : (size_t)2)

/* `sign` is that of the transform's exponent. */
INLINE void transform_4(simd *a, simd *b, simd *c, simd *d, float sign)
{
    simd even_sum = *a + *c, even_difference = *a - *c, odd_sum = *b + *d;
    simd swapped = simd_swap_parts(*b - *d), turn = sign * (simd){SIMD_PAIRS(SIMD_MINUS_PLUS)};
    *a = even_sum + odd_sum;
    *b = even_difference + swapped * turn;
    *c = even_sum - odd_sum;
    *d = even_difference - swapped * turn;
}

/* Four by four. The result's element k is left at TRANSPOSED(k). */
#define TRANSPOSED(k) ((k) % 4 * 4 + (k) / 4)
INLINE void transform_16(simd z[HSS_TILE], float sign)
{
    /* The cosines of 16ths of a turn, from -4. */
    static const float cosines[] = {
        0, 0.38268343F,  0.70710678F,  0.92387953F,  1,  0.92387953F, 0.70710678F, 0.38268343F,
        0, -0.38268343F, -0.70710678F, -0.92387953F, -1, -0.92387953F};
    UNROLLED
    for (size_t j = 0; j < 4; j++)
        transform_4(&z[j], &z[j + 4], &z[j + 8], &z[j + 12], sign);
    UNROLLED
    for (size_t k = 0; k < 4; k++) {
        simd *row = z + 4 * k;
        UNROLLED
        for (size_t j = 1; j < 4; j++) {
            simd sine = sign * cosines[j * k] * (simd){SIMD_PAIRS(SIMD_MINUS_PLUS)};
            if (k > 0)
                row[j] = row[j] * cosines[j * k + 4] + simd_swap_parts(row[j]) * sine;
        }
        transform_4(&row[0], &row[1], &row[2], &row[3], sign);
    }
}

static void forward(const struct hss_tile *tile, const float complex *values, size_t depth,
                    float complex *spectrum, size_t stride)
{
    _Alignas(64) simd half[HSS_TILE][HSS_TILE];
    simd z[HSS_TILE];
    for (size_t at = 0; at < depth; at += SIMD_COMPLEX) {
        for (size_t i = 0; i < HSS_TILE; i++) {
            const float complex *row = values + tile->rows[i] + at;
            UNROLLED
            for (size_t j = 0; j < HSS_TILE; j++)
                z[j] = simd_load(row + tile->columns[j]) * tile->weights[i][j];
            transform_16(z, -1);
            UNROLLED
            for (size_t j = 0; j < HSS_TILE; j++)
                half[j][i] = z[TRANSPOSED(j)];
        }
        for (size_t j = 0; j < HSS_TILE; j++) {
            UNROLLED
            for (size_t i = 0; i < HSS_TILE; i++)
                z[i] = half[j][i];
            transform_16(z, -1);
            UNROLLED
            for (size_t i = 0; i < HSS_TILE; i++)
                simd_store(spectrum + (j * HSS_TILE + i) * stride + at, z[TRANSPOSED(i)]);
        }
    }
}

static void inverse(const float complex *spectrum, size_t stride, size_t depth, size_t margin,
                    float complex *values)
{
    _Alignas(64) simd half[HSS_TILE][HSS_TILE];
    simd z[HSS_TILE];
    for (size_t at = 0; at < depth; at += SIMD_COMPLEX) {
        for (size_t j = 0; j < HSS_TILE; j++) {
            UNROLLED
            for (size_t i = 0; i < HSS_TILE; i++)
                z[i] = simd_load(spectrum + (j * HSS_TILE + i) * stride + at);
            transform_16(z, 1);
            UNROLLED
            for (size_t i = 0; i < HSS_TILE; i++)
                half[i][j] = z[TRANSPOSED(i)];
        }
        for (size_t i = margin; i < HSS_TILE - margin; i++) {
            UNROLLED
            for (size_t j = 0; j < HSS_TILE; j++)
                z[j] = half[i][j];
            transform_16(z, 1);
            UNROLLED
            for (size_t j = 0; j < HSS_TILE; j++)
                simd_store(values + (i * HSS_TILE + j) * depth + at, z[TRANSPOSED(j)]);
        }
    }
}

static void copy(const struct hss_tile *tile, const float complex *values, size_t depth,
                 float complex *out)
{
    for (size_t i = 0; i < HSS_TILE; i++)
        for (size_t j = 0; j < HSS_TILE; j++, out += depth)
            for (size_t at = 0; at < depth; at += SIMD_COMPLEX)
                simd_store(out + at, tile->weights[i][j] *
                                         simd_load(values + tile->rows[i] + tile->columns[j] + at));
}

/* The real and imaginary parts of `a` have sums of their own, which meet only at the end. */
INLINE void multiply_block(const struct hss_product *product, size_t row, size_t rows, size_t at,
                           size_t vectors)
{
    simd real[BLOCK_ROWS][2] = {0}, imaginary[BLOCK_ROWS][2] = {0};
    const float complex *a = product->a + row * product->a_row_stride, *b = product->b + at;
#pragma GCC unroll 2
    for (size_t i = 0; i < product->inner; i++) {
        UNROLLED
        for (size_t r = 0; r < rows; r++) {
            const float *parts = (const float *)(a + r * product->a_row_stride);
            UNROLLED
            for (size_t v = 0; v < vectors; v++) {
                real[r][v] += parts[0] * simd_load(b + v * SIMD_COMPLEX);
                imaginary[r][v] += parts[1] * simd_load(b + v * SIMD_COMPLEX);
            }
        }
        a += product->a_inner_stride;
        b += product->b_stride;
    }
    simd turn = (product->conjugate ? -1.0F : 1.0F) * (simd){SIMD_PAIRS(SIMD_MINUS_PLUS)};
    UNROLLED
    for (size_t r = 0; r < rows; r++) {
        UNROLLED
        for (size_t v = 0; v < vectors; v++) {
            float complex *out =
                product->out + (row + r) * product->out_stride + at + v * SIMD_COMPLEX;
            simd sum = real[r][v] + simd_swap_parts(imaginary[r][v]) * turn;
            simd_store(out, product->scale * sum + (product->add ? simd_load(out) : (simd){0}));
        }
    }
}

INLINE void multiply_columns(const struct hss_product *product, size_t at, size_t vectors)
{
    size_t row = 0;
    for (; row + BLOCK_ROWS <= product->rows; row += BLOCK_ROWS)
        multiply_block(product, row, BLOCK_ROWS, at, vectors);
    for (; row < product->rows; row++)
        multiply_block(product, row, 1, at, vectors);
}

static void multiply(const struct hss_product *given)
{
    /* A copy, which the compiler knows that no store can change. */
    const struct hss_product product = *given;
    size_t at = 0;
    for (; at + 2 * SIMD_COMPLEX <= product.depth; at += 2 * SIMD_COMPLEX)
        multiply_columns(&product, at, 2);
    if (at < product.depth)
        multiply_columns(&product, at, 1);
}

static float finish(const float complex *mapped, const float complex *in, const float *after,
                    const float *diagonal, const struct hss_hankel_step *given, size_t count,
                    size_t depth, float complex *out)
{
    const struct hss_hankel_step step = *given;
    simd sum = {0};
    for (size_t i = 0; i < count; i++) {
        float scale = step.mapped * (after ? after[i] : 1);
        float keep = step.mapped * (diagonal ? diagonal[i] : 0) + step.in;
        simd part = {0};
        for (size_t at = i * depth; at < (i + 1) * depth; at += SIMD_COMPLEX) {
            simd value = scale * simd_load(mapped + at) + keep * simd_load(in + at);
            if (step.out != 0)
                value += step.out * simd_load(out + at);
            part += value * simd_load(in + at);
            simd_store(out + at, value);
        }
        sum += part;
    }
    return simd_sum(sum);
}

const struct hss_hankel_kernels HSS_KERNELS_HERE(hss_hankel_kernels) = {
    .forward = forward,
    .inverse = inverse,
    .copy = copy,
    .multiply = multiply,
    .finish = finish,
};
