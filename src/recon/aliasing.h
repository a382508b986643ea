#ifndef HSSRECON_RECON_ALIASING_H
#define HSSRECON_RECON_ALIASING_H

#include "hssrecon/recon.h"

/* Fails with HSS_UNRECOVERABLE where the masks alone show that any method would leave fold-over. */
bool hss_aliasing_check(const struct hss_plane *plane, struct hss_error *error);

#endif
