/* The quadratic that is solved for the images x behind the maps:
 *
 *     |E x - y|^2 over the samples in use  +  x . (strength * ridge + the maps' penalty) x
 *
 * where E is the encoding. It is what remains of the Hankel penalty plus the ridge, under exact
 * measurements, once the coil directions that the operator forbids are minimised out. */
#ifndef HSSRECON_RECON_FAST_SYSTEM_H
#define HSSRECON_RECON_FAST_SYSTEM_H

#include "num/cg.h"
#include "recon/fast/encoding.h"
#include "recon/fast/ridge.h"
#include "recon/fast/samples.h"

struct hss_system {
    const struct hss_samples *samples;
    struct hss_encoding *encoding;
    struct hss_ridge *ridge;
    size_t length; /* of the images, in complex values */

    float strength;
    float complex *images;
    float complex *pull;      /* E* (y - E x) */
    float complex *misfit;    /* y - E x at every sample, as of the last measure */
    float complex *predicted; /* the samples of the slope */
    float complex *slope;     /* of the images against the strength */

    struct hss_cg cg;
    size_t iterations; /* of all solves */
};

/* The samples and maps must outlive the system. It starts from the visible samples' adjoint. */
bool hss_system_alloc(struct hss_system *system, const struct hss_samples *samples,
                      const struct hss_maps *maps, const struct hss_kspace *plane,
                      struct hss_error *error);
/* Also fine on a zeroed struct. */
void hss_system_free(struct hss_system *system);

/* Brings the misfit up to date. */
void hss_system_measure(struct hss_system *system);
/* Takes the visible samples, or all, as the ones in use. The misfit must be up to date. */
void hss_system_use(struct hss_system *system, bool held_out_too);

/* An hss_cg_operator on a system: the quadratic's matrix. */
double hss_system_apply(void *context, const float *in, float *out);

/* When a solve stops, and how it reports: `course` gives the steps, the monitor and its range. */
struct hss_system_goal {
    struct hss_cg_problem course;
    double residual; /* Euclidean norm */
};

/* Adapts the ridge to the images, then improves them. */
bool hss_system_refine(struct hss_system *system, float floor, const struct hss_system_goal *goal,
                       struct hss_error *error);

/* Moves the strength towards the least error on the held-out samples, by one Gauss-Newton step, and
 * the images with it. The misfit must be up to date, and is left so; then call hss_system_use. */
bool hss_system_tune(struct hss_system *system, const struct hss_system_goal *goal,
                     struct hss_error *error);

#endif
