#include "recon/fast/encoding_kernels.h"

#include <string.h>

#include "num/simd.h"

static inline __attribute__((always_inline)) void
multiply_rows(const struct hss_spline *map, size_t rows, const float complex *in, bool conjugate,
              bool add, float complex *out)
{
    const size_t width = map->width;
    const simd real_sign = conjugate ? -(simd){SIMD_PAIRS(SIMD_MINUS_PLUS)} : simd_splat(1);
    const simd imaginary_sign = real_sign * (simd){SIMD_PAIRS(SIMD_MINUS_PLUS)};
    for (size_t x = 0; x < width; x += SIMD_COMPLEX) {
        /* A further map is zero wherever the body does not fold over. */
        if (add && !map->present[x / HSS_SPLINE_BLOCK])
            continue;
        /* Lagrange's cubic through the knots, in powers of the way from the second to the third. */
        simd k0 = simd_load(map->knots[0] + x), k1 = simd_load(map->knots[1] + x);
        simd k2 = simd_load(map->knots[2] + x), k3 = simd_load(map->knots[3] + x);
        simd cubic = (k3 - k0) * (1.0F / 6) + (k1 - k2) * 0.5F, square = (k0 + k2) * 0.5F - k1;
        simd linear = k2 - k1 - square - cubic;
#pragma GCC unroll 8
        for (size_t row = 0; row < rows; row++) {
            float t = (float)row / (float)rows;
            simd value = k1 + t * (linear + t * (square + t * cubic));
            simd z = simd_load(in + row * width + x);
            simd sum = real_sign * z * simd_real(value);
            if (add)
                sum += simd_load(out + row * width + x);
            simd_store(out + row * width + x,
                       sum + imaginary_sign * simd_swap_parts(z) * simd_imaginary(value));
        }
    }
}

/* The usual cases get loops of their own. */
static void multiply(const struct hss_spline *map, const float complex *in, bool conjugate,
                     bool add, float complex *out)
{
    if (map->rows != HSS_TILE_ROWS)
        multiply_rows(map, map->rows, in, conjugate, add, out);
    else if (conjugate && add)
        multiply_rows(map, HSS_TILE_ROWS, in, true, true, out);
    else if (!conjugate && !add)
        multiply_rows(map, HSS_TILE_ROWS, in, false, false, out);
    else
        multiply_rows(map, HSS_TILE_ROWS, in, conjugate, add, out);
}

/* Turns a square of HSS_TILE_ROWS, as squares of a vector's length. */
static inline void turn_square(const float complex *from, size_t from_pitch, float complex *to,
                               size_t to_pitch)
{
    for (size_t top = 0; top < HSS_TILE_ROWS; top += SIMD_COMPLEX) {
        for (size_t left = 0; left < HSS_TILE_ROWS; left += SIMD_COMPLEX) {
            simd rows[SIMD_COMPLEX];
#pragma GCC unroll 8
            for (size_t i = 0; i < SIMD_COMPLEX; i++)
                rows[i] = simd_load(from + (top + i) * from_pitch + left);
            simd_transpose_complex(rows);
#pragma GCC unroll 8
            for (size_t i = 0; i < SIMD_COMPLEX; i++)
                simd_store(to + (left + i) * to_pitch + top, rows[i]);
        }
    }
}

static bool starts_square(const struct hss_turn *turn, size_t i)
{
    size_t last = i + HSS_TILE_ROWS - 1;
    return last < turn->count && turn->columns[last] == turn->columns[i] + HSS_TILE_ROWS - 1;
}

static void turn_forward(const struct hss_turn *turn, const float complex *tile,
                         float complex *turned)
{
    const size_t width = turn->width, pitch = turn->pitch;
    for (size_t i = 0; i < turn->count;) {
        const float complex *column = tile + turn->columns[i];
        if (starts_square(turn, i)) {
            turn_square(column, width, turned + i * pitch, pitch);
            i += HSS_TILE_ROWS;
            continue;
        }
#pragma GCC unroll 8
        for (size_t row = 0; row < HSS_TILE_ROWS; row++)
            memcpy(turned + i * pitch + row, column + row * width, sizeof *column);
        i++;
    }
}

static void turn_back(const struct hss_turn *turn, const float complex *turned, float complex *tile)
{
    const size_t width = turn->width, pitch = turn->pitch;
    for (size_t i = 0; i < turn->count;) {
        float complex *column = tile + turn->columns[i];
        if (starts_square(turn, i)) {
            turn_square(turned + i * pitch, pitch, column, width);
            i += HSS_TILE_ROWS;
            continue;
        }
#pragma GCC unroll 8
        for (size_t row = 0; row < HSS_TILE_ROWS; row++)
            memcpy(column + row * width, turned + i * pitch + row, sizeof *column);
        i++;
    }
}

static void weigh_conjugate(const float *weights, const float complex *in, float complex *out,
                            size_t length)
{
    const simd sign = -(simd){SIMD_PAIRS(SIMD_MINUS_PLUS)};
    for (size_t i = 0; i < length; i += SIMD_COMPLEX)
        simd_store(out + i, sign * simd_load_doubled(weights + i) * simd_load(in + i));
}

const struct hss_encoding_kernels HSS_KERNELS_HERE(hss_encoding_kernels) = {
    .multiply = multiply,
    .turn = turn_forward,
    .turn_back = turn_back,
    .weigh_conjugate = weigh_conjugate,
};
