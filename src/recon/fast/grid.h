/* The image grid that a plane is solved on.
 *
 * It is periodic, with the image's centre at pixel 0, and may be finer than the plane: the extra
 * k-space is a margin of free samples that keeps opposite edges apart. Its rows run along the
 * plane's columns, so that the second Fourier pass can skip the plane's unacquired rows.
 */
#ifndef HSSRECON_RECON_FAST_GRID_H
#define HSSRECON_RECON_FAST_GRID_H

#include <stddef.h>

/* Both sides are multiples of this: a whole number of vectors, and of tiles of rows. */
#define HSS_GRID_STEP ((size_t)16)

struct hss_grid {
    size_t height; /* at least the plane's columns */
    size_t width;  /* at least the plane's rows */
};

static inline size_t hss_grid_pixels(struct hss_grid grid)
{
    return grid.height * grid.width;
}

#endif
