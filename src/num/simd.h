/* The vector type of whichever instruction set a kernel file is being compiled for. */
#ifndef HSSRECON_NUM_SIMD_H
#define HSSRECON_NUM_SIMD_H

#include <stddef.h>

#if defined(__AVX512F__)
#define SIMD_FLOATS ((size_t)16)
#define SIMD_PAIRS(pair) pair(0), pair(2), pair(4), pair(6), pair(8), pair(10), pair(12), pair(14)
#elif defined(__AVX2__)
#define SIMD_FLOATS ((size_t)8)
#define SIMD_PAIRS(pair) pair(0), pair(2), pair(4), pair(6)
#else
#define SIMD_FLOATS ((size_t)4)
#define SIMD_PAIRS(pair) pair(0), pair(2)
#endif
#define SIMD_COMPLEX (SIMD_FLOATS / 2)

typedef float simd __attribute__((vector_size(4 * SIMD_FLOATS), aligned(4), may_alias));

static inline simd simd_load(const void *from)
{
    return *(const simd *)from;
}

static inline void simd_store(void *to, simd value)
{
    *(simd *)to = value;
}

static inline simd simd_splat(float value)
{
    return value - (simd){0};
}

static inline float simd_sum(simd value)
{
    float sum = 0;
    for (size_t i = 0; i < SIMD_FLOATS; i++)
        sum += value[i];
    return sum;
}

/* The rest treat a vector as complex values, each a real and an imaginary part side by side. */

#define SIMD_SWAPPED(i) (i) + 1, (i)
#define SIMD_FIRST_TWICE(i) (i), (i)
#define SIMD_SECOND_TWICE(i) (i) + 1, (i) + 1
#define SIMD_MINUS_PLUS(i) -1, 1

static inline simd simd_swap_parts(simd z)
{
    return __builtin_shufflevector(z, z, SIMD_PAIRS(SIMD_SWAPPED));
}

/* The real part in both places. */
static inline simd simd_real(simd z)
{
    return __builtin_shufflevector(z, z, SIMD_PAIRS(SIMD_FIRST_TWICE));
}

static inline simd simd_imaginary(simd z)
{
    return __builtin_shufflevector(z, z, SIMD_PAIRS(SIMD_SECOND_TWICE));
}

static inline simd simd_times_i(simd z)
{
    return simd_swap_parts(z) * (simd){SIMD_PAIRS(SIMD_MINUS_PLUS)};
}

static inline simd simd_multiply(simd a, simd b)
{
    return simd_real(a) * b + simd_imaginary(a) * simd_times_i(b);
}

/* conj(a) * b */
static inline simd simd_multiply_conjugate(simd a, simd b)
{
    return simd_real(a) * b - simd_imaginary(a) * simd_times_i(b);
}

#define SIMD_ZIP_LOW(i) (i) / 2, SIMD_FLOATS + (i) / 2
#define SIMD_ZIP_HIGH(i) SIMD_COMPLEX + (i) / 2, SIMD_FLOATS + SIMD_COMPLEX + (i) / 2
#define SIMD_HALVED_TWICE(i) (i) / 2, (i) / 2
#define SIMD_ZIP_PAIR(i) ((i) / 4 * 2 + (i) / 2 % 2 * SIMD_FLOATS)
#define SIMD_ZIP_PAIRS_LOW(i) SIMD_ZIP_PAIR(i), SIMD_ZIP_PAIR(i) + 1
#define SIMD_ZIP_PAIRS_HIGH(i) SIMD_ZIP_PAIR(i) + SIMD_COMPLEX, SIMD_ZIP_PAIR(i) + SIMD_COMPLEX + 1

/* Writes two vectors: the complex values that have these parts. */
static inline void simd_store_interleaved(void *to, simd real, simd imaginary)
{
    simd *pair = to;
    pair[0] = __builtin_shufflevector(real, imaginary, SIMD_PAIRS(SIMD_ZIP_LOW));
    pair[1] = __builtin_shufflevector(real, imaginary, SIMD_PAIRS(SIMD_ZIP_HIGH));
}

/* Reads a real factor for each complex value. */
static inline simd simd_load_doubled(const float *from)
{
    typedef float half __attribute__((vector_size(2 * SIMD_FLOATS), aligned(4), may_alias));
    half factors = *(const half *)from;
    return __builtin_shufflevector(factors, factors, SIMD_PAIRS(SIMD_HALVED_TWICE));
}

/* Transposes a square of complex values, by as many perfect shuffles as its side has bits. */
static inline void simd_transpose_complex(simd rows[SIMD_COMPLEX])
{
#pragma GCC unroll 4
    for (size_t side = SIMD_COMPLEX; side > 1; side /= 2) {
        simd zipped[SIMD_COMPLEX];
#pragma GCC unroll 4
        for (size_t i = 0; i < SIMD_COMPLEX / 2; i++) {
            simd a = rows[i], b = rows[i + SIMD_COMPLEX / 2];
            zipped[2 * i] = __builtin_shufflevector(a, b, SIMD_PAIRS(SIMD_ZIP_PAIRS_LOW));
            zipped[2 * i + 1] = __builtin_shufflevector(a, b, SIMD_PAIRS(SIMD_ZIP_PAIRS_HIGH));
        }
#pragma GCC unroll 8
        for (size_t i = 0; i < SIMD_COMPLEX; i++)
            rows[i] = zipped[i];
    }
}

#endif
