#include "scan/arrays.h"

#include <stdint.h>
#include <string.h>

#include "hssrecon/memory.h"

/* Rows that a transposition reads side by side: a cache line or two of each target row. */
#define TILE ((size_t)16)

void hss_resize(const float complex *from, size_t rows, size_t columns, float complex *to,
                size_t new_rows, size_t new_columns)
{
    size_t height = hss_size_min(rows, new_rows), width = hss_size_min(columns, new_columns);
    if (height < new_rows || width < new_columns)
        memset(to, 0, new_rows * new_columns * sizeof *to);
    from += (rows / 2 - height / 2) * columns + columns / 2 - width / 2;
    to += (new_rows / 2 - height / 2) * new_columns + new_columns / 2 - width / 2;
    for (size_t row = 0; row < height; row++)
        memcpy(to + row * new_columns, from + row * columns, width * sizeof *to);
}

void hss_scale(const float complex *from, float factor, float complex *to, size_t count)
{
    for (size_t i = 0; i < count; i++)
        to[i] = from[i] * factor;
}

/* Inlined for the sizes of pixels, whose copies then become single moves. */
static inline __attribute__((always_inline)) void
transpose(const uint8_t *from, size_t rows, size_t columns, size_t size, uint8_t *to)
{
    for (size_t first = 0; first < rows; first += TILE) {
        size_t end = hss_size_min(first + TILE, rows);
        for (size_t column = 0; column < columns; column++)
            for (size_t row = first; row < end; row++)
                memcpy(to + (column * rows + row) * size, from + (row * columns + column) * size,
                       size);
    }
}

void hss_transpose(const void *from, size_t rows, size_t columns, size_t size, void *to)
{
    if (rows == 1 || columns == 1)
        memcpy(to, from, rows * columns * size);
    else if (size == sizeof(float))
        transpose(from, rows, columns, sizeof(float), to);
    else if (size == sizeof(float complex))
        transpose(from, rows, columns, sizeof(float complex), to);
    else
        transpose(from, rows, columns, size, to);
}
