/* The constrained solve: minimise lambda_hankel <x, N x> + lambda_ridge |x|^2 with the visible
 * samples fixed, where N(x) = D^-1/2 H*(H(D^-1/2 x) W) / window^2. */
#ifndef HSSRECON_RECON_PAPER_SOLVER_H
#define HSSRECON_RECON_PAPER_SOLVER_H

#include "num/cg.h"
#include "recon/hankel.h"

struct hss_solver {
    struct hss_hankel shape;
    const float complex *measured; /* packed; the caller's */
    float hankel_scale, ridge;
    struct hss_hankel_map *map;
    float *before, *after, *diagonal;
    float complex *solution; /* packed; after hss_solver_pose, the zero filling */
    uint8_t *filled;         /* where that may not be zero */
    struct hss_cg cg;
    /* The caller sets its monitor, stage and fractions. */
    struct hss_cg_problem problem;
};

bool hss_solver_alloc(struct hss_solver *solver, const struct hss_hankel *shape,
                      const float complex *measured, const struct hss_recon_settings *settings,
                      struct hss_error *error);
/* Also fine on a zeroed struct. */
void hss_solver_free(struct hss_solver *solver);
size_t hss_solver_memory(const struct hss_hankel *shape);

/* Sets W and the fixed positions, those where `visible` is nonzero. No other sample is read. */
void hss_solver_pose(struct hss_solver *solver, const float complex *matrix,
                     const uint8_t *visible);
/* Improves the solution. With no steps, only finds its residual: cg.last_residual. */
bool hss_solver_run(struct hss_solver *solver, size_t steps, struct hss_error *error);

/* A solve that is scored on hidden samples. */
struct hss_trial {
    size_t steps;
    struct hss_cg_record *record; /* with room for them */
    const uint8_t *targets;       /* [row][column] */
    double weight;                /* of each squared error */
    float complex *errors;        /* scratch, for a position's depth at every target */
};

/* On a freshly posed system: adds the weighted squared error on the targets to `loss`, and sets its
 * gradient with respect to W, holding CG's scalars constant. */
bool hss_solver_differentiate(struct hss_solver *solver, const struct hss_trial *trial,
                              double *loss, float complex *gradient, struct hss_error *error);

#endif
