#include "recon/fast/encoding_kernels.h"

#include <string.h>

#include "num/simd.h"

static void multiply(const struct hss_spline *map, const float complex *in, bool conjugate,
                     bool add, float complex *out)
{
    const size_t width = map->width, rows = map->rows;
    const float(*weights)[4] = map->weights;
    const simd sign = conjugate ? -(simd){SIMD_PAIRS(SIMD_MINUS_PLUS)} : simd_splat(1);
    for (size_t x = 0; x < width; x += SIMD_COMPLEX) {
        /* A further map is zero wherever the body does not fold over. */
        if (add && !map->present[x / HSS_SPLINE_BLOCK])
            continue;
        simd k0 = simd_load(map->knots[0] + x), k1 = simd_load(map->knots[1] + x);
        simd k2 = simd_load(map->knots[2] + x), k3 = simd_load(map->knots[3] + x);
        for (size_t row = 0, at = x; row < rows; row++, at += width) {
            const float *w = weights[row];
            simd value = w[0] * k0 + w[1] * k1 + w[2] * k2 + w[3] * k3;
            simd product = sign * simd_multiply(value, simd_load(in + at));
            if (add)
                product += simd_load(out + at);
            simd_store(out + at, product);
        }
    }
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

const struct hss_encoding_kernels HSS_KERNELS_HERE(hss_encoding_kernels) = {
    .multiply = multiply,
    .turn = turn_forward,
    .turn_back = turn_back,
};
