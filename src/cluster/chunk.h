/* A span of a k-space as bytes: the span, its mask if the samples are the acquired ones, and then
 * the samples of one kind, coil after coil. Acquired samples go to the solver and missing ones come
 * back, so no peer can change a measurement. */
#ifndef HSSRECON_CLUSTER_CHUNK_H
#define HSSRECON_CLUSTER_CHUNK_H

#include "hssrecon/recon.h"

/* Positions of a k-space, counted along its rows. */
struct hss_span {
    uint64_t first, count;
};

/* Packs as many positions from span->first on as fit in `room` bytes, and sets span->count.
 * Returns the chunk's length, or zero if there was no such position or no room for it. */
size_t hss_chunk_pack(const struct hss_kspace *kspace, enum hss_sample kind, struct hss_span *span,
                      uint8_t *bytes, size_t room);

/* Sets `span` to the chunk's. Fails, and then sets no values, on a span that is empty or outside
 * the k-space, a wrong length, an unknown kind of sample, or a value that is not finite. */
bool hss_chunk_unpack(struct hss_kspace *kspace, enum hss_sample kind, struct hss_span *span,
                      const uint8_t *bytes, size_t length);

#endif
