/* Rearranging row-major arrays. Source and target are apart, but where noted. */
#ifndef HSSRECON_SCAN_ARRAYS_H
#define HSSRECON_SCAN_ARRAYS_H

#include <complex.h>
#include <stddef.h>

/* Crops or zero-pads about index size / 2. */
void hss_resize(const float complex *from, size_t rows, size_t columns, float complex *to,
                size_t new_rows, size_t new_columns);
/* `to` may be `from`. */
void hss_scale(const float complex *from, float factor, float complex *to, size_t count);
/* From [rows][columns] to [columns][rows], in elements of `size` bytes. */
void hss_transpose(const void *from, size_t rows, size_t columns, size_t size, void *to);

#endif
