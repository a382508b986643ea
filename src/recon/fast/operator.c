#include "recon/fast/operator.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "num/cg.h"
#include "num/linalg.h"

#define WINDOW ((size_t)5)
/* Each round inverts a matrix at a cost of the features cubed, so many coils get a smaller window.
 */
#define MOST_FEATURES ((size_t)450)
#define MOST_ROUND_FEATURES ((size_t)256)
/* A fully sampled region with this many windows teaches the operator alone. */
#define CALIBRATION_WINDOWS ((size_t)200)
/* Windows wrap around the block, so the completion is poor this near its border. */
#define RIM ((size_t)4)
#define THRESHOLD_OVER_NOISE 5

#define LEAST_ROUNDS ((size_t)6)
#define ROUNDS_FOR_EMPTY_CENTRE ((size_t)120)
#define STEPS_A_ROUND ((size_t)10)
#define MOMENTUM 0.8F
/* Of the Gram matrix's trace: the threshold in the first round and in the last. */
#define FIRST_SHARE 1e-3F
#define LAST_SHARE 1e-5F
/* Of the block, over the second half of the rounds. */
#define MOST_DRIFT 0.1

struct region {
    size_t top, left, rows, columns;
};

struct learner {
    struct hss_hankel shape;
    float complex *packed;
    float complex *root, *matrix; /* features x features */
    struct hss_hankel_map *map;
    struct hss_hankel_weights weights;
};

static bool all_acquired(const struct hss_kspace *block, struct region region)
{
    if (region.top >= block->rows || region.top + region.rows > block->rows ||
        region.left >= block->columns || region.left + region.columns > block->columns)
        return false;
    for (size_t row = region.top; row < region.top + region.rows; row++)
        if (memchr(block->mask + row * block->columns + region.left, HSS_SAMPLE_MISSING,
                   region.columns))
            return false;
    return true;
}

/* Grows a fully sampled rectangle from the centre, a side at a time. */
static struct region calibration_region(const struct hss_kspace *block)
{
    struct region r = {block->rows / 2, block->columns / 2, 1, 1};
    if (!all_acquired(block, r))
        return (struct region){0};
    for (size_t area = 0; area < r.rows * r.columns;) {
        area = r.rows * r.columns;
        if (all_acquired(block, (struct region){r.top - 1, r.left, 1, r.columns}))
            r.top--, r.rows++;
        if (all_acquired(block, (struct region){r.top, r.left - 1, r.rows, 1}))
            r.left--, r.columns++;
        r.rows += all_acquired(block, (struct region){r.top + r.rows, r.left, 1, r.columns});
        r.columns += all_acquired(block, (struct region){r.top, r.left + r.columns, r.rows, 1});
    }
    return r;
}

static size_t count_windows(struct region region, size_t window)
{
    if (region.rows < window || region.columns < window)
        return 0;
    return (region.rows - window + 1) * (region.columns - window + 1);
}

static struct region inner_region(const struct hss_kspace *block)
{
    size_t top = block->rows >= 6 * RIM ? RIM : 0, left = block->columns >= 6 * RIM ? RIM : 0;
    return (struct region){top, left, block->rows - 2 * top, block->columns - 2 * left};
}

/* Sets the matrix to (t (G + t)^-1)^2, whose eigenvalues are near 1 below the threshold t and near
 * 0 above it. The threshold is the larger of `least` and `share` of the Gram matrix's trace. */
static bool soft_null_space(struct learner *learner, struct region region, float least, float share,
                            struct hss_error *error)
{
    struct hss_hankel shape = learner->shape;
    size_t size = hss_hankel_features(&shape), pitch = shape.columns;
    const float complex *first =
        learner->packed + (region.top * pitch + region.left) * hss_hankel_depth(&shape);
    shape.rows = region.rows;
    shape.columns = region.columns;
    float complex *root = learner->root;
    if (!hss_hankel_gram(&shape, first, pitch, root, error))
        return false;

