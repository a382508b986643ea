#include "hssrecon/recon.h"

#include <math.h>

#include "recon/aliasing.h"
#include "recon/method.h"

const char *const hss_method_names[HSS_METHOD_COUNT] = {"fast", "paper", "zero-filled", "sake",
                                                        "aloha"};
const char *const hss_groups_names[HSS_GROUPS_COUNT] = {"auto", "lines", "spokes", "points"};

const struct hss_recon_settings hss_recon_defaults = {
    .method = HSS_METHOD_FAST,
    .groups = HSS_GROUPS_AUTO,
    .structural_rank = 16,
    .innovation_rank = 8,
    .train_steps = 8,
    .deploy_steps = 24,
    .check_every = 25,
    .patience = 6,
    .lambda_hankel = 1,
    .lambda_ridge = 1e-3,
    .alpha_max = 0.1,
    .validation_share = 0.2,
    .target_share = 0.25,
    .consistency_weight = 0.1,
    .learning_rate = 5e-4,
    .weight_decay = 1e-6,
    .gradient_clip = 5,
};

static const struct hss_method_ops *const methods[HSS_METHOD_COUNT] = {
    [HSS_METHOD_FAST] = &hss_fast_ops,
    [HSS_METHOD_PAPER] = &hss_paper_ops,
    [HSS_METHOD_SAKE] = &hss_sake_ops,
    [HSS_METHOD_ALOHA] = &hss_aloha_ops,
};

static bool has_signal(const struct hss_kspace *kspace)
{
    for (size_t i = 0; i < kspace->coils * kspace->rows * kspace->columns; i++)
        if (kspace->values[i] != 0)
            return true;
    return false;
}

bool hss_recon_plane(struct hss_plane *plane, const struct hss_recon_settings *settings,
                     const struct hss_monitor *monitor, struct hss_plane_report *report,
                     struct hss_error *error)
{
    size_t acquired = 0, missing = 0;
    for (size_t i = 0; i < plane->data.rows * plane->data.columns; i++) {
        acquired += plane->data.mask[i] == HSS_SAMPLE_ACQUIRED;
        missing += plane->data.mask[i] == HSS_SAMPLE_MISSING;
    }
    if (acquired == 0)
        return hss_fail(error, HSS_UNRECOVERABLE, "a plane has no acquired samples");
    *report = (struct hss_plane_report){
        .method =
            missing > 0 && has_signal(&plane->data) ? settings->method : HSS_METHOD_ZERO_FILLED,
        .acceleration = (double)(acquired + missing) / (double)acquired,
        .noise_variance = NAN,
        .held_out_error = NAN,
        .strength = NAN,
        .alpha = NAN,
        .residual = NAN,
        .error_bound = NAN,
    };
    if (report->method == HSS_METHOD_ZERO_FILLED)
        return true;
    return hss_aliasing_check(plane, error) &&
           methods[report->method]->run(plane, settings, monitor, report, error);
}

size_t hss_recon_memory(size_t coils, size_t rows, size_t columns,
                        const struct hss_recon_settings *settings)
{
    const struct hss_method_ops *method = methods[settings->method];
    return method ? method->memory(coils, rows, columns, settings) : 0;
}
