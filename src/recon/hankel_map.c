/* The normal map, as a convolution by overlap-save on 16 x 16 tiles. After a tile's transform it is
 * one coil-by-coil product at each frequency, and a batch of tiles shares those matrices in cache.
 * So the grid is read once, whatever its size. The convolution counts every window that touches the
 * grid; for the exact border, those that overhang it are then taken away.
 */
#include <stdlib.h>
#include <string.h>

#include "recon/hankel.h"
#include "recon/hankel_blocks.h"
#include "recon/hankel_kernels.h"

#define BATCH ((size_t)8)
/* A sum is kept in this many parts, so that its order does not depend on the workers. */
#define MOST_PARTS ((size_t)16)
/* For the memory estimate, which may be asked for off the pool. */
#define MOST_LANES ((size_t)16)

struct hss_hankel_map {
    struct hss_hankel shape;
    enum hss_hankel_border border;
    size_t depth, block; /* complex values of a position, and of a coil-by-coil block */
    size_t margin, core; /* a tile yields its core, within a margin all round */
    size_t tiles_across, tiles, batches, parts;
    float complex *taps, *spectrum; /* [frequency] of blocks */
    float complex *blocks;          /* of W, for the exact border */
    float complex *scratch;         /* [lane] */
    float complex *sums;            /* [part]: a spectrum, then blocks for the border */
    double *products;               /* [batch] */
};

struct pass {
    struct hss_hankel_map *map;
    const struct hss_hankel_kernels *kernels;
    struct hss_hankel_weights weights;
    const float complex *in, *other;
    float complex *out;
    float scale;
};

/* What one lane works in. Spectra are [frequency][tile][depth], the rest single tiles. */
struct scratch {
    float complex *spectra, *other_spectra, *mapped, *in, *other;
};

/* A tile's core within the grid. */
struct core {
    size_t top, left, rows, columns;
};

static size_t scratch_values(size_t depth)
{
    return (2 * (HSS_TILE_AREA + 1) * BATCH + 3 * HSS_TILE_AREA) * depth;
}

static struct scratch lane_scratch(const struct hss_hankel_map *map, size_t lane)
{
    size_t tile = HSS_TILE_AREA * map->depth, spectra = BATCH * (tile + map->depth);
    float complex *start = map->scratch + lane * scratch_values(map->depth);
    float complex *tiles = start + 2 * spectra;
    return (struct scratch){start, start + spectra, tiles, tiles + tile, tiles + 2 * tile};
}

static size_t sum_values(const struct hss_hankel *shape)
{
    return (HSS_TILE_AREA + hss_hankel_block_count(shape)) * hss_hankel_block_values(shape);
}

size_t hss_hankel_map_memory(const struct hss_hankel *shape, bool gradient)
{
    size_t values = sum_values(shape) * (2 + (gradient ? MOST_PARTS : 0)) +
                    MOST_LANES * scratch_values(hss_hankel_depth(shape));
    return values * sizeof(float complex) + shape->rows * shape->columns;
}

struct hss_hankel_map *hss_hankel_map_create(const struct hss_hankel *shape,
                                             enum hss_hankel_border border, struct hss_error *error)
{
    struct hss_hankel_map *map = hss_alloc(1, sizeof *map, error);
    if (!map)
        return NULL;
    map->shape = *shape;
    map->border = border;
    map->depth = hss_hankel_depth(shape);
    map->block = hss_hankel_block_values(shape);
    map->margin = shape->window - 1;
    map->core = HSS_TILE - 2 * map->margin;
    map->tiles_across = (shape->columns + map->core - 1) / map->core;
    map->tiles = map->tiles_across * ((shape->rows + map->core - 1) / map->core);
    map->batches = (map->tiles + BATCH - 1) / BATCH;
    map->parts = hss_size_min(map->batches, MOST_PARTS);

