#ifndef HSSRECON_SCAN_EXTENT_H
#define HSSRECON_SCAN_EXTENT_H

#include "scan/combine.h"

/* Marks the missing samples that the scan never meant to cover as HSS_SAMPLE_OUTSIDE: those beyond
 * the axes' extents and their mirror images, wide margins of zero padding, and the corners around
 * an ellipse. `mask` is [row][column], on the axes' encoded sizes. */
bool hss_extent_mark(uint8_t *mask, const struct hss_plane_axes *axes, struct hss_error *error);

size_t hss_mask_count(const uint8_t *mask, size_t size, enum hss_sample kind);

#endif
