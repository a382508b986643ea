/* A job's figures: a file with one JSON object a line, for each plane and each scored image. Its
 * last line is the job's summary, written once all else is durable, and so marks the run as
 * finished. */
#ifndef HSSRECON_SCAN_METRICS_H
#define HSSRECON_SCAN_METRICS_H

#include "scan/image.h"

/* Empties the file. Returns its descriptor, or -1. */
int hss_metrics_open(const char *directory, struct hss_error *error);

/* One call at a time. */
bool hss_metrics_add_plane(int fd, const struct hss_piece *piece, bool is_scored,
                           struct hss_error *error);
bool hss_metrics_add_image(int fd, const struct hss_image *image, struct hss_error *error);
bool hss_metrics_finish(int fd, json_t *summary, struct hss_error *error);

/* That of a finished run, which the caller owns; else NULL. */
json_t *hss_metrics_summary(const char *directory);

/* JSON has no NaN or infinity, so those become null. */
json_t *hss_json_figure(double value);

#endif
