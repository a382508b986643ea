/* A normal map's matrices and sums. hankel_pass.c runs it over the grid. */
#include <stdlib.h>
#include <string.h>

#include "recon/hankel_blocks.h"
#include "recon/hankel_pass.h"

/* For the memory estimate, which may be asked for off the pool. */
#define MOST_LANES ((size_t)16)

static size_t sum_values(const struct hss_hankel *shape)
{
    return (HSS_TILE_AREA + hss_hankel_block_count(shape)) * hss_hankel_block_values(shape);
}

size_t hss_hankel_map_memory(const struct hss_hankel *shape, bool gradient)
{
    size_t values = sum_values(shape) * (2 + (gradient ? HSS_HANKEL_PARTS : 0)) +
                    MOST_LANES * hss_hankel_scratch_values(hss_hankel_depth(shape));
    return values * sizeof(float complex);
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
    map->sum = sum_values(shape);
    map->margin = shape->window - 1;
    map->core = HSS_TILE - 2 * map->margin;
    map->tiles_across = (shape->columns + map->core - 1) / map->core;
    map->tiles = map->tiles_across * ((shape->rows + map->core - 1) / map->core);
    map->batches = (map->tiles + HSS_HANKEL_BATCH - 1) / HSS_HANKEL_BATCH;
    map->parts = hss_size_min(map->batches, HSS_HANKEL_PARTS);

    size_t blocks = border == HSS_HANKEL_EXACT ? hss_hankel_block_count(shape) : 0;
    size_t size = sizeof(float complex), lanes = hss_parallel_lanes();
    map->taps = hss_alloc_uncleared(HSS_TILE_AREA * map->block, size, error);
    map->spectrum = hss_alloc_uncleared(HSS_TILE_AREA * map->block, size, error);
    map->blocks = hss_alloc(blocks * map->block, size, error);
    map->scratch = hss_alloc_uncleared(lanes * hss_hankel_scratch_values(map->depth), size, error);
    if (map->taps && map->spectrum && map->blocks && map->scratch)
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

static void clear_part(void *context, size_t part, size_t lane)
{
    (void)lane;
    struct hss_hankel_map *map = context;
    memset(map->sums + part * map->sum, 0, map->sum * sizeof *map->sums);
}

bool hss_hankel_map_begin_sum(struct hss_hankel_map *map, struct hss_error *error)
{
    if (!map->sums)
        map->sums = hss_alloc_uncleared(map->parts * map->sum, sizeof *map->sums, error);
    if (map->sums)
        hss_parallel(map->parts, clear_part, map);
    return map->sums != NULL;
}

static void merge_block(void *context, size_t index, size_t lane)
{
    (void)lane;
    struct hss_hankel_map *map = context;
    float complex *sum = map->sums + index * map->block;
    for (size_t part = 1; part < map->parts; part++)
        hss_hankel_add(sum + part * map->sum, map->block, sum);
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
