/* BART's arrays: NAME.hdr gives the dimensions, and NAME.cfl holds the complex values. */
#ifndef HSSRECON_CLI_CFL_H
#define HSSRECON_CLI_CFL_H

#include "hssrecon/error.h"

/* Whether the path is that of either file, or their common name, as BART's own tools take it. */
bool cfl_is_named_by(const char *path);
/* Writes Cartesian k-space to `fd` as an MRD stream. */
bool cfl_convert(const char *path, int fd, struct hss_error *error);

#endif
