/* The normal map, as a convolution by overlap-save on 16 x 16 tiles. After a tile's transform it is
 * one coil-by-coil product at each frequency, and a batch of tiles shares those matrices in cache.
 * So the grid is read once, whatever its size. The convolution counts every window that touches the
 * grid; for the exact border, those that overhang it are then taken away.
 */
#include "recon/hankel_pass.h"

#include <string.h>

#include "num/unroll.h"

/* Complex values in a cache line. */
#define LINE ((size_t)8)

struct pass {
    const struct hss_hankel_map *map;
    const struct hss_hankel_kernels *kernels;
    struct hss_hankel_weights weights;
    struct hss_hankel_step step;
    const float complex *in, *other;
    float complex *out;
    double products[HSS_HANKEL_PARTS];
};

/* What one lane works in. Spectra are [frequency][tile][depth], the rest single tiles. */
struct scratch {
    float complex *spectra, *other_spectra, *mapped, *in, *other;
};

/* A tile's core within the grid. */
struct core {
    size_t top, left, rows, columns;
};

/* The spare line keeps a transform's samples from falling in the same few cache sets. */
static size_t frequency_stride(size_t depth)
{
    return HSS_HANKEL_BATCH * depth + LINE;
}

size_t hss_hankel_scratch_values(size_t depth)
{
    return 2 * (HSS_TILE_AREA + 1) * frequency_stride(depth) + 3 * HSS_TILE_AREA * depth;
}

static struct scratch lane_scratch(const struct hss_hankel_map *map, size_t lane)
{
    size_t tile = HSS_TILE_AREA * map->depth;
    size_t spectra = (HSS_TILE_AREA + 1) * frequency_stride(map->depth);
    float complex *start = map->scratch + lane * hss_hankel_scratch_values(map->depth);
    float complex *tiles = start + 2 * spectra;
    return (struct scratch){start, start + spectra, tiles, tiles + tile, tiles + 2 * tile};
}

static struct core find_core(const struct hss_hankel_map *map, size_t tile)
{
    size_t top = tile / map->tiles_across * map->core, left = tile % map->tiles_across * map->core;
    return (struct core){top, left, hss_size_min(map->core, map->shape.rows - top),
                         hss_size_min(map->core, map->shape.columns - left)};
}

/* Where a tile's rows or columns come from. One that lies outside reads the first, times 0. */
static void place_axis(const struct hss_hankel_map *map, size_t start, size_t count, size_t length,
                       size_t reach, size_t source[HSS_TILE], float inside[HSS_TILE])
{
    for (size_t i = 0; i < HSS_TILE; i++) {
        size_t at = start + i - map->margin; /* wraps past `length` when negative */
        if (map->border == HSS_HANKEL_CIRCULAR && at >= length)
            at = (at + length) % length;
        inside[i] = at < length && i + reach >= map->margin && i < map->margin + count + reach;
        source[i] = inside[i] ? at : start;
    }
}

/* The core and `reach` positions around it. */
static void place_tile(const struct pass *pass, struct core core, size_t reach,
                       struct hss_tile *tile)
{
    const struct hss_hankel_map *map = pass->map;
    size_t rows[HSS_TILE], columns[HSS_TILE], left = core.left - map->margin;
    float row_inside[HSS_TILE], column_inside[HSS_TILE];
    place_axis(map, core.top, core.rows, map->shape.rows, reach, rows, row_inside);
    place_axis(map, core.left, core.columns, map->shape.columns, reach, columns, column_inside);
    for (size_t i = 0; i < HSS_TILE; i++) {
        tile->rows[i] = rows[i] * map->shape.columns * map->depth;
        tile->columns[i] = columns[i] * map->depth;
        float before[HSS_TILE];
        const float *weights = pass->weights.before;
        if (weights && core.left >= map->margin && left + HSS_TILE <= map->shape.columns)
            memcpy(before, weights + rows[i] * map->shape.columns + left, sizeof before);
        else
            for (size_t j = 0; j < HSS_TILE; j++)
                before[j] = weights ? weights[rows[i] * map->shape.columns + columns[j]] : 1;
        for (size_t j = 0; j < HSS_TILE; j++)
            tile->weights[i][j] = row_inside[i] * column_inside[j] * before[j];
    }
}

static void transform_tiles(const struct pass *pass, const float complex *values, size_t reach,
                            size_t first, size_t count, float complex *spectra)
{
    size_t depth = pass->map->depth;
    for (size_t t = 0; t < count; t++) {
        struct hss_tile tile;
        place_tile(pass, find_core(pass->map, first + t), reach, &tile);
        pass->kernels->forward(&tile, values, depth, spectra + t * depth, frequency_stride(depth));
    }
}

static void copy_tile(const struct pass *pass, const float complex *values, struct core core,
                      size_t reach, float complex *copy)
{
    struct hss_tile tile;
    place_tile(pass, core, reach, &tile);
    pass->kernels->copy(&tile, values, pass->map->depth, copy);
}

