/* The operator in image space. There it is a coil-by-coil matrix at each pixel, close to the
 * identity but for the one or two coil directions that the signal takes. These are the maps. */
#ifndef HSSRECON_RECON_FAST_MAPS_H
#define HSSRECON_RECON_FAST_MAPS_H

#include "recon/fast/grid.h"
#include "recon/fast/operator.h"

/* More than one are needed where the field of view is smaller than the body. */
#define HSS_MOST_MAPS ((size_t)3)

/* The rows of a tile of the encoding, so that a tile starts at a knot. */
#define HSS_MOST_KNOT_STEP ((size_t)8)

struct hss_maps {
    struct hss_grid grid;
    size_t coils, count;
    bool folded; /* the second map holds a good part of the body */
    /* The maps are smooth, and reading them whole would cost more than the transforms. So they are
     * kept at knots, which are rows this far apart, and are cubic splines between. */
    size_t knot_step, knots;
    /* [coil][map][knot][width]. A direction's squared length is how free the operator leaves it.
     * The first is in phase with the block's smooth image. */
    float complex *values;
    float *penalty; /* [map][knot][width]: one less that squared length */
};

bool hss_maps_find(struct hss_maps *maps, struct hss_grid grid, const struct hss_operator *learned,
                   const struct hss_kspace *block, struct hss_error *error);
/* Also fine on a zeroed struct. */
void hss_maps_free(struct hss_maps *maps);
size_t hss_maps_memory(struct hss_grid grid, size_t coils);

#endif
