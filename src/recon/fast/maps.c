#include "recon/fast/maps.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "num/vector_kernels.h"
#include "recon/fast/maps_kernels.h"

/* The smooth image is the block under a Gaussian of this width, cut off at this reach. */
#define SMOOTH_WIDTH 6.0F
#define SMOOTH_REACH 12
#define MOST_TERMS ((size_t)2 * SMOOTH_REACH + 1)

/* Enough for cubic splines to follow the maps. */
#define LEAST_KNOTS ((size_t)32)

/* Any fold-over earns a second map. Few bodies fold twice, so a third needs a larger share. */
#define FREE_PENALTY 0.1F
#define SECOND_MAP_SHARE 0.002
#define THIRD_MAP_SHARE 0.03
/* A second direction that the operator all but ignores is tissue, and not the windows' blur. */
#define FOLDED_PENALTY 0.01F
#define FOLDED_SHARE 0.07

/* Real fields over the grid, as [term down][term across][item] in the basis of hss_maps_row. */
struct series {
    size_t terms, items;
    float *coefficients;
};

struct finder {
    struct hss_maps *maps;
    size_t coils;
    struct series matrix, smooth;
    float *basis;
    float *scratch;
    size_t scratch_floats; /* of a lane */
};

static bool series_alloc(struct series *series, size_t reach, size_t items, struct hss_error *error)
{
    series->terms = 2 * reach + 1;
    series->items = items;
    series->coefficients = hss_alloc(series->terms * series->terms * items, sizeof(float), error);
    return series->coefficients != NULL;
}

/* Adds the real part of value * exp(i (down y + across x)) to an item. */
static void series_add(struct series *series, size_t item, int down, int across,
                       float complex value)
{
    for (int sine_down = 0; sine_down <= (down != 0); sine_down++) {
        for (int sine_across = 0; sine_across <= (across != 0); sine_across++) {
            float complex part = value;
            part *= sine_down ? (down > 0 ? I : -I) : 1;
            part *= sine_across ? (across > 0 ? I : -I) : 1;
            size_t row = down ? 2 * abs(down) - 1 + sine_down : 0;
            size_t column = across ? 2 * abs(across) - 1 + sine_across : 0;
            series->coefficients[(row * series->terms + column) * series->items + item] +=
                crealf(part);
        }
    }
}

static void set_matrix(struct series *series, const struct hss_operator *learned)
{
    size_t coils = learned->shape.coils, depth = hss_hankel_depth(&learned->shape);
    int reach = (int)learned->shape.window - 1;
    float scale = -1 / (float)(learned->shape.window * learned->shape.window);
    const float complex *tap = learned->taps;
    for (int i = -reach; i <= reach; i++) {
        for (int j = -reach; j <= reach; j++, tap += coils * depth) {
            for (size_t out = 0; out < coils; out++) {
                for (size_t in = 0; in <= out; in++) {
                    float complex value = scale * tap[in * depth + out];
                    series_add(series, out * coils + in, -j, -i, value);
                    if (in < out)
                        series_add(series, in * coils + out, -j, -i, -I * value);
                }
            }
        }
    }
    for (size_t coil = 0; coil < coils; coil++)
        series->coefficients[coil * coils + coil] += 1;
}

static void set_smooth(struct series *series, const struct hss_kspace *block)
{
    size_t positions = block->rows * block->columns;
    for (size_t position = 0; position < positions; position++) {
        int i = (int)(position / block->columns) - (int)(block->rows / 2);
        int j = (int)(position % block->columns) - (int)(block->columns / 2);
        if (abs(i) > SMOOTH_REACH || abs(j) > SMOOTH_REACH)
            continue;
        float weight = expf(-(float)(i * i + j * j) / (2 * SMOOTH_WIDTH * SMOOTH_WIDTH));
        for (size_t coil = 0; coil < block->coils; coil++) {
            float complex value = weight * block->values[coil * positions + position];
            series_add(series, 2 * coil, j, i, value);
            series_add(series, 2 * coil + 1, j, i, -I * value);
        }
    }
}

static void set_waves(double angle, float *waves, size_t stride)
{
    double complex step = cexp(I * angle), wave = 1;
    waves[0] = 1;
    for (size_t term = 1; term < MOST_TERMS; term += 2) {
        wave *= step;
        waves[term * stride] = (float)creal(wave);
        waves[(term + 1) * stride] = (float)cimag(wave);
    }
}

/* Sums a series down, which leaves one across. Returns the end of what it wrote. */
static float *series_at_row(const struct series *series, const float *waves, float *across)
{
    size_t length = series->terms * series->items;
    memcpy(across, series->coefficients, length * sizeof *across);
    for (size_t term = 1; term < series->terms; term++)
        HSS_KERNELS(hss_vector_kernels)
            ->combine(waves[term], series->coefficients + term * length, 1, across, length);
    return across + length;
}

