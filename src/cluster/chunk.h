/* A span of a k-space as bytes. Only the samples of one kind travel, coil after coil: the acquired
 * ones to the solver, and the estimated ones back. So no peer can change a measurement. */
#ifndef HSSRECON_CLUSTER_CHUNK_H
#define HSSRECON_CLUSTER_CHUNK_H

#include "cluster/protocol.h"

/* The longest span from `first` whose mask and samples are sure to fit in `room` bytes. Its count
 * is zero at the end of the k-space, or if not even one position fits. */
struct hss_span hss_chunk_span(const struct hss_kspace *kspace, size_t first, size_t room);

/* These return the number of bytes that they wrote. The span must be within the k-space. */
size_t hss_chunk_pack_acquired(const struct hss_kspace *kspace, struct hss_span span,
                               uint8_t *bytes);
size_t hss_chunk_pack_estimated(const struct hss_kspace *kspace, struct hss_span span,
                                uint8_t *bytes);

/* These fail on a wrong length, an unknown kind of sample, or a value that is not finite, and then
 * set no values. */
bool hss_chunk_unpack_acquired(struct hss_kspace *kspace, struct hss_span span,
                               const uint8_t *bytes, size_t length);
bool hss_chunk_unpack_estimated(struct hss_kspace *kspace, struct hss_span span,
                                const uint8_t *bytes, size_t length);

#endif
