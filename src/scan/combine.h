/* From a plane's k-space to its image in the recon space. */
#ifndef HSSRECON_SCAN_COMBINE_H
#define HSSRECON_SCAN_COMBINE_H

#include "scan/scan.h"

/* A plane's axes. Its k-space has their encoded sizes. */
struct hss_plane_axes {
    struct hss_axis rows, columns;
};

/* magnitude.c */

/* The root sum of squares of the coils' images, times `scale`. Zero-padding keeps its level. Until
 * the k-space is completed, its missing samples are zero. */
bool hss_combine_magnitude(const struct hss_kspace *kspace, const struct hss_plane_axes *axes,
                           bool is_completed, double scale, float *image, struct hss_error *error);
size_t hss_magnitude_memory(const struct hss_plane_axes *axes, size_t threads);

/* combine.c */

/* Gives those magnitudes the phase that the first coil sees, with the noise of all coils combined.
 * One coil serves every image, so differences in phase between images hold. */
bool hss_combine_complex(const struct hss_kspace *kspace, const struct hss_plane_axes *axes,
                         const float *magnitudes, float complex *image, struct hss_error *error);
/* Transforms along the rows only, into [image row][coil][encoded column]. */
bool hss_combine_hybrid(const struct hss_kspace *kspace, const struct hss_axis *rows,
                        float complex *hybrid, struct hss_error *error);
/* What either needs. */
size_t hss_combine_memory(const struct hss_plane_axes *axes);

#endif
