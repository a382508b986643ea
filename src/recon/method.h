/* What hss_recon_plane needs of a method. */
#ifndef HSSRECON_RECON_METHOD_H
#define HSSRECON_RECON_METHOD_H

#include "hssrecon/recon.h"

struct hss_method_ops {
    /* hss_recon_plane's contract, for a plane that has signal and missing samples. The report
     * arrives with its method and acceleration set, and every other figure NaN or zero. */
    bool (*run)(struct hss_plane *plane, const struct hss_recon_settings *settings,
                const struct hss_monitor *monitor, struct hss_plane_report *report,
                struct hss_error *error);
    size_t (*memory)(size_t coils, size_t rows, size_t columns,
                     const struct hss_recon_settings *settings);
};

extern const struct hss_method_ops hss_fast_ops, hss_paper_ops, hss_sake_ops, hss_aloha_ops;

#endif
