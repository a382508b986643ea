/* Retrospective evaluation: masks that thin a fully sampled plane, and scores against its image. */
#ifndef HSSRECON_EVALUATE_H
#define HSSRECON_EVALUATE_H

#include "hssrecon/recon.h"

enum hss_pattern {
    HSS_PATTERN_UNIFORM, /* every R-th line and 24 central ones, so the net acceleration is lower */
    HSS_PATTERN_RADIAL,  /* the fewest evenly spaced spokes that hold 1/R of the grid */
    HSS_PATTERN_POISSON, /* discs that grow outward and a 24 x 24 centre, holding 1/R */
    HSS_PATTERN_COUNT,
};

/* The names that users see, by value. */
extern const char *const hss_pattern_names[HSS_PATTERN_COUNT];

struct hss_undersampling {
    enum hss_pattern pattern;
    double acceleration; /* R: at least 1, and not always whole */
    uint32_t seed;       /* only Poisson discs are random */
    /* A uniform mask keeps whole rows unless this is set, as it is where step 1 runs across. */
    bool keep_columns;
};

/* Sets each of mask[rows][columns] to HSS_SAMPLE_ACQUIRED or HSS_SAMPLE_MISSING. Fails with
 * HSS_BAD_OPTION where the grid is too small for the pattern to reach R. */
bool hss_undersampling_mask(const struct hss_undersampling *undersampling, size_t rows,
                            size_t columns, uint8_t *mask, struct hss_error *error);

/* Turns the acquired samples that `mask` lacks into missing ones, with zero values. */
void hss_kspace_thin(struct hss_kspace *kspace, const uint8_t *mask);

/* As scikit-image defines them, with the reference's peak as the range. */
struct hss_scores {
    double psnr; /* dB, over the whole image; infinite where the two are equal */
    double ssim; /* 7 x 7 windows, averaged over the reference's foreground */
    double nmse; /* |image - reference|^2 / |reference|^2 */
};

/* Both are magnitudes, [rows][columns]. All three are NaN for a reference that is zero throughout,
 * and SSIM is for an image smaller than its window or with no foreground. */
bool hss_score(const float *reference, const float *image, size_t rows, size_t columns,
               struct hss_scores *scores, struct hss_error *error);

#endif