/* Positions of a core, along a row or a column, that lie at one place in overhanging windows. */
struct overhang {
    size_t place;
    size_t start, count, stride; /* positions in the tile */
    bool along_row;
    size_t origin, length; /* of the windows and the grid, across the run; the origin may wrap */
};

static void remove_overhang(const struct pass *pass, const struct scratch *scratch,
                            const struct overhang *run, float complex *sum_blocks)
{
    const struct hss_hankel_map *map = pass->map;
    size_t window = map->shape.window, area = window * window;
    size_t depth = map->depth, stride = run->stride * depth;
    size_t corner = run->start - run->place / window * HSS_TILE - run->place % window;
    for (size_t place = 0; place < area; place++) {
        if (run->origin + (run->along_row ? place / window : place % window) >= run->length)
            continue;
        const float complex *in =
            scratch->in + (corner + place / window * HSS_TILE + place % window) * depth;
        if (pass->out)
            pass->kernels->multiply(&(struct hss_product){
                .rows = run->count,
                .inner = map->shape.coils,
                .depth = depth,
                .a = in,
                .a_row_stride = stride,
                .a_inner_stride = 1,
                .b = map->blocks + (place * area + run->place) * map->block,
                .b_stride = depth,
                .out = scratch->mapped + run->start * depth,
                .out_stride = stride,
                .scale = -1,
                .add = true,
            });
        if (pass->other)
            pass->kernels->multiply(&(struct hss_product){
                .rows = map->shape.coils,
                .inner = run->count,
                .depth = depth,
                .a = scratch->other + run->start * depth,
                .a_row_stride = 1,
                .a_inner_stride = stride,
                .b = in,
                .b_stride = stride,
                .out = sum_blocks + (run->place * area + place) * map->block,
                .out_stride = depth,
                .scale = -pass->step.cross,
                .conjugate = true,
                .add = true,
            });
    }
}

static void correct_border(const struct pass *pass, const struct scratch *scratch, struct core core,
                           float complex *sum_blocks)
{
    const struct hss_hankel_map *map = pass->map;
    size_t window = map->shape.window, margin = map->margin;
    size_t rows = map->shape.rows, columns = map->shape.columns;
    if (core.top >= margin && core.top + core.rows + margin <= rows && core.left >= margin &&
        core.left + core.columns + margin <= columns)
        return;
    copy_tile(pass, pass->in, core, margin, scratch->in);
    if (pass->other)
        copy_tile(pass, pass->other, core, 0, scratch->other);
    for (size_t place = 0; place < window * window; place++) {
        size_t fitting = 0, last_fitting = 0;
        for (size_t i = 0; i < core.rows; i++) {
            size_t origin = core.top + i - place / window, start = (margin + i) * HSS_TILE + margin;
            if (origin <= rows - window) {
                fitting++;
                last_fitting = i;
                continue;
            }
            struct overhang run = {place, start, core.columns, 1, true, origin, rows};
            remove_overhang(pass, scratch, &run, sum_blocks);
        }
        for (size_t j = 0; fitting > 0 && j < core.columns; j++) {
            size_t origin = core.left + j - place % window;
            size_t start = (margin + last_fitting + 1 - fitting) * HSS_TILE + margin + j;
            struct overhang run = {place, start, fitting, HSS_TILE, false, origin, columns};
            if (origin > columns - window)
                remove_overhang(pass, scratch, &run, sum_blocks);
        }
    }
}

/* These are forced inline, because GCC drops the calls of a function that only prefetches. */
INLINE void prefetch_row(const struct hss_hankel_map *map, struct core core, size_t row,
                         const float complex *values, const float *weights,
                         const float *more_weights)
{
    size_t start = row * map->shape.columns + core.left;
    for (size_t at = 0; at < core.columns * map->depth; at += LINE)
        __builtin_prefetch(values + start * map->depth + at, 0, 1);
    if (weights)
        __builtin_prefetch(weights + start + core.columns - 1, 0, 1);
    if (more_weights)
        __builtin_prefetch(more_weights + start + core.columns - 1, 0, 1);
}

/* The products leave memory idle, so each frequency fetches a row of this batch's output or of the
 * next one's input. `cores` are those of both batches. */
INLINE void prefetch(const struct pass *pass, const struct core *cores, size_t frequency)
{
    const struct hss_hankel_map *map = pass->map;
    const struct hss_hankel_weights *weights = &pass->weights;
    size_t t = frequency / 2 % HSS_HANKEL_BATCH, i = frequency / 2 / HSS_HANKEL_BATCH;
    struct core now = cores[t], next = cores[HSS_HANKEL_BATCH + t];
    if (frequency % 2 == 0) {
        size_t row = next.top + i - map->margin;
        if (next.columns > 0 && row < map->shape.rows)
            prefetch_row(map, next, row, pass->in, weights->before, NULL);
        return;
    }
    if (pass->out && i < now.rows)
        prefetch_row(map, now, now.top + i, pass->out, weights->after, weights->diagonal);
    if (pass->other && i < next.rows)
        prefetch_row(map, next, next.top + i, pass->other, NULL, NULL);
}