    size_t blocks = border == HSS_HANKEL_EXACT ? hss_hankel_block_count(shape) : 0;
    size_t size = sizeof(float complex), lanes = hss_parallel_lanes();
    map->taps = hss_alloc_uncleared(HSS_TILE_AREA * map->block, size, error);
    map->spectrum = hss_alloc_uncleared(HSS_TILE_AREA * map->block, size, error);
    map->blocks = hss_alloc(blocks * map->block, size, error);
    map->scratch = hss_alloc_uncleared(lanes * scratch_values(map->depth), size, error);
    map->products = hss_alloc(map->batches, sizeof *map->products, error);
    if (map->taps && map->spectrum && map->blocks && map->scratch && map->products)
        return map;
    hss_hankel_map_destroy(map);
    return NULL;
}

void hss_hankel_map_destroy(struct hss_hankel_map *map)
{
    if (!map)
        return;
    free(map->taps);
    free(map->spectrum);
    free(map->blocks);
    free(map->scratch);
    free(map->sums);
    free(map->products);
    free(map);
}

void hss_hankel_map_set(struct hss_hankel_map *map, const float complex *matrix)
{
    hss_hankel_taps(&map->shape, matrix, map->taps);
    if (map->border == HSS_HANKEL_EXACT)
        hss_hankel_to_blocks(&map->shape, matrix, map->blocks);

    /* The taps correlate, so each goes to minus its lag. */
    size_t span = 2 * map->margin + 1;
    struct hss_tile tile = {0};
    for (size_t i = 0; i < span; i++) {
        size_t at = (HSS_TILE + map->margin - i) % HSS_TILE;
        tile.rows[at] = i * span * map->block;
        tile.columns[at] = i * map->block;
        for (size_t j = 0; j < span; j++)
            tile.weights[at][(HSS_TILE + map->margin - j) % HSS_TILE] = 1.0F / HSS_TILE_AREA;
    }
    HSS_KERNELS(hss_hankel_kernels)
        ->forward(&tile, map->taps, map->block, map->spectrum, map->block);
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
    size_t rows[HSS_TILE], columns[HSS_TILE];
    float row_inside[HSS_TILE], column_inside[HSS_TILE];
    place_axis(map, core.top, core.rows, map->shape.rows, reach, rows, row_inside);
    place_axis(map, core.left, core.columns, map->shape.columns, reach, columns, column_inside);
    for (size_t i = 0; i < HSS_TILE; i++) {
        tile->rows[i] = rows[i] * map->shape.columns * map->depth;
        tile->columns[i] = columns[i] * map->depth;
        for (size_t j = 0; j < HSS_TILE; j++)
            tile->weights[i][j] = row_inside[i] * column_inside[j];
        const float *before = pass->weights.before;
        for (size_t j = 0; before && j < HSS_TILE; j++)
            tile->weights[i][j] *= before[rows[i] * map->shape.columns + columns[j]];
    }
}

static void transform_tiles(const struct pass *pass, const float complex *values, size_t reach,
                            size_t first, size_t count, float complex *spectra)
{
    size_t depth = pass->map->depth;
    for (size_t t = 0; t < count; t++) {
        struct hss_tile tile;
        place_tile(pass, find_core(pass->map, first + t), reach, &tile);
        pass->kernels->forward(&tile, values, depth, spectra + t * depth, BATCH * depth);
    }
}

static void copy_tile(const struct pass *pass, const float complex *values, struct core core,
                      size_t reach, float complex *copy)
{
    size_t depth = pass->map->depth;
    struct hss_tile tile;
    place_tile(pass, core, reach, &tile);
    for (size_t i = 0; i < HSS_TILE; i++) {
        for (size_t j = 0; j < HSS_TILE; j++, copy += depth) {
            const float complex *from = values + tile.rows[i] + tile.columns[j];
            pass->kernels->finish(from, from, &tile.weights[i][j], NULL, 1, depth, copy);
        }
    }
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
                .scale = -pass->scale,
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

/* The input's spectra start one frequency in, so that each product can land on the one before. */
static void multiply_spectra(const struct pass *pass, const struct scratch *scratch, size_t count,
                             float complex *sum)
{
    const struct hss_hankel_map *map = pass->map;
    size_t coils = map->shape.coils, depth = map->depth, slot = BATCH * depth;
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
        .scale = pass->scale / HSS_TILE_AREA,
        .conjugate = true,
        .add = true,
    };
    for (size_t f = 0; f < HSS_TILE_AREA; f++) {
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
            core.columns, map->depth, pass->out + at * map->depth);
    }
    return product;
}