    float trace = 0;
    for (size_t i = 0; i < size; i++)
        trace += crealf(root[i * size + i]);
    /* Below a millionth, rounding could make the matrix indefinite. */
    float threshold =
        fmaxf(least * (float)count_windows(region, shape.window), fmaxf(share, 1e-6F) * trace);
    for (size_t i = 0; i < size * size; i++)
        root[i] *= 1 / threshold;
    for (size_t i = 0; i < size; i++)
        root[i * size + i] += 1;
    if (!hss_matrix_invert(root, size, error))
        return false;
    struct hss_factor factor = {root, size, HSS_MATRIX_AS_IS};
    hss_matrix_multiply(size, size, size, factor, factor, 0, learner->matrix, size);
    return true;
}

/* Noise over the signal's power, which is taken to depend on the radius alone. */
static void set_spectral_ridge(const struct hss_kspace *block, float noise, float *ridge)
{
    enum {
        RINGS = 64
    };
    double power[RINGS] = {0}, count[RINGS] = {0};
    size_t positions = block->rows * block->columns;
    for (size_t i = 0; i < positions; i++) {
        size_t row = i / block->columns, middle_row = block->rows / 2;
        size_t column = i % block->columns, middle_column = block->columns / 2;
        float radius = hypotf((float)row - (float)middle_row, (float)column - (float)middle_column);
        size_t ring = hss_size_min((size_t)radius, RINGS - 1);
        ridge[i] = (float)ring;
        for (size_t coil = 0; coil < block->coils; coil++)
            power[ring] += hss_power(block->values[coil * positions + i]);
        count[ring] += block->mask[i] == HSS_SAMPLE_ACQUIRED;
    }
    float by_ring[RINGS];
    for (int ring = 0; ring < RINGS; ring++) {
        double near_power = 0, near_count = 0;
        for (int other = 0; other < RINGS; other++) {
            double weight = exp(-0.7 * abs(other - ring));
            near_power += weight * power[other];
            near_count += weight * count[other];
        }
        by_ring[ring] = 0.3F * noise / fmaxf((float)(near_power / near_count), noise);
    }
    for (size_t i = 0; i < positions; i++)
        ridge[i] = block->mask[i] == HSS_SAMPLE_MISSING ? by_ring[(size_t)ridge[i]] : 0;
}

static double apply_penalty(void *context, const float *in, float *out)
{
    struct learner *learner = context;
    return hss_hankel_map_apply(learner->map, &learner->weights, (const float complex *)in,
                                (float complex *)out);
}

/* A thinly sampled centre is found only slowly. */
static size_t count_rounds(const struct hss_kspace *block)
{
    size_t rows = hss_size_min(block->rows, 8), columns = hss_size_min(block->columns, 8);
    size_t top = block->rows / 2 - rows / 2, left = block->columns / 2 - columns / 2, missing = 0;
    for (size_t row = top; row < top + rows; row++)
        for (size_t column = left; column < left + columns; column++)
            missing += block->mask[row * block->columns + column] == HSS_SAMPLE_MISSING;
    return LEAST_ROUNDS + ROUNDS_FOR_EMPTY_CENTRE * missing / hss_size_max(rows * columns, 1);
}

/* Carries the samples on in the direction that they last moved. Acquired ones never move. */
static void add_momentum(float *values, float *previous, size_t length, float momentum)
{
    for (size_t i = 0; i < length; i++) {
        float value = values[i];
        values[i] += momentum * (value - previous[i]);
        previous[i] = value;
    }
}

/* A centre that is still moving at the end is not determined by the samples, and the image would
 * look plausible but be wrong. */
static bool check_settled(const float *values, const float *halfway, size_t length, float noise,
                          struct hss_error *error)
{
    double moved = 0, power = 0;
    for (size_t i = 0; i < length; i++) {
        moved += (values[i] - halfway[i]) * (values[i] - halfway[i]);
        power += values[i] * values[i];
    }
    if (moved <= MOST_DRIFT * MOST_DRIFT * power || moved <= noise * (double)length)
        return true;
    return hss_fail(error, HSS_UNRECOVERABLE,
                    "the scan cannot be unaliased: the centre of k-space is too thinly sampled "
                    "for these coils to determine it");
}