/* The input's spectra start one frequency in, so that each product can land on the one before. */
static void multiply_spectra(const struct pass *pass, const struct scratch *scratch, size_t first,
                             size_t count, float complex *sum)
{
    const struct hss_hankel_map *map = pass->map;
    size_t coils = map->shape.coils, depth = map->depth, slot = frequency_stride(depth);
    struct hss_product mapping = {
        .rows = count,
        .inner = coils,
        .depth = depth,
        .a_row_stride = depth,
        .a_inner_stride = 1,
        .b_stride = depth,
        .out_stride = depth,
        .scale = 1,
    };
    struct hss_product crossing = {
        .rows = coils,
        .inner = count,
        .depth = depth,
        .a_row_stride = 1,
        .a_inner_stride = depth,
        .b_stride = depth,
        .out_stride = depth,
        .scale = pass->step.cross / HSS_TILE_AREA,
        .conjugate = true,
        .add = true,
    };
    struct core cores[2 * HSS_HANKEL_BATCH] = {0};
    for (size_t t = 0; t < HSS_COUNT(cores) && first + t < map->tiles; t++)
        cores[t] = find_core(map, first + t);
    for (size_t f = 0; f < HSS_TILE_AREA; f++) {
        prefetch(pass, cores, f);
        mapping.a = crossing.b = scratch->spectra + (f + 1) * slot;
        if (pass->other) {
            crossing.a = scratch->other_spectra + f * slot;
            crossing.out = sum + f * map->block;
            pass->kernels->multiply(&crossing);
        }
        if (pass->out) {
            mapping.b = map->spectrum + f * map->block;
            mapping.out = scratch->spectra + f * slot;
            pass->kernels->multiply(&mapping);
        }
    }
}

static double finish_tile(const struct pass *pass, const float complex *mapped, struct core core)
{
    const struct hss_hankel_map *map = pass->map;
    const float *after = pass->weights.after, *diagonal = pass->weights.diagonal;
    double product = 0;
    for (size_t i = 0; i < core.rows; i++) {
        size_t at = (core.top + i) * map->shape.columns + core.left;
        product += pass->kernels->finish(
            mapped + ((map->margin + i) * HSS_TILE + map->margin) * map->depth,
            pass->in + at * map->depth, after ? after + at : NULL, diagonal ? diagonal + at : NULL,
            &pass->step, core.columns, map->depth, pass->out + at * map->depth);
    }
    return product;
}

static double run_batch(const struct pass *pass, size_t batch, size_t lane, float complex *sum)
{
    const struct hss_hankel_map *map = pass->map;
    struct scratch scratch = lane_scratch(map, lane);
    size_t first = batch * HSS_HANKEL_BATCH,
           count = hss_size_min(HSS_HANKEL_BATCH, map->tiles - first);
    size_t depth = map->depth, slot = frequency_stride(depth);
    transform_tiles(pass, pass->in, map->margin, first, count, scratch.spectra + slot);
    if (pass->other)
        transform_tiles(pass, pass->other, 0, first, count, scratch.other_spectra);
    multiply_spectra(pass, &scratch, first, count, sum);
    double product = 0;
    for (size_t t = 0; t < count; t++) {
        struct core core = find_core(map, first + t);
        if (pass->out)
            pass->kernels->inverse(scratch.spectra + t * depth, slot, depth, map->margin,
                                   scratch.mapped);
        if (map->border == HSS_HANKEL_EXACT)
            correct_border(pass, &scratch, core, sum ? sum + HSS_TILE_AREA * map->block : NULL);
        if (pass->out)
            product += finish_tile(pass, scratch.mapped, core);
    }
    return product;
}

static void run_part(void *context, size_t part, size_t lane)
{
    struct pass *pass = context;
    const struct hss_hankel_map *map = pass->map;
    float complex *sum = pass->other ? map->sums + part * map->sum : NULL;
    size_t end = (part + 1) * map->batches / map->parts;
    for (size_t batch = part * map->batches / map->parts; batch < end; batch++)
        pass->products[part] += run_batch(pass, batch, lane, sum);
}

static double run_pass(struct pass pass)
{
    pass.kernels = HSS_KERNELS(hss_hankel_kernels);
    hss_parallel(pass.map->parts, run_part, &pass);
    double product = 0;
    for (size_t part = 0; part < pass.map->parts; part++)
        product += pass.products[part];
    return product;
}

double hss_hankel_map_apply(struct hss_hankel_map *map, const struct hss_hankel_weights *weights,
                            const float complex *in, float complex *out)
{
    return run_pass(
        (struct pass){.map = map, .weights = *weights, .step.mapped = 1, .in = in, .out = out});
}

void hss_hankel_map_add(struct hss_hankel_map *map, const struct hss_hankel_weights *weights,
                        const struct hss_hankel_step *step, const float complex *other,
                        const float complex *in, float complex *out)
{
    run_pass((struct pass){
        .map = map, .weights = *weights, .step = *step, .in = in, .other = other, .out = out});
}
