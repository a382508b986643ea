#ifndef HSSRECON_RECON_FAST_FILL_H
#define HSSRECON_RECON_FAST_FILL_H

#include "recon/fast/maps.h"
#include "recon/fast/samples.h"

/* Writes what the images predict, in physical coils and the measurements' scale, at the missing
 * positions only. So measurements stay as they are. */
bool hss_fill_missing(struct hss_kspace *data, const struct hss_samples *samples,
                      const struct hss_maps *maps, const float complex *images,
                      struct hss_error *error);

#endif
