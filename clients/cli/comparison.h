/* Every method on every scan under every sampling, and what came of each. */
#ifndef HSSRECON_CLI_COMPARISON_H
#define HSSRECON_CLI_COMPARISON_H

#include "command.h"
#include "hssrecon/evaluate.h"

enum figure {
    FIGURE_NET_ACCELERATION,
    FIGURE_PSNR,
    FIGURE_SSIM,
    FIGURE_NMSE,
    FIGURE_SECONDS,
    FIGURE_COUNT,
};

struct trial {
    const char *file;
    struct hss_undersample sampling;
    enum hss_method method;
    double figures[FIGURE_COUNT]; /* NaN where there is none */
    struct hss_error error;       /* HSS_OK unless it failed */
};

struct comparison {
    size_t files, samplings, methods;
    struct trial *trials; /* [file][sampling][method] */
};

/* From the operands and the three lists. The caller frees `trials`, whatever the outcome. */
bool comparison_plan(struct comparison *comparison, const struct invocation *call,
                     struct hss_error *error);

static inline size_t comparison_size(const struct comparison *comparison)
{
    return comparison->files * comparison->samplings * comparison->methods;
}

/* Means over the files. A mean that lacks a file is not shown, since it would not compare. */
void comparison_print(const struct comparison *comparison);
/* These have a record for each trial. The caller owns the array. */
bool comparison_write_csv(const struct comparison *comparison, int fd, struct hss_error *error);
json_t *comparison_to_json(const struct comparison *comparison);

#endif
