/* The Hankel operator W in closed form: the soft null space of the central block's Gram matrix. */
#ifndef HSSRECON_RECON_FAST_OPERATOR_H
#define HSSRECON_RECON_FAST_OPERATOR_H

#include "recon/hankel.h"

struct hss_operator {
    struct hss_hankel shape; /* of the block */
    float complex *taps;     /* as hss_hankel_taps writes them */
};

/* Where the block has no calibration region, alternates between the operator and the block's
 * missing samples, and leaves those filled in. The caller frees the taps. */
bool hss_operator_learn(struct hss_operator *learned, struct hss_kspace *block, float noise,
                        const struct hss_monitor *monitor, struct hss_error *error);

#endif
