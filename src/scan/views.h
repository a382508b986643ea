/* Writes the results: an MRD stream for each view. After a restart the same bytes are written over
 * the old ones, so the images that could be fetched stay valid. */
#ifndef HSSRECON_SCAN_VIEWS_H
#define HSSRECON_SCAN_VIEWS_H

#include "scan/image.h"

struct hss_views;

/* Without `resume`, whatever the files hold is dropped. The scan must outlast the views. */
struct hss_views *hss_views_open(const struct hss_scan *scan, const char *directory, bool resume,
                                 struct hss_error *error);
void hss_views_close(struct hss_views *views);

/* For an image whose planes are all in the journal. One call at a time, in order. */
bool hss_views_append(struct hss_views *views, const struct hss_journal *journal,
                      const struct hss_image *image, const struct hss_monitor *monitor,
                      struct hss_error *error);
/* Ends the streams, and flushes them. */
bool hss_views_finish(struct hss_views *views, struct hss_error *error);

/* What appending the frame's image needs. */
size_t hss_views_memory(const struct hss_frame *frame, const struct hss_options *options);

#endif
