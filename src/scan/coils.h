/* From a frame's channels to the coils of its planes: dead ones dropped, the rest whitened, and all
 * scaled to where their squares are safe in single precision. */
#ifndef HSSRECON_SCAN_COILS_H
#define HSSRECON_SCAN_COILS_H

#include "scan/noise.h"

struct hss_coils {
    size_t count;
    size_t *channel;       /* of each coil */
    float complex *mixing; /* [coil][coil], with the scale in it; NULL without whitening */
    double scale;          /* a power of two, so that undoing it is exact */
    double noise_variance; /* of a mixed sample; 0 without whitening */
};

/* Either way the struct can be given to hss_coils_free. */
bool hss_coils_init(struct hss_coils *coils, const struct hss_scan *scan,
                    const struct hss_frame *frame, const struct hss_noise *noise,
                    struct hss_error *error);
void hss_coils_free(struct hss_coils *coils);

size_t hss_coils_live(const struct hss_frame *frame);

#endif
