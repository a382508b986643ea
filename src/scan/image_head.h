#ifndef HSSRECON_SCAN_IMAGE_HEAD_H
#define HSSRECON_SCAN_IMAGE_HEAD_H

#include "scan/image.h"

/* Appends the head and the attributes of a finished image, which is `index` from 0 in its series.
 */
bool hss_image_head_put(struct hss_buffer *stream, const struct hss_image *image,
                        const struct hss_options *options, enum hss_view view, size_t series,
                        size_t index, struct hss_error *error);

#endif
