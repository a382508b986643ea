/* From the heads' outputs to the operator W = U U* + alpha V V*, and back. U is the structural
 * factor orthonormalised; V is the innovation factor orthonormalised, cleared of U, and
 * orthonormalised again. A gradient G of a complex matrix X means dLoss = Re trace(G* dX). */
#ifndef HSSRECON_RECON_PAPER_SUBSPACE_H
#define HSSRECON_RECON_PAPER_SUBSPACE_H

#include "hssrecon/recon.h"

/* A factor X, orthonormalised as X L^-*, where L L* = X* X + jitter. */
struct hss_frame {
    size_t rank;
    float complex *basis;    /* [features][rank] */
    float complex *gradient; /* the same shape */
    float complex *inverse;  /* of L */
    float jitter;
};

struct hss_subspace {
    size_t features;
    double alpha_max;
    double jitter_share; /* of the Gram matrix's mean diagonal */
    bool keep_jitter;    /* use the last pass's, which is how the gradient sees it */

    float complex *matrix; /* W */
    double alpha, gates[2];
    struct hss_frame structural, innovation, cleared;
    float complex *overlap, *small, *spare;
};

bool hss_subspace_alloc(struct hss_subspace *subspace, size_t features,
                        const struct hss_recon_settings *settings, struct hss_error *error);
/* Also fine on a zeroed struct. */
void hss_subspace_free(struct hss_subspace *subspace);
size_t hss_subspace_memory(size_t features, const struct hss_recon_settings *settings);

/* `outputs` are the two complex factors, [features][rank] each, then the two gates. */
bool hss_subspace_forward(struct hss_subspace *subspace, const float *outputs,
                          struct hss_error *error);
/* Overwrites `matrix_gradient`. */
void hss_subspace_backward(struct hss_subspace *subspace, float complex *matrix_gradient,
                           float *output_gradient);

#endif
