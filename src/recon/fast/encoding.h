/* The linear map from images, [map][pixel], through the coil maps and the orthonormal Fourier
 * transform, to a list of k-space positions; and its adjoint. */
#ifndef HSSRECON_RECON_FAST_ENCODING_H
#define HSSRECON_RECON_FAST_ENCODING_H

#include "recon/fast/maps.h"

struct hss_encoding;

/* `positions` are row * columns + column in a plane of this size, ascending. The maps must outlive
 * the encoding. Create it on the thread that will apply it. */
struct hss_encoding *hss_encoding_create(const struct hss_maps *maps, size_t rows, size_t columns,
                                         const uint32_t *positions, size_t count,
                                         struct hss_error *error);
void hss_encoding_destroy(struct hss_encoding *encoding);
size_t hss_encoding_memory(struct hss_grid grid);

/* Leaves out the positions that are marked, or with NULL none, from the adjoint and the normal
 * map. Call it before either. */
void hss_encoding_leave_out(struct hss_encoding *encoding, const uint8_t *marked);

/* Samples are [coil][count]. */
void hss_encoding_forward(struct hss_encoding *encoding, const float complex *images,
                          float complex *samples);
void hss_encoding_adjoint(struct hss_encoding *encoding, const float complex *samples,
                          float complex *images);
/* The adjoint of the forward map, in one pass. */
void hss_encoding_normal(struct hss_encoding *encoding, const float complex *in,
                         float complex *out);

#endif
