/* The fast method up to the moment that it first reads a held-out value, which tests look at. */
#ifndef HSSRECON_RECON_FAST_FAST_H
#define HSSRECON_RECON_FAST_FAST_H

#include "recon/fast/system.h"

/* Start from the first three members. */
struct hss_fast {
    struct hss_plane *plane;
    const struct hss_monitor *monitor;
    struct hss_plane_report *report;

    struct hss_samples samples;
    struct hss_maps maps;
    struct hss_system system;
    size_t solves;
};

/* Splits, learns, and solves on the visible samples. */
bool hss_fast_predict(struct hss_fast *fast, const struct hss_recon_settings *settings,
                      struct hss_error *error);
/* Also after a failure. */
void hss_fast_free(struct hss_fast *fast);

#endif
