/* Power iteration with a pixel in each lane. A coil vector is [coil][real, imaginary]. */
#include "recon/fast/maps_kernels.h"

#include <math.h>

#include "num/simd.h"

#define FIRST_STEPS 12
#define FURTHER_STEPS 16
/* Unwanted eigenvalues lie between 0 and about twice this share of the wanted one. */
#define SHIFT 0.35F
/* A further direction fades in over these eigenvalues. Below them it holds only noise. */
#define FADE_FROM 0.65F
#define FADE_TO 0.9F

static void sum_series(const float *coefficients, size_t terms, size_t items, const float *basis,
                       size_t width, simd *out)
{
    size_t item = 0;
    for (; item + 8 <= items; item += 8) {
        simd sums[8] = {{0}};
        for (size_t term = 0; term < terms; term++) {
            simd wave = simd_load(basis + term * width);
#pragma GCC unroll 8
            for (size_t i = 0; i < 8; i++)
                sums[i] += coefficients[term * items + item + i] * wave;
        }
#pragma GCC unroll 8
        for (size_t i = 0; i < 8; i++)
            out[item + i] = sums[i];
    }
    for (; item < items; item++) {
        out[item] = (simd){0};
        for (size_t term = 0; term < terms; term++)
            out[item] += coefficients[term * items + item] * simd_load(basis + term * width);
    }
}

static void multiply(const simd *restrict matrix, size_t coils, const simd *restrict in,
                     simd *restrict out)
{
    for (size_t row = 0; row < coils; row++) {
        simd real = in[2 * row], imaginary = in[2 * row + 1], diagonal = matrix[row * coils + row];
        simd rr = diagonal * real, ri = diagonal * imaginary, ii = {0}, ir = {0};
        for (size_t column = 0; column < row; column++) {
            simd a = matrix[row * coils + column], b = matrix[column * coils + row];
            rr += a * in[2 * column];
            ri += a * in[2 * column + 1];
            ii += b * in[2 * column + 1];
            ir += b * in[2 * column];
            out[2 * column] = out[2 * column] + a * real + b * imaginary;
            out[2 * column + 1] = out[2 * column + 1] + a * imaginary - b * real;
        }
        out[2 * row] = rr - ii;
        out[2 * row + 1] = ri + ir;
    }
}

static simd real_product(const simd *a, const simd *b, size_t coils)
{
    simd real = {0}, imaginary = {0};
    for (size_t coil = 0; coil < coils; coil++) {
        real += a[2 * coil] * b[2 * coil];
        imaginary += a[2 * coil + 1] * b[2 * coil + 1];
    }
    return real + imaginary;
}

static simd square_root(simd value)
{
    for (size_t i = 0; i < SIMD_FLOATS; i++)
        value[i] = sqrtf(value[i]);
    return value;
}

static simd clamp_to_unit(simd value)
{
    for (size_t i = 0; i < SIMD_FLOATS; i++)
        value[i] = value[i] > 0 ? (value[i] < 1 ? value[i] : 1) : 0;
    return value;
}

/* Clears vector `index` of those before it, and gives it unit length. */
static void orthonormalise(simd *vectors, size_t index, size_t coils)
{
    simd *v = vectors + 2 * coils * index;
    for (const simd *u = vectors; u < v; u += 2 * coils) {
        simd real = real_product(u, v, coils), imaginary = {0};
        for (size_t c = 0; c < 2 * coils; c += 2)
            imaginary += u[c] * v[c + 1] - u[c + 1] * v[c];
        for (size_t c = 0; c < 2 * coils; c += 2) {
            v[c] -= real * u[c] - imaginary * u[c + 1];
            v[c + 1] -= real * u[c + 1] + imaginary * u[c];
        }
    }
    simd scale = 1 / square_root(real_product(v, v, coils) + 1e-30F);
    for (size_t c = 0; c < 2 * coils; c++)
        v[c] *= scale;
}

/* Iteration keeps the start's phase, so a smooth start gives a smooth map. Returns the eigenvalue.
 */
static simd iterate(const simd *matrix, simd *vectors, size_t index, size_t coils, simd *product)
{
    simd *v = vectors + 2 * coils * index, value = {0};
    orthonormalise(vectors, index, coils);
    for (int step = 0; step < (index == 0 ? FIRST_STEPS : FURTHER_STEPS); step++) {
        multiply(matrix, coils, v, product);
        value = real_product(v, product, coils);
        simd shift = (step == 0 ? 0 : SHIFT) * value;
        for (size_t c = 0; c < 2 * coils; c++)
            v[c] = product[c] - shift * v[c];
        orthonormalise(vectors, index, coils);
    }
    return clamp_to_unit(value);
}

static void store_map(const struct hss_maps_row *row, size_t map, size_t x, const simd *vector,
                      simd freedom)
{
    simd length = square_root(freedom);
    for (size_t coil = 0; coil < row->coils; coil++) {
        float complex *to = row->values + (coil * row->count + map) * row->stride + x;
        simd_store_interleaved(to, length * vector[2 * coil], length * vector[2 * coil + 1]);
    }
    simd_store(row->penalty + map * row->stride + x, 1 - freedom);
}

static void find_row(const struct hss_maps_row *row)
{
    size_t coils = row->coils;
    simd *matrix = (simd *)row->scratch, *product = matrix + coils * coils;
    simd *vectors = product + 2 * coils;
    for (size_t x = 0; x < row->width; x += SIMD_FLOATS) {
        sum_series(row->matrix, row->matrix_terms, coils * coils, row->basis + x, row->width,
                   matrix);
        sum_series(row->smooth, row->smooth_terms, 2 * coils, row->basis + x, row->width, vectors);
        store_map(row, 0, x, vectors, iterate(matrix, vectors, 0, coils, product));
        for (size_t map = 1; map < row->count; map++) {
            /* Any smooth vector that lies across the others will do as a start. */
            simd *vector = vectors + 2 * coils * map;
            for (size_t c = 0; c < 2 * coils; c++)
                vector[c] = vectors[(c + 2 * map) % (2 * coils)] * (c & 2 ? -1.0F : 1.0F);
            simd value = iterate(matrix, vectors, map, coils, product);
            simd fade = clamp_to_unit((value - FADE_FROM) / (FADE_TO - FADE_FROM));
            store_map(row, map, x, vector, fade * value);
        }
    }
}

const struct hss_maps_kernels HSS_KERNELS_HERE(hss_maps_kernels) = {.find_row = find_row};
