/* The layouts of the Hankel operator, and the Gram matrix. */
#include "recon/hankel.h"

#include <stdlib.h>
#include <string.h>

#include "num/vector_kernels.h"
#include "recon/hankel_blocks.h"
#include "recon/hankel_kernels.h"

bool hss_hankel_check(const struct hss_hankel *shape, struct hss_error *error)
{
    if (shape->window < 2 || shape->window > HSS_HANKEL_WIDEST)
        return hss_fail(error, HSS_BAD_OPTION, "window must be from 2 to %zu, not %zu",
                        HSS_HANKEL_WIDEST, shape->window);
    if (shape->rows < shape->window || shape->columns < shape->window)
        return hss_fail(error, HSS_UNSUPPORTED,
                        "a plane of %zu x %zu is smaller than the window of %zu", shape->rows,
                        shape->columns, shape->window);
    return true;
}

struct conversion {
    const struct hss_hankel *shape;
    const float complex *from;
    float complex *to;
    const uint8_t *mask;
    float scale;
};

static void pack_row(void *context, size_t row, size_t lane)
{
    (void)lane;
    const struct conversion *job = context;
    size_t columns = job->shape->columns, depth = hss_hankel_depth(job->shape);
    float complex *to = job->to + row * columns * depth;
    memset(to, 0, columns * depth * sizeof *to);
    for (size_t coil = 0; coil < job->shape->coils; coil++) {
        const float complex *from = job->from + (coil * job->shape->rows + row) * columns;
        for (size_t column = 0; column < columns; column++)
            to[column * depth + coil] = job->scale * from[column];
    }
}

void hss_hankel_pack(const struct hss_hankel *shape, const float complex *planar, float scale,
                     float complex *packed)
{
    hss_parallel(shape->rows, pack_row, &(struct conversion){shape, planar, packed, NULL, scale});
}

static void unpack_row(void *context, size_t row, size_t lane)
{
    (void)lane;
    const struct conversion *job = context;
    size_t columns = job->shape->columns, depth = hss_hankel_depth(job->shape);
    const float complex *from = job->from + row * columns * depth;
    for (size_t coil = 0; coil < job->shape->coils; coil++) {
        float complex *to = job->to + (coil * job->shape->rows + row) * columns;
        for (size_t column = 0; column < columns; column++)
            if (!job->mask || job->mask[row * columns + column] == HSS_SAMPLE_MISSING)
                to[column] = job->scale * from[column * depth + coil];
    }
}

void hss_hankel_unpack(const struct hss_hankel *shape, const float complex *packed, float scale,
                       const uint8_t *mask, float complex *planar)
{
    hss_parallel(shape->rows, unpack_row, &(struct conversion){shape, packed, planar, mask, scale});
}

static size_t windows_along(size_t length, size_t window, size_t at)
{
    return hss_size_min(at, length - window) + 1 - (at < window ? 0 : at - window + 1);
}

size_t hss_hankel_multiplicity(const struct hss_hankel *shape, size_t row, size_t column)
{
    return windows_along(shape->rows, shape->window, row) *
           windows_along(shape->columns, shape->window, column);
}

void hss_hankel_add(const float complex *values, size_t count, float complex *sum)
{
    HSS_KERNELS(hss_vector_kernels)->combine(1, (const float *)values, 1, (float *)sum, 2 * count);
}

void hss_hankel_to_blocks(const struct hss_hankel *shape, const float complex *matrix,
                          float complex *blocks)
{
    size_t area = shape->window * shape->window, depth = hss_hankel_depth(shape);
    for (size_t coil = 0; coil < shape->coils; coil++)
        for (size_t place = 0; place < area; place++)
            for (size_t other = 0; other < shape->coils; other++)
                for (size_t to = 0; to < area; to++)
                    blocks[((place * area + to) * shape->coils + coil) * depth + other] = *matrix++;
}

static void gather_place(void *context, size_t place, size_t lane)
{
    (void)lane;
    const struct conversion *job = context;
    size_t coils = job->shape->coils, depth = hss_hankel_depth(job->shape);
    size_t area = job->shape->window * job->shape->window;
    for (size_t coil = 0; coil < coils; coil++) {
        float complex *row = job->to + (coil * area + place) * coils * area;
        for (size_t to = 0; to < area; to++) {
            const float complex *from = job->from + ((place * area + to) * coils + coil) * depth;
            for (size_t other = 0; other < coils; other++)
                row[other * area + to] = from[other];
        }
    }
}

void hss_hankel_from_blocks(const struct hss_hankel *shape, const float complex *blocks,
                            float complex *matrix)
{
    hss_parallel(shape->window * shape->window, gather_place,
                 &(struct conversion){.shape = shape, .from = blocks, .to = matrix});
}

static void sum_taps(void *context, size_t coil, size_t lane)
{
    (void)lane;
    const struct conversion *job = context;
    size_t coils = job->shape->coils, depth = hss_hankel_depth(job->shape);
    size_t window = job->shape->window, area = window * window, span = 2 * window - 1;
    for (size_t lag = 0; lag < span * span; lag++)
        memset(job->to + (lag * coils + coil) * depth, 0, depth * sizeof *job->to);
    const float complex *row = job->from + coil * area * coils * area;
    for (size_t down = window - 1; down < span; down++) {
        for (size_t across = window - 1; across < span; across++, row += coils * area) {
            for (size_t place = 0; place < area; place++) {
                size_t lag = (down - place / window) * span + across - place % window;
                float complex *tap = job->to + (lag * coils + coil) * depth;
                for (size_t other = 0; other < coils; other++)
                    tap[other] += row[other * area + place];
            }
        }
    }
}

