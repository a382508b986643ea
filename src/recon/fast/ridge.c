#include "recon/fast/ridge.h"

#include <stdlib.h>
#include <string.h>

#include "recon/fast/ridge_kernels.h"

#define BAND HSS_GRID_STEP
/* A band's stencil rests on patches from two rows above it, and their moments reach further. */
#define ROWS_ABOVE ((size_t)4)
#define ROWS_BELOW ((size_t)6)
#define IMAGE_ROWS (ROWS_ABOVE + BAND + ROWS_BELOW)
#define MOMENT_ROWS (HSS_RIDGE_LAGS + 1)
#define SCRATCH_ROWS (IMAGE_ROWS + 3 * MOMENT_ROWS + HSS_RIDGE_PAIRS)

struct hss_ridge {
    const struct hss_maps *maps;
    const struct hss_ridge_kernels *kernels;
    struct hss_ridge_rows rows;
    size_t stencil_rows; /* of the maps that have patches */
    size_t bands;        /* of all the maps */
    float *stencils;     /* [row][lag][pitch] */
    float *weights;      /* [row][length], for the rest */
    float *scratch;      /* [lane][SCRATCH_ROWS][pitch] */
    double *products;    /* [band] */
};

struct pass {
    const struct hss_ridge *ridge;
    const float complex *in;
    float complex *out;
    float floor, strength, confinement;
};

static size_t pitch_of(struct hss_grid grid)
{
    /* An odd number of cache lines, so that rows do not share their sets. */
    return 2 * grid.width + 3 * HSS_RIDGE_HALO;
}

struct hss_ridge *hss_ridge_create(const struct hss_maps *maps, struct hss_error *error)
{
    struct hss_ridge *ridge = hss_alloc(1, sizeof *ridge, error);
    if (!ridge)
        return NULL;
    size_t pitch = pitch_of(maps->grid), rows = maps->count * maps->grid.height;
    size_t stencil_rows = (maps->folded ? 2 : 1) * maps->grid.height;
    *ridge = (struct hss_ridge){
        .stencil_rows = stencil_rows,
        .maps = maps,
        .kernels = HSS_KERNELS(hss_ridge_kernels),
        .rows = {2 * maps->grid.width, pitch},
        .bands = rows / BAND,
        .stencils =
            hss_alloc_uncleared(stencil_rows * HSS_RIDGE_LAGS * pitch, sizeof(float), error),
        .weights =
            hss_alloc_uncleared((rows - stencil_rows) * 2 * maps->grid.width, sizeof(float), error),
        .scratch = hss_alloc(hss_parallel_lanes() * SCRATCH_ROWS * pitch, sizeof(float), error),
        .products = hss_alloc(rows / BAND, sizeof(double), error),
    };
    if (ridge->stencils && ridge->weights && ridge->scratch && ridge->products)
        return ridge;
    hss_ridge_destroy(ridge);
    return NULL;
}

void hss_ridge_destroy(struct hss_ridge *ridge)
{
    if (!ridge)
        return;
    free(ridge->products);
    free(ridge->scratch);
    free(ridge->weights);
    free(ridge->stencils);
    free(ridge);
}

size_t hss_ridge_memory(struct hss_grid grid)
{
    return (grid.height * (2 * HSS_RIDGE_LAGS + 1) + 16 * SCRATCH_ROWS) * pitch_of(grid) *
           sizeof(float);
}

/* Rows are counted through all the maps, and wrap within their own. */
static size_t row_near(const struct hss_ridge *ridge, size_t row, ptrdiff_t offset)
{
    size_t height = ridge->maps->grid.height;
    return row - row % height + (row + height + (size_t)offset) % height;
}

static float *stencil_row(const struct hss_ridge *ridge, size_t row)
{
    return ridge->stencils + row * HSS_RIDGE_LAGS * ridge->rows.pitch + HSS_RIDGE_HALO;
}

/* Copies a band and its surroundings, with halos, to the lane's scratch. Returns its first row. */
static float *load_band(const struct pass *pass, size_t band, size_t lane, ptrdiff_t above,
                        ptrdiff_t below)
{
    const struct hss_ridge *ridge = pass->ridge;
    size_t pitch = ridge->rows.pitch, length = ridge->rows.length;
    float *first = ridge->scratch + (lane * SCRATCH_ROWS + ROWS_ABOVE) * pitch + HSS_RIDGE_HALO;
    for (ptrdiff_t row = -above; row < (ptrdiff_t)BAND + below; row++) {
        float *to = first + row * (ptrdiff_t)pitch;
        memcpy(to, pass->in + row_near(ridge, band * BAND, row) * length / 2, length * sizeof *to);
        hss_ridge_wrap(to, length);
    }
    return first;
}