/* `history` holds two copies of the packed block. */
static bool alternate(struct learner *learner, const struct hss_kspace *block, float noise,
                      struct hss_cg *cg, float *history, const struct hss_monitor *monitor,
                      struct hss_error *error)
{
    size_t rounds = count_rounds(block), length = cg->length;
    float *values = (float *)learner->packed, *previous = history, *halfway = history + length;
    struct hss_cg_problem problem = {
        .apply = apply_penalty, .context = learner, .steps = STEPS_A_ROUND};
    for (size_t round = 0; round < rounds; round++) {
        /* At first the gaps look like signal, so only the strongest directions can be trusted. */
        float share =
            FIRST_SHARE * powf(LAST_SHARE / FIRST_SHARE, (float)round / (float)(rounds - 1));
        if (!hss_monitor_step(monitor, "learn", 0, error) ||
            !soft_null_space(learner, inner_region(block), THRESHOLD_OVER_NOISE * noise, share,
                             error))
            return false;
        hss_hankel_map_set(learner->map, learner->matrix);
        if (!hss_cg_solve(cg, &problem, values, error))
            return false;
        add_momentum(values, previous, length, round > 0 && round + 2 < rounds ? MOMENTUM : 0);
        if (round == rounds / 2)
            memcpy(halfway, previous, length * sizeof *halfway);
    }
    return check_settled(values, halfway, length, noise, error);
}

static bool complete_block(struct learner *learner, struct hss_kspace *block, float noise,
                           const struct hss_monitor *monitor, struct hss_error *error)
{
    const struct hss_hankel *shape = &learner->shape;
    size_t positions = block->rows * block->columns, length = 2 * hss_hankel_values(shape);
    struct hss_cg cg = {0};
    float *weights = hss_alloc(2 * positions, sizeof *weights, error);
    float *history = hss_alloc(2 * length, sizeof *history, error);
    learner->map = hss_hankel_map_create(shape, HSS_HANKEL_CIRCULAR, error);
    bool ok = weights && history && learner->map && hss_cg_alloc(&cg, length, error);
    if (!ok)
        goto out;
    for (size_t i = 0; i < positions; i++)
        if (block->mask[i] == HSS_SAMPLE_MISSING)
            weights[i] = 1 / (float)(shape->window * shape->window);
    set_spectral_ridge(block, noise, weights + positions);
    learner->weights =
        (struct hss_hankel_weights){.after = weights, .diagonal = weights + positions};
    ok = alternate(learner, block, noise, &cg, history, monitor, error);
    hss_hankel_unpack(shape, learner->packed, 1, block->mask, block->values);
out:
    hss_cg_free(&cg);
    hss_hankel_map_destroy(learner->map);
    free(history);
    free(weights);
    return ok;
}

bool hss_operator_learn(struct hss_operator *learned, struct hss_kspace *block, float noise,
                        const struct hss_monitor *monitor, struct hss_error *error)
{
    struct hss_hankel shape = {block->coils, block->rows, block->columns, WINDOW};
    struct region region = calibration_region(block);
    bool calibrated = (region.rows == block->rows && region.columns == block->columns) ||
                      count_windows(region, WINDOW) >= CALIBRATION_WINDOWS;
    /* The window stays as the rounds had it: a wider one would learn their errors as signal. */
    if (hss_hankel_features(&shape) > (calibrated ? MOST_FEATURES : MOST_ROUND_FEATURES))
        shape.window--;
    shape.window = hss_size_min(shape.window, (hss_size_min(block->rows, block->columns) + 1) / 2);

    size_t features = hss_hankel_features(&shape), span = 2 * shape.window - 1;
    struct learner learner = {
        .shape = shape,
        .packed = hss_alloc(hss_hankel_values(&shape), sizeof(float complex), error),
        .root = hss_alloc_uncleared(features * features, sizeof(float complex), error),
        .matrix = hss_alloc_uncleared(features * features, sizeof(float complex), error),
    };
    learned->shape = shape;
    learned->taps = hss_alloc(span * span * shape.coils * hss_hankel_depth(&shape),
                              sizeof *learned->taps, error);
    bool ok = learner.packed && learner.root && learner.matrix && learned->taps;
    if (!ok)
        goto out;
    hss_hankel_pack(&shape, block->values, 1, learner.packed);
    ok = (calibrated || complete_block(&learner, block, noise, monitor, error)) &&
         soft_null_space(&learner, calibrated ? region : inner_region(block),
                         THRESHOLD_OVER_NOISE * noise, 0, error);
    if (ok)
        hss_hankel_taps(&shape, learner.matrix, learned->taps);
out:
    free(learner.matrix);
    free(learner.root);
    free(learner.packed);
    return ok;
}
