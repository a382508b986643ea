/* The coils' noise covariance: measured from noise lines, or kept from an earlier measurement. */
#ifndef HSSRECON_SCAN_NOISE_H
#define HSSRECON_SCAN_NOISE_H

#include "scan/scan.h"

enum hss_noise_source {
    HSS_NOISE_NONE,
    HSS_NOISE_SCAN,
    HSS_NOISE_DEPENDENCY,
};

/* Plain data of hss_noise_size bytes, so that it can be stored. Released with free(). */
struct hss_noise {
    uint64_t format;
    uint64_t source, channels, samples;
    double dwell_us; /* that the covariance holds for; 0 if unknown */
    uint64_t has_labels;
    double complex covariance[]; /* [channel][channel]; then each channel's label */
};

size_t hss_noise_size(size_t channels);
/* Whether stored bytes are a whole struct of this format. */
bool hss_noise_is_sound(const void *bytes, size_t length);

/* The noise of the first `count` of the scan's own noise lines. */
struct hss_noise *hss_noise_measure(const struct hss_scan *scan, size_t count,
                                    const struct hss_monitor *monitor, struct hss_error *error);
/* Stores it for later measurements. Sets `kept`, unless the scan has no measurement ID. */
bool hss_noise_keep(const struct hss_scan *scan, const struct hss_noise *noise,
                    const char *directory, bool *kept, struct hss_error *error);
/* The noise to whiten lines of `channels` with: the scan's own, else that of the measurement that
 * it depends on, in its own coil order, else none. `directory` may be NULL. */
struct hss_noise *hss_noise_choose(struct hss_scan *scan, const struct hss_noise *own,
                                   size_t channels, const char *directory, struct hss_error *error);

#endif
