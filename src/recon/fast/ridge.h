/* The adaptive ridge: a penalty on every 3 x 3 patch of an image, by the inverse covariance of the
 * patches around it in an earlier estimate. So it is weak across edges and strong along them. Real
 * and imaginary parts, in and out of phase with the smooth image, each have their own. The patches
 * sum to one symmetric 5 x 5 stencil at each pixel.
 *
 * Further maps hold little unless the body folds over, so they get a ridge on single pixels. */
#ifndef HSSRECON_RECON_FAST_RIDGE_H
#define HSSRECON_RECON_FAST_RIDGE_H

#include "recon/fast/maps.h"

struct hss_ridge;

/* For images of [map][pixel]. The maps must outlive it. Create it on the thread that will use it.
 */
struct hss_ridge *hss_ridge_create(const struct hss_maps *maps, struct hss_error *error);
void hss_ridge_destroy(struct hss_ridge *ridge);
size_t hss_ridge_memory(struct hss_grid grid);

/* `floor` is the least power that a patch is taken to have in any direction. The ridge's
 * eigenvalues lie between 0 and 1 / floor. */
void hss_ridge_adapt(struct hss_ridge *ridge, const float complex *images, float floor);

/* out += (strength * ridge + confinement * the maps' penalty) in. Returns in . out. */
double hss_ridge_add(struct hss_ridge *ridge, float strength, float confinement,
                     const float complex *in, float complex *out);

#endif
