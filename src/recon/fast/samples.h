/* A plane's acquired samples as a list: scaled to about one, in virtual coils, and split into the
 * visible and the held-out. Nothing here but the values depends on a held-out value. */
#ifndef HSSRECON_RECON_FAST_SAMPLES_H
#define HSSRECON_RECON_FAST_SAMPLES_H

#include "hssrecon/recon.h"

/* The side of the central block that the operator is learned on. It is never held out. */
#define HSS_FAST_BLOCK ((size_t)40)
#define HSS_FAST_MOST_COILS ((size_t)24)

struct hss_samples {
    size_t count, coils;   /* virtual coils */
    uint32_t *positions;   /* row * columns + column, ascending */
    uint8_t *held_out;     /* [count] */
    float complex *values; /* [coil][count] */

    float scale;           /* that the measurements were multiplied by */
    float complex *mixing; /* [coil][physical coil], with orthonormal rows */

    /* A coil's power far from the centre: the noise, and the detail that is too fine to locate. */
    float outer_power;
    /* Over the outer power, at the first and last rows, and at the first and last columns. */
    float row_edge_ratio, column_edge_ratio;
};

/* `held_out` is [row][column]. */
bool hss_samples_gather(struct hss_samples *samples, const struct hss_kspace *kspace,
                        const uint8_t *held_out, struct hss_error *error);
/* Also fine on a zeroed struct. */
void hss_samples_free(struct hss_samples *samples);

/* Allocates the central block of `source` (the plane or its reference), scaled and mixed like the
 * samples. */
bool hss_samples_block(const struct hss_samples *samples, const struct hss_kspace *source,
                       struct hss_kspace *block, struct hss_error *error);

#endif
