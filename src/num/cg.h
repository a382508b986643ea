/* Conjugate gradients on real vectors. A complex vector is a real one of twice the length, so the
 * operator need only be symmetric and positive in the real inner product. Results do not depend on
 * the number of workers.
 *
 * To hold some entries fixed, give them their values in the start and let the operator write zeros
 * there: they then act as a right-hand side, and never change.
 */
#ifndef HSSRECON_NUM_CG_H
#define HSSRECON_NUM_CG_H

#include "hssrecon/pool.h"

/* Writes `out` and returns in . out, which it can sum while the values are in cache, or else take
 * from hss_cg_dot. */
typedef double hss_cg_operator(void *context, const float *in, float *out);

/* The course of a solve, for taking gradients. The arrays are the caller's. */
struct hss_cg_record {
    float *directions;       /* [steps][length] */
    double *lengths, *turns; /* [steps]: along each direction, and its share in the next */
    bool replay;             /* use the lengths and turns given, instead of finding them */
};

struct hss_cg_problem {
    hss_cg_operator *apply;
    hss_cg_operator *precondition; /* may be NULL */
    void *context;
    const float *right_side; /* NULL for zero */
    /* The workspace's residual is already right_side - A x, as after a solve with no record. */
    bool residual_known;

    size_t steps;     /* at most */
    double tolerance; /* stop once the residual is this share of the first; may be 0 */

    /* With a record the start is left as it is, and the residual after the last step is not found.
     * The solution is the start plus each direction times its length. */
    struct hss_cg_record *record;

    /* Stepped before each iteration, with a fraction that goes from `from` to `to`. */
    const struct hss_monitor *monitor;
    const char *stage;
    double from, to;
};

/* Workspace for any number of solves, and the outcome of the last. */
struct hss_cg {
    size_t length; /* may be lowered between solves */
    /* A vector may be several equal layers, such as images. A core then works on the same stretch
     * of each, which suits an operator that does too. It starts as 1. */
    size_t layers;
    float *residual, *direction, *applied;

    size_t steps;
    double first_residual, last_residual; /* Euclidean norms */
};

bool hss_cg_alloc(struct hss_cg *cg, size_t length, struct hss_error *error);
/* Also fine on a zeroed struct. */
void hss_cg_free(struct hss_cg *cg);

/* Improves `x`, starting from its values. Stops early where no direction of positive curvature is
 * left. Fails only when the monitor does. */
bool hss_cg_solve(struct hss_cg *cg, const struct hss_cg_problem *problem, float *x,
                  struct hss_error *error);

double hss_cg_dot(const float *x, const float *y, size_t length);
/* out = a x + b y, on every core. `out` may be either of them. */
void hss_cg_combine(float a, const float *x, float b, const float *y, float *out, size_t length);

#endif
