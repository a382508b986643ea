/* The reconstruction of one plane: multi-coil k-space in, completed k-space out.
 *
 * A 2D slice is a plane, with rows along step 1 and columns along the readout. A 3D scan,
 * transformed along the readout, is a plane for each readout position, with rows along step 2 and
 * columns along step 1. K-space is centred: zero frequency is at [rows / 2][columns / 2].
 */
#ifndef HSSRECON_RECON_H
#define HSSRECON_RECON_H

#include <complex.h>
#include <stddef.h>
#include <stdint.h>

#include "hssrecon/pool.h"

enum hss_sample {
    HSS_SAMPLE_MISSING,  /* to be estimated */
    HSS_SAMPLE_ACQUIRED, /* never changed */
    HSS_SAMPLE_OUTSIDE,  /* beyond the scanned extent: stays zero */
};

struct hss_kspace {
    size_t coils, rows, columns;
    float complex *values; /* [coil][row][column]; zero where not acquired */
    uint8_t *mask;         /* [row][column] of enum hss_sample */
};

/* Zero values, all missing. */
bool hss_kspace_alloc(struct hss_kspace *kspace, size_t coils, size_t rows, size_t columns,
                      struct hss_error *error);
/* Also fine on a zeroed struct. */
void hss_kspace_free(struct hss_kspace *kspace);

struct hss_plane {
    struct hss_kspace data;
    /* Separate or pooled reference lines, which teach the operator and stay out of the image: the
     * same coils and sample spacing, centred, any size and contrast. No values if there are none.
     */
    struct hss_kspace reference;
    /* Of one complex sample, where a noise scan has whitened the coils; else 0. */
    double noise_variance;
};

enum hss_method {
    HSS_METHOD_FAST,
    HSS_METHOD_PAPER,
    HSS_METHOD_ZERO_FILLED,
    HSS_METHOD_SAKE,
    HSS_METHOD_ALOHA,
    HSS_METHOD_COUNT,
};

/* The physical groups that samples are split by. */
enum hss_groups {
    HSS_GROUPS_AUTO,
    HSS_GROUPS_LINES,
    HSS_GROUPS_SPOKES,
    HSS_GROUPS_POINTS,
    HSS_GROUPS_COUNT,
};

/* The names that users see, by value. */
extern const char *const hss_method_names[HSS_METHOD_COUNT];
extern const char *const hss_groups_names[HSS_GROUPS_COUNT];

/* Plain data, so that it can be copied and sent. */
struct hss_recon_settings {
    enum hss_method method;
    enum hss_groups groups;
    uint32_t seed;

    uint32_t window; /* Hankel window side for paper, sake and aloha; 0 for the method's own */

    /* paper */
    uint32_t updates; /* 0 for 1000 under line groups, else 300 */
    uint32_t structural_rank, innovation_rank;
    uint32_t train_steps, deploy_steps; /* of CG */
    uint32_t check_every, patience;
    double lambda_hankel, lambda_ridge, alpha_max;
    double validation_share, target_share, consistency_weight;
    double learning_rate, weight_decay, gradient_clip;

    /* sake and aloha; 0 for the method's own */
    uint32_t rank, rounds;
};

extern const struct hss_recon_settings hss_recon_defaults;

#define HSS_CURVE_POINTS 128

/* A longer run is thinned to fit. */
struct hss_curve {
    uint32_t count;
    uint32_t update[HSS_CURVE_POINTS];
    float value[HSS_CURVE_POINTS];
};

/* Plain data, so that it can be stored and sent. A figure that a method lacks is NaN. */
struct hss_plane_report {
    enum hss_method method; /* zero-filled where nothing was missing */
    enum hss_groups groups;
    uint32_t group_count, held_out_groups;
    uint32_t iterations;          /* of CG, or a comparator's rounds */
    uint32_t updates, checkpoint; /* run, and chosen */
    double acceleration;          /* positions in the scanned extent over those acquired */
    double noise_variance;
    double held_out_error; /* |prediction - measurement| / |measurement| on held-out groups */
    double strength;       /* of the ridge */
    double alpha;
    double residual; /* of the last solve */
    double error_bound;
    double split_seconds, learn_seconds, solve_seconds;
    struct hss_curve learning, validation;
};

/* Fills in plane->data.values where they are missing; after a failure those are unspecified.
 * Fails with HSS_UNRECOVERABLE where the samples cannot be unaliased. Uses idle workers when it is
 * called from a pool task; the result does not depend on how many there are. */
bool hss_recon_plane(struct hss_plane *plane, const struct hss_recon_settings *settings,
                     const struct hss_monitor *monitor, struct hss_plane_report *report,
                     struct hss_error *error);

/* An upper estimate of the bytes that hss_recon_plane needs, beyond the plane itself. */
size_t hss_recon_memory(size_t coils, size_t rows, size_t columns,
                        const struct hss_recon_settings *settings);

#endif