static void adapt_stencils(const struct pass *pass, size_t band, size_t lane)
{
    const struct hss_ridge *ridge = pass->ridge;
    const struct hss_ridge_rows rows = ridge->rows;
    const ptrdiff_t pitch = (ptrdiff_t)rows.pitch, height = BAND;
    float *image = load_band(pass, band, lane, ROWS_ABOVE, ROWS_BELOW);
    float *pairs = image + (BAND + ROWS_BELOW) * pitch, *ring = pairs + HSS_RIDGE_PAIRS * pitch;
    const float *moments[3] = {0};

    for (ptrdiff_t row = -2; row < height + 2; row++) {
        float *newest = ring + (row + 2) % 3 * MOMENT_ROWS * pitch;
        ridge->kernels->moments(rows, image + row * pitch, newest);
        moments[0] = moments[1], moments[1] = moments[2], moments[2] = newest;
        if (row < 0)
            continue;
        /* This row ends a patch, whose two other rows are above it. */
        ridge->kernels->invert(rows, moments, pass->floor, pairs);
        if (row < height)
            memset(stencil_row(ridge, band * BAND + row) - HSS_RIDGE_HALO, 0,
                   HSS_RIDGE_LAGS * pitch * sizeof(float));
        for (ptrdiff_t part = 0, target = row - 2; part < 3; part++, target++)
            if (target >= 0 && target < height)
                ridge->kernels->spread(rows, pairs, part, stencil_row(ridge, band * BAND + target));
        for (size_t lag = 0; row >= 2 && lag < HSS_RIDGE_LAGS; lag++)
            hss_ridge_wrap(stencil_row(ridge, band * BAND + row - 2) + lag * pitch, rows.length);
    }
}

static float *weight_row(const struct hss_ridge *ridge, size_t row)
{
    return ridge->weights + (row - ridge->stencil_rows) * ridge->rows.length;
}

static void adapt_weights(const struct pass *pass, size_t band, size_t lane)
{
    const struct hss_ridge *ridge = pass->ridge;
    float *image = load_band(pass, band, lane, 2, 2);
    float *weights = image + (BAND + ROWS_BELOW) * ridge->rows.pitch;
    for (size_t row = 0; row < BAND; row++) {
        ridge->kernels->weigh(ridge->rows, image + row * ridge->rows.pitch, pass->floor, weights);
        memcpy(weight_row(ridge, band * BAND + row), weights, ridge->rows.length * sizeof *weights);
    }
}

static bool has_stencils(const struct hss_ridge *ridge, size_t band)
{
    return band * BAND < ridge->stencil_rows;
}

/* Loops take a band of every map before the next, so that a core keeps the rows that it has in the
 * encoding. */
static size_t band_in_turn(const struct hss_ridge *ridge, size_t index)
{
    size_t maps = ridge->maps->count;
    return index % maps * (ridge->bands / maps) + index / maps;
}

static void adapt_band(void *context, size_t index, size_t lane)
{
    const struct pass *pass = context;
    size_t band = band_in_turn(pass->ridge, index);
    (has_stencils(pass->ridge, band) ? adapt_stencils : adapt_weights)(pass, band, lane);
}

void hss_ridge_adapt(struct hss_ridge *ridge, const float complex *images, float floor)
{
    hss_parallel(ridge->bands, adapt_band, &(struct pass){ridge, images, .floor = floor});
}

static void add_band(void *context, size_t index, size_t lane)
{
    const struct pass *pass = context;
    const struct hss_ridge *ridge = pass->ridge;
    size_t band = band_in_turn(ridge, index);
    size_t width = ridge->maps->grid.width, step = ridge->maps->knot_step;
    const float *image = has_stencils(ridge, band) ? load_band(pass, band, lane, 2, 2) : NULL;
    double product = 0;
    for (size_t row = band * BAND; row < (band + 1) * BAND; row++) {
        size_t nearest_knot = row_near(ridge, row, (ptrdiff_t)step / 2) / step;
        const float *penalty = ridge->maps->penalty + nearest_knot * width;
        float *out = (float *)(pass->out + row * width);
        if (!image) {
            product += ridge->kernels->apply_weights(ridge->rows.length, weight_row(ridge, row),
                                                     pass->strength, penalty, pass->confinement,
                                                     (const float *)(pass->in + row * width), out);
            continue;
        }
        const float *stencils[3] = {stencil_row(ridge, row),
                                    stencil_row(ridge, row_near(ridge, row, -1)),
                                    stencil_row(ridge, row_near(ridge, row, -2))};
        product += ridge->kernels->apply(ridge->rows, stencils, pass->strength, penalty,
                                         pass->confinement, image, out);
        image += ridge->rows.pitch;
    }
    ridge->products[band] = product;
}

double hss_ridge_add(struct hss_ridge *ridge, float strength, float confinement,
                     const float complex *in, float complex *out)
{
    struct pass pass = {ridge, in, out, .strength = strength, .confinement = confinement};
    hss_parallel(ridge->bands, add_band, &pass);
    double product = 0;
    for (size_t band = 0; band < ridge->bands; band++)
        product += ridge->products[band];
    return product;
}
