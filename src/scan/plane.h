/* The work on one plane: load, solve, combine. */
#ifndef HSSRECON_SCAN_PLANE_H
#define HSSRECON_SCAN_PLANE_H

#include "hssrecon/pipeline.h"
#include "scan/image.h"

/* Returns a piece of hss_slab_offset(..., HSS_SLAB_COUNT) bytes, which the caller frees. The
 * image's loader is open, and for an echo plane all its other planes are in the journal. */
struct hss_piece *hss_plane_make(const struct hss_pipeline *pipeline,
                                 const struct hss_journal *journal, const struct hss_image *image,
                                 size_t index, const struct hss_monitor *monitor,
                                 struct hss_error *error);

/* An upper estimate of the bytes that one of the frame's planes needs in this process. */
size_t hss_plane_memory(const struct hss_pipeline *pipeline, const struct hss_frame *frame);

#endif
