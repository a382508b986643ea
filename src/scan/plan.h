/* Validates a scan and lays out its frames, so that bad input fails before any plane is solved. */
#ifndef HSSRECON_SCAN_PLAN_H
#define HSSRECON_SCAN_PLAN_H

#include "scan/scan.h"

/* plan.c. These use idle workers when they are called from a pool task. */

/* Plans every frame of a wholly indexed scan. Moves those that give images to the front of
 * scan->frames, in the order of their images, and counts them. */
bool hss_plan_scan(struct hss_scan *scan, const struct hss_monitor *monitor, size_t *image_count,
                   struct hss_error *error);
/* Plans one frame while the stream is still open. False unless it is proven complete and needs no
 * other frame; whatever is wrong with it is left for hss_plan_scan to report. */
bool hss_plan_early(struct hss_scan *scan, struct hss_frame *frame,
                    const struct hss_monitor *monitor);
/* How many images the header's limits promise for an encoding space. */
size_t hss_plan_promised_images(const struct hss_encoding *encoding);

/* survey.c: reads the frame's samples, gives each line its role, and sorts them. */
bool hss_survey(const struct hss_scan *scan, struct hss_frame *frame,
                const struct hss_monitor *monitor, struct hss_error *error);

/* centre.c */

/* The encoding's limits of a step, or NULL where the writer has left them unset. */
const struct hss_limit *hss_step_limit(const struct hss_encoding *encoding, size_t step);
/* The step counters at the centre of k-space, for surveyed frames of one encoding space. */
bool hss_centre_find(const struct hss_scan *scan, struct hss_frame *const *frames, size_t count,
                     size_t centre[2], struct hss_error *error);

/* layout.c */

bool hss_layout_frame(struct hss_scan *scan, struct hss_frame *frame, const size_t centre[2],
                      struct hss_error *error);

/* coverage.c, for frames that are laid out */

/* Which of the 8 x 8 central positions the frame holds, one bit each. */
uint64_t hss_coverage_of_centre(const struct hss_frame *frame);
/* Whether such a cover holds all of them that lie within the frame's extent. */
bool hss_coverage_is_dense(const struct hss_frame *frame, uint64_t cover);
/* Whether the frame has every line that the header's limits and acceleration promise. */
bool hss_coverage_is_whole(const struct hss_frame *frame);

/* donors.c */

/* Settles a frame's reference from its own lines. False if they hold none. */
bool hss_donors_own(struct hss_frame *frame);
/* Finds a reference for each of the scan's first `image_count` frames that has none of its own. */
bool hss_donors_find(struct hss_scan *scan, size_t image_count, const struct hss_monitor *monitor,
                     struct hss_error *error);

#endif
