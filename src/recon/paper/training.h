/* Self-supervised learning of the operator on one k-space, and the choice of a checkpoint. */
#ifndef HSSRECON_RECON_PAPER_TRAINING_H
#define HSSRECON_RECON_PAPER_TRAINING_H

#include "recon/hankel.h"

struct hss_training {
    const struct hss_kspace *kspace;
    const struct hss_hankel *shape;
    const float complex *measured; /* the k-space, packed and scaled */
    const struct hss_recon_settings *settings;
    const struct hss_monitor *monitor;
    double share_of_work; /* the fraction that the monitor is told at the end */
};

/* Sets `matrix` to the W that the best checkpoint gives on every acquired sample, and fills in the
 * report's figures of the split and the learning. */
bool hss_train(const struct hss_training *training, float complex *matrix,
               struct hss_plane_report *report, struct hss_error *error);
size_t hss_train_memory(const struct hss_hankel *shape, const struct hss_recon_settings *settings);

#endif