static void find_row(void *context, size_t index, size_t lane)
{
    const struct finder *finder = context;
    const struct hss_maps *maps = finder->maps;
    float waves[MOST_TERMS];
    set_waves(2 * M_PI * (double)index / (double)maps->knots, waves, 1);
    float *scratch = finder->scratch + lane * finder->scratch_floats;
    float *matrix = scratch + hss_maps_scratch(maps->coils, HSS_MOST_MAPS);
    float *smooth = series_at_row(&finder->matrix, waves, matrix);
    series_at_row(&finder->smooth, waves, smooth);
    struct hss_maps_row row = {
        .coils = maps->coils,
        .count = maps->count,
        .width = maps->grid.width,
        .basis = finder->basis,
        .matrix = matrix,
        .matrix_terms = finder->matrix.terms,
        .smooth = smooth,
        .smooth_terms = finder->smooth.terms,
        .values = maps->values + index * maps->grid.width,
        .penalty = maps->penalty + index * maps->grid.width,
        .stride = maps->knots * maps->grid.width,
        .scratch = scratch,
    };
    HSS_KERNELS(hss_maps_kernels)->find_row(&row);
}

static size_t knot_step(struct hss_grid grid)
{
    size_t step = HSS_MOST_KNOT_STEP;
    while (step > 1 && grid.height / step < LEAST_KNOTS)
        step /= 2;
    return step;
}

size_t hss_maps_memory(struct hss_grid grid, size_t coils)
{
    size_t knot_pixels = hss_grid_pixels(grid) / knot_step(grid);
    return hss_size_min(coils, HSS_MOST_MAPS) * (coils + 1) * knot_pixels * sizeof(float complex);
}

static bool find_on_grid(struct finder *finder, struct hss_maps *maps, struct hss_grid grid,
                         size_t count, struct hss_error *error)
{
    finder->maps = maps;
    size_t step = knot_step(grid);
    size_t coils = finder->coils, pixels = hss_grid_pixels(grid) / step;
    *maps = (struct hss_maps){
        .grid = grid,
        .coils = coils,
        .count = count,
        .knot_step = step,
        .knots = grid.height / step,
        .values = hss_alloc_uncleared(coils * count * pixels, sizeof *maps->values, error),
        .penalty = hss_alloc_uncleared(count * pixels, sizeof *maps->penalty, error),
    };
    finder->basis = hss_alloc(MOST_TERMS * grid.width, sizeof *finder->basis, error);
    bool ok = maps->values && maps->penalty && finder->basis;
    if (ok) {
        for (size_t x = 0; x < grid.width; x++)
            set_waves(2 * M_PI * (double)x / (double)grid.width, finder->basis + x, grid.width);
        hss_parallel(maps->knots, find_row, finder);
    }
    free(finder->basis);
    finder->maps = NULL;
    return ok;
}

/* The share of the grid in which a map's penalty is under `limit`. */
static double free_share(const struct hss_maps *maps, size_t map, float limit)
{
    size_t pixels = maps->knots * maps->grid.width, free_pixels = 0;
    for (size_t i = 0; map < maps->count && i < pixels; i++)
        free_pixels += maps->penalty[map * pixels + i] < limit;
    return (double)free_pixels / (double)pixels;
}

/* The matrices are smooth, so a coarse grid shows how many maps there are. */
static bool find_those_needed(struct finder *finder, struct hss_maps *maps, struct hss_grid grid,
                              struct hss_error *error)
{
    struct hss_maps coarse;
    bool ok = find_on_grid(finder, &coarse, (struct hss_grid){2 * HSS_GRID_STEP, 2 * HSS_GRID_STEP},
                           hss_size_min(finder->coils, HSS_MOST_MAPS), error);
    if (ok) {
        size_t count = 1 + (free_share(&coarse, 1, FREE_PENALTY) > SECOND_MAP_SHARE) +
                       (free_share(&coarse, 2, FREE_PENALTY) > THIRD_MAP_SHARE);
        ok = find_on_grid(finder, maps, grid, count, error);
        maps->folded = free_share(&coarse, 1, FOLDED_PENALTY) > FOLDED_SHARE;
    }
    hss_maps_free(&coarse);
    return ok;
}

bool hss_maps_find(struct hss_maps *maps, struct hss_grid grid, const struct hss_operator *learned,
                   const struct hss_kspace *block, struct hss_error *error)
{
    *maps = (struct hss_maps){0};
    size_t coils = block->coils;
    struct finder finder = {.coils = coils};
    bool ok = false;
    if (!series_alloc(&finder.matrix, learned->shape.window - 1, coils * coils, error) ||
        !series_alloc(&finder.smooth, SMOOTH_REACH, 2 * coils, error))
        goto out;
    set_matrix(&finder.matrix, learned);
    set_smooth(&finder.smooth, block);
    finder.scratch_floats = hss_size_round_up(
        hss_maps_scratch(coils, HSS_MOST_MAPS) + MOST_TERMS * coils * (coils + 2), 16);
    finder.scratch = hss_alloc(hss_parallel_lanes() * finder.scratch_floats, sizeof(float), error);
    ok = finder.scratch && find_those_needed(&finder, maps, grid, error);
out:
    free(finder.scratch);
    free(finder.smooth.coefficients);
    free(finder.matrix.coefficients);
    if (!ok)
        hss_maps_free(maps);
    return ok;
}

void hss_maps_free(struct hss_maps *maps)
{
    free(maps->penalty);
    free(maps->values);
    *maps = (struct hss_maps){0};
}
