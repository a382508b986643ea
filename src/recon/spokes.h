/* Spokes through the centre of k-space, rasterised on the grid: drawing and recognising them.
 * Angles are those of the grid stretched to a square. */
#ifndef HSSRECON_RECON_SPOKES_H
#define HSSRECON_RECON_SPOKES_H

#include "hssrecon/recon.h"

#define HSS_MOST_SPOKES ((size_t)1024)

struct hss_spokes {
    size_t rows, columns, count;
    float angles[HSS_MOST_SPOKES]; /* ascending, in [0, pi), from the centre row */
};

void hss_spokes_even(struct hss_spokes *spokes, size_t rows, size_t columns, size_t count);

/* Sets every position of mask[rows][columns], and returns how many are acquired. */
size_t hss_spokes_draw(const struct hss_spokes *spokes, uint8_t *mask);

/* Finds spokes at any angles. Where they do not explain the mask, returns false and leaves as many
 * even ones as would hold its samples. */
bool hss_spokes_find(const struct hss_kspace *kspace, struct hss_spokes *spokes);

/* The spoke nearest in angle to a position. */
size_t hss_spokes_nearest(const struct hss_spokes *spokes, size_t row, size_t column);

#endif