void hss_hankel_taps(const struct hss_hankel *shape, const float complex *matrix,
                     float complex *taps)
{
    hss_parallel(shape->coils, sum_taps,
                 &(struct conversion){.shape = shape, .from = matrix, .to = taps});
}

/* The Gram matrix is Toeplitz but for the border. All its blocks at one lag sum the same products
 * over a rectangle that moves by one position, so each follows from its neighbour by the products
 * that enter and leave. */

struct gram {
    const struct hss_hankel *shape;
    const float complex *packed;
    size_t pitch;
    float complex *blocks, *scratch;
};

struct lag {
    const struct gram *gram;
    const float complex *left, *right; /* the first pair of positions */
    size_t down, across;               /* strides */
};

/* block += sign * the products of `count` pairs, `stride` apart. */
static void add_run(const struct lag *lag, size_t row, size_t column, size_t count, size_t stride,
                    float sign, float complex *block)
{
    size_t at = row * lag->down + column * lag->across;
    struct hss_product product = {
        .rows = lag->gram->shape->coils,
        .inner = count,
        .depth = lag->across,
        .a = lag->left + at,
        .a_row_stride = 1,
        .a_inner_stride = stride,
        .b = lag->right + at,
        .b_stride = stride,
        .out = block,
        .out_stride = lag->across,
        .scale = sign,
        .conjugate = true,
        .add = true,
    };
    HSS_KERNELS(hss_hankel_kernels)->multiply(&product);
}

static void store_block(const struct gram *gram, size_t left, size_t right,
                        const float complex *block)
{
    size_t coils = gram->shape->coils, depth = hss_hankel_depth(gram->shape);
    size_t area = gram->shape->window * gram->shape->window, values = coils * depth;
    memcpy(gram->blocks + (left * area + right) * values, block, values * sizeof *block);
    float complex *mirror = gram->blocks + (right * area + left) * values;
    for (size_t i = 0; i < coils; i++)
        for (size_t j = 0; j < (left == right ? i : coils); j++)
            mirror[i * depth + j] = conjf(block[j * depth + i]);
}

static void sum_lag(void *context, size_t index, size_t lane)
{
    const struct gram *gram = context;
    size_t window = gram->shape->window, span = 2 * window - 1;
    size_t high = gram->shape->rows - window + 1, wide = gram->shape->columns - window + 1;
    size_t depth = hss_hankel_depth(gram->shape), values = hss_hankel_block_values(gram->shape);
    /* Lags run in raster order from (0, 0); the rest are their mirror images. */
    size_t drop = (index + window - 1) / span, shift = (index + window - 1) % span;
    size_t left = shift < window ? window - 1 - shift : 0, right = left + shift + 1 - window;
    size_t places_across = window - left - right;
    struct lag lag = {gram, gram->packed + left * depth,
                      gram->packed + (drop * gram->pitch + right) * depth, gram->pitch * depth,
                      depth};

    /* terms[0] is the leftmost block of a row of places, and terms[j] the step to the j-th. */
    float complex *block = gram->scratch + lane * (window + 1) * values, *terms = block + values;
    memset(terms, 0, places_across * values * sizeof *terms);
    for (size_t row = 0; row < high; row++)
        add_run(&lag, row, 0, wide, lag.across, 1, terms);
    for (size_t j = 1; j < places_across; j++) {
        add_run(&lag, 0, j - 1 + wide, high, lag.down, 1, terms + j * values);
        add_run(&lag, 0, j - 1, high, lag.down, -1, terms + j * values);
    }
    for (size_t i = 0; i + drop < window; i++) {
        for (size_t end = 0; i > 0 && end < 2; end++) {
            size_t row = i - 1 + end * high;
            float sign = end ? 1 : -1;
            add_run(&lag, row, 0, wide, lag.across, sign, terms);
            for (size_t j = 1; j < places_across; j++) {
                add_run(&lag, row, j - 1 + wide, 1, 0, sign, terms + j * values);
                add_run(&lag, row, j - 1, 1, 0, -sign, terms + j * values);
            }
        }
        memset(block, 0, values * sizeof *block);
        for (size_t j = 0; j < places_across; j++) {
            hss_hankel_add(terms + j * values, values, block);
            store_block(gram, i * window + left + j, (i + drop) * window + right + j, block);
        }
    }
}

bool hss_hankel_gram(const struct hss_hankel *shape, const float complex *packed, size_t pitch,
                     float complex *gram, struct hss_error *error)
{
    size_t span = 2 * shape->window - 1, blocks = hss_hankel_block_count(shape);
    size_t values = hss_hankel_block_values(shape);
    size_t scratch = hss_parallel_lanes() * (shape->window + 1);
    struct gram job = {.shape = shape, .packed = packed, .pitch = pitch};
    job.blocks = hss_alloc_uncleared((blocks + scratch) * values, sizeof *job.blocks, error);
    if (!job.blocks)
        return false;
    job.scratch = job.blocks + blocks * values;
    hss_parallel(span * span / 2 + 1, sum_lag, &job);
    hss_hankel_from_blocks(shape, job.blocks, gram);
    free(job.blocks);
    return true;
}