static void run_batch(const struct pass *pass, size_t batch, size_t lane, float complex *sum)
{
    const struct hss_hankel_map *map = pass->map;
    struct scratch scratch = lane_scratch(map, lane);
    size_t first = batch * BATCH, count = hss_size_min(BATCH, map->tiles - first);
    size_t depth = map->depth, slot = BATCH * depth;
    transform_tiles(pass, pass->in, map->margin, first, count, scratch.spectra + slot);
    if (pass->other)
        transform_tiles(pass, pass->other, 0, first, count, scratch.other_spectra);
    multiply_spectra(pass, &scratch, count, sum);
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
    map->products[batch] = product;
}

static void apply_batch(void *context, size_t batch, size_t lane)
{
    run_batch(context, batch, lane, NULL);
}

double hss_hankel_map_apply(struct hss_hankel_map *map, const struct hss_hankel_weights *weights,
                            const float complex *in, float complex *out)
{
    struct pass pass = {map, HSS_KERNELS(hss_hankel_kernels), *weights, in, NULL, out, 0};
    hss_parallel(map->batches, apply_batch, &pass);
    double product = 0;
    for (size_t batch = 0; batch < map->batches; batch++)
        product += map->products[batch];
    return product;
}

static void clear_part(void *context, size_t part, size_t lane)
{
    (void)lane;
    struct hss_hankel_map *map = context;
    size_t values = sum_values(&map->shape);
    memset(map->sums + part * values, 0, values * sizeof *map->sums);
}

bool hss_hankel_map_begin_sum(struct hss_hankel_map *map, struct hss_error *error)
{
    if (!map->sums)
        map->sums =
            hss_alloc_uncleared(map->parts * sum_values(&map->shape), sizeof *map->sums, error);
    if (map->sums)
        hss_parallel(map->parts, clear_part, map);
    return map->sums != NULL;
}

static void add_part(void *context, size_t part, size_t lane)
{
    const struct pass *pass = context;
    const struct hss_hankel_map *map = pass->map;
    size_t end = (part + 1) * map->batches / map->parts;
    for (size_t batch = part * map->batches / map->parts; batch < end; batch++)
        run_batch(pass, batch, lane, map->sums + part * sum_values(&map->shape));
}

void hss_hankel_map_add(struct hss_hankel_map *map, const struct hss_hankel_weights *weights,
                        float scale, const float complex *other, const float complex *in,
                        float complex *out)
{
    struct pass pass = {map, HSS_KERNELS(hss_hankel_kernels), *weights, in, other, out, scale};
    hss_parallel(map->parts, add_part, &pass);
}

static void merge_block(void *context, size_t index, size_t lane)
{
    (void)lane;
    struct hss_hankel_map *map = context;
    float complex *sum = map->sums + index * map->block;
    for (size_t part = 1; part < map->parts; part++)
        hss_hankel_add(sum + part * sum_values(&map->shape), map->block, sum);
}

void hss_hankel_map_end_sum(struct hss_hankel_map *map, float complex *matrix)
{
    size_t window = map->shape.window, area = window * window;
    hss_parallel(HSS_TILE_AREA + area * area, merge_block, map);
    /* Only setting W reads the taps, so their space is free. */
    float complex *lags = map->taps, *blocks = map->sums + HSS_TILE_AREA * map->block;
    HSS_KERNELS(hss_hankel_kernels)->inverse(map->sums, map->block, map->block, 0, lags);
    for (size_t left = 0; left < area; left++) {
        for (size_t right = 0; right < area; right++) {
            size_t down = (HSS_TILE + right / window - left / window) % HSS_TILE;
            size_t across = (HSS_TILE + right % window - left % window) % HSS_TILE;
            hss_hankel_add(lags + (down * HSS_TILE + across) * map->block, map->block,
                           blocks + (left * area + right) * map->block);
        }
    }
    hss_hankel_from_blocks(&map->shape, blocks, matrix);
}
