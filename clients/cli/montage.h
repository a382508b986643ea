/* A comparison's images side by side. A scan under one sampling fills two rows: the reference and
 * each method's image, above the mask and each method's error. */
#ifndef HSSRECON_CLI_MONTAGE_H
#define HSSRECON_CLI_MONTAGE_H

#include "comparison.h"

/* Pairs of rows past this many are left out. */
#define MONTAGE_MOST_BANDS ((size_t)48)

struct montage {
    const struct comparison *comparison;
    size_t width, height;
    uint8_t *grey;
};

/* The caller frees `grey`. */
bool montage_create(struct montage *montage, const struct comparison *comparison,
                    struct hss_error *error);
/* Draws a finished trial, whose results are in `directory` unless it failed. */
bool montage_add(struct montage *montage, const struct trial *trial, const char *directory,
                 struct hss_error *error);

#endif
