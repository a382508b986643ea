/* The whole differentiable chain: encoder, heads, operator, solver and the two-view loss. */
#ifndef HSSRECON_RECON_PAPER_LEARNER_H
#define HSSRECON_RECON_PAPER_LEARNER_H

#include "recon/paper/encoder.h"
#include "recon/paper/heads.h"
#include "recon/paper/solver.h"
#include "recon/paper/subspace.h"

#define HSS_VIEWS ((size_t)2)

struct hss_view {
    uint8_t *visible, *targets; /* [row][column] of 0 or 1, apart; the caller fills them in */
    struct hss_encoder *encoder;
    struct hss_heads heads;
    struct hss_subspace subspace;
    struct hss_cg_record record;
};

struct hss_learner {
    const struct hss_recon_settings *settings;
    struct hss_model model;
    float geometry[HSS_GEOMETRY_STATISTICS];
    struct hss_view views[HSS_VIEWS];
    struct hss_solver solver;
    float *outputs, *directions;
    float complex *errors, *matrix_gradient;
};

/* `measured` is the k-space packed and scaled. It and the settings must outlast the learner. */
bool hss_learner_alloc(struct hss_learner *learner, const struct hss_kspace *kspace,
                       const struct hss_hankel *shape, const float complex *measured,
                       const struct hss_recon_settings *settings, struct hss_random *random,
                       struct hss_error *error);
/* Also fine on a zeroed struct. */
void hss_learner_free(struct hss_learner *learner);
size_t hss_learner_memory(const struct hss_hankel *shape,
                          const struct hss_recon_settings *settings);

/* Sets the view's W from its visible samples. */
bool hss_learner_predict(struct hss_learner *learner, struct hss_view *view,
                         struct hss_error *error);

/* The loss on the views' targets, each of which was drawn with this probability. Sets the model's
 * gradient. */
bool hss_learner_differentiate(struct hss_learner *learner, double probability, double *loss,
                               struct hss_error *error);

#endif
