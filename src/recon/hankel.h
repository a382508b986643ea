/* The Hankel lift H of multi-coil k-space, without ever forming it. H has a row for each square
 * window and a column for each feature; features are ordered [coil][row][column] within a window.
 * Matrices on features are row-major. Results do not depend on the number of workers.
 */
#ifndef HSSRECON_RECON_HANKEL_H
#define HSSRECON_RECON_HANKEL_H

#include "hssrecon/memory.h"
#include "hssrecon/recon.h"

#define HSS_HANKEL_WIDEST ((size_t)8)

/* Everything here works on packed k-space, [row][column][depth]: a position's coils side by side,
 * then zeros up to a whole number of vectors. */
struct hss_hankel {
    size_t coils, rows, columns;
    size_t window; /* its side: at most HSS_HANKEL_WIDEST, and no more than rows or columns */
};

static inline struct hss_hankel hss_hankel_of(const struct hss_kspace *kspace, size_t window)
{
    return (struct hss_hankel){kspace->coils, kspace->rows, kspace->columns, window};
}

/* For a window that a user chose, or a grid that may be smaller than it. */
bool hss_hankel_check(const struct hss_hankel *shape, struct hss_error *error);

static inline size_t hss_hankel_depth(const struct hss_hankel *shape)
{
    return hss_size_round_up(shape->coils, 8);
}

/* The complex values of a packed array. */
static inline size_t hss_hankel_values(const struct hss_hankel *shape)
{
    return shape->rows * shape->columns * hss_hankel_depth(shape);
}

static inline size_t hss_hankel_features(const struct hss_hankel *shape)
{
    return shape->coils * shape->window * shape->window;
}

/* From [coil][row][column], times `scale`. */
void hss_hankel_pack(const struct hss_hankel *shape, const float complex *planar, float scale,
                     float complex *packed);
/* Back again, times `scale`: where `mask` is HSS_SAMPLE_MISSING, or everywhere if it is NULL. */
void hss_hankel_unpack(const struct hss_hankel *shape, const float complex *packed, float scale,
                       const uint8_t *mask, float complex *planar);

/* The diagonal of H* H: how many of the windows that fit hold this position. */
size_t hss_hankel_multiplicity(const struct hss_hankel *shape, size_t row, size_t column);

/* gram = H* H over the windows that fit, not divided by their number. `packed` may be a block
 * within a larger array, whose rows are `pitch` positions long. */
bool hss_hankel_gram(const struct hss_hankel *shape, const float complex *packed, size_t pitch,
                     float complex *gram, struct hss_error *error);

/* Away from the border, H*(H(x) W) is a convolution. With span = 2 window - 1, writes its taps as
 * [span][span][coil in][depth out]:
 *
 *     out[r][c][o] = sum of x[r + i - (window - 1)][c + j - (window - 1)][n] taps[i][j][n][o]
 */
void hss_hankel_taps(const struct hss_hankel *shape, const float complex *matrix,
                     float complex *taps);

enum hss_hankel_border {
    HSS_HANKEL_EXACT,    /* only the windows that fit */
    HSS_HANKEL_CIRCULAR, /* a window at every position, wrapping around the grid */
};

/* The normal map x -> H*(H(x) W). Create it on the thread that will apply it. */
struct hss_hankel_map;

struct hss_hankel_map *hss_hankel_map_create(const struct hss_hankel *shape,
                                             enum hss_hankel_border border,
                                             struct hss_error *error);
void hss_hankel_map_destroy(struct hss_hankel_map *map);
/* An upper estimate of a map's bytes, with or without its gradient. */
size_t hss_hankel_map_memory(const struct hss_hankel *shape, bool gradient);

/* Takes a copy of W. */
void hss_hankel_map_set(struct hss_hankel_map *map, const float complex *matrix);

/* Real weights, [row][column]: out = after H*(H(before in) W) + diagonal in. They carry the
 * multiplicities, the mask of free positions and the ridge. NULL is 1, 1 and 0 respectively. */
struct hss_hankel_weights {
    const float *before, *after, *diagonal;
};

/* `in` and `out` are apart. Returns their real inner product. */
double hss_hankel_map_apply(struct hss_hankel_map *map, const struct hss_hankel_weights *weights,
                            const float complex *in, float complex *out);

/* The factors of one step of a three-term recurrence, and of its cross product. */
struct hss_hankel_step {
    float mapped, in, out, cross;
};

/* For gradients with respect to W. Starts a sum of cross products at zero. */
bool hss_hankel_map_begin_sum(struct hss_hankel_map *map, struct hss_error *error);
/* Adds step.cross H(before other)* H(before in) to the sum. In the same pass, unless `out` is NULL:
 *
 *     out = step.mapped (the weighted map of in) + step.in in + step.out out
 */
void hss_hankel_map_add(struct hss_hankel_map *map, const struct hss_hankel_weights *weights,
                        const struct hss_hankel_step *step, const float complex *other,
                        const float complex *in, float complex *out);
void hss_hankel_map_end_sum(struct hss_hankel_map *map, float complex *matrix);

#endif
