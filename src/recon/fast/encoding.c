/* A few coils at a time go through two passes, so that they stay in cache between them: one over
 * tiles of image rows, and one over the k-space lines that hold a listed position. The adjoint uses
 * the forward transform on conjugates, which halves the plans to be measured. */
#include "recon/fast/encoding.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "hssrecon/fft.h"
#include "recon/fast/encoding_kernels.h"

#define BATCH_BYTES ((size_t)2 << 20)
#define LINES_A_STEP ((size_t)8)

/* A row of the plane that holds listed positions. */
struct line {
    size_t first, end; /* of those positions */
    bool even;         /* its weights are equal, so a transform and its inverse cancel */
};

struct hss_encoding {
    const struct hss_maps *maps;
    const struct hss_encoding_kernels *kernels;
    const struct hss_fft_plan *along_row, *along_line;
    bool *present; /* [map][knot][block] */

    size_t count;
    uint32_t *places; /* [count]: of each position in its line */
    struct hss_turn turn;
    uint32_t *columns; /* [line]: the grid's column that it is */
    struct line *line_list;
    float *weights; /* [line][height], with the scale of both transforms */
    bool all_even;
    float *column_weights; /* [width]: each line's first weight */

    size_t batch;
    float complex *lines; /* [batch][line][pitch] */
    /* For each lane two tiles, and a third that is zero outside the lines' columns. */
    float complex *scratch;
    size_t tile_length;
};

struct pass {
    const struct hss_encoding *encoding;
    void (*each_line)(const struct pass *pass, size_t coil, size_t line, float complex *spectrum);
    size_t first_coil, coils;
    const float complex *in;
    float complex *out;
};

static size_t wrap_frequency(size_t index, size_t length, size_t period)
{
    return (index + period - length / 2) % period;
}

static void list_lines(struct hss_encoding *encoding, size_t rows, size_t columns,
                       const uint32_t *positions)
{
    struct hss_grid grid = encoding->maps->grid;
    size_t centre = 0, lines = 0, last_row = SIZE_MAX;
    while (centre < encoding->count && positions[centre] < rows / 2 * columns)
        centre++;
    /* From the centre round, so that the columns ascend. */
    for (size_t step = 0; step < encoding->count; step++) {
        size_t i =
            centre + step < encoding->count ? centre + step : centre + step - encoding->count;
        size_t row = positions[i] / (uint32_t)columns;
        if (row != last_row) {
            encoding->columns[lines] = (uint32_t)wrap_frequency(row, rows, grid.width);
            encoding->line_list[lines++].first = i;
            last_row = row;
        }
        encoding->line_list[lines - 1].end = i + 1;
        encoding->places[i] =
            (uint32_t)wrap_frequency(positions[i] - row * columns, columns, grid.height);
    }
    /* The odd pitch spreads a tile's stores over the cache's sets. */
    encoding->turn =
        (struct hss_turn){grid.width, lines, grid.height + HSS_TILE_ROWS, encoding->columns};
}

static void mark_present(struct hss_encoding *encoding)
{
    const struct hss_maps *maps = encoding->maps;
    size_t width = maps->grid.width;
    for (size_t knot = 0; knot < maps->count * maps->knots; knot++) {
        bool *present = encoding->present + knot * width / HSS_SPLINE_BLOCK;
        for (size_t i = 0; i < 4; i++) {
            size_t near = knot - knot % maps->knots + (knot + maps->knots - 1 + i) % maps->knots;
            for (size_t x = 0; x < width; x++)
                present[x / HSS_SPLINE_BLOCK] |= maps->penalty[near * width + x] < 1;
        }
    }
}

struct hss_encoding *hss_encoding_create(const struct hss_maps *maps, size_t rows, size_t columns,
                                         const uint32_t *positions, size_t count,
                                         struct hss_error *error)
{
    struct hss_encoding *encoding = hss_alloc(1, sizeof *encoding, error);
    if (!encoding)
        return NULL;
    struct hss_grid grid = maps->grid;
    size_t tile_length = HSS_TILE_ROWS * hss_size_max(grid.width, grid.height);
    *encoding = (struct hss_encoding){
        .maps = maps,
        .kernels = HSS_KERNELS(hss_encoding_kernels),
        .along_row = hss_fft_plan(grid.width, error),
        .along_line = hss_fft_plan(grid.height, error),
        .present = hss_alloc(maps->count * maps->knots, grid.width / HSS_SPLINE_BLOCK, error),
        .count = count,
        .places = hss_alloc(count, sizeof *encoding->places, error),
        .columns = hss_alloc(rows, sizeof *encoding->columns, error),
        .line_list = hss_alloc(rows, sizeof *encoding->line_list, error),
        .weights = hss_alloc_uncleared(rows * grid.height, sizeof *encoding->weights, error),
        .column_weights = hss_alloc(grid.width, sizeof *encoding->column_weights, error),
        .scratch = hss_alloc(hss_parallel_lanes() * 3 * tile_length, sizeof(float complex), error),
        .tile_length = tile_length,
    };
    if (encoding->along_row && encoding->along_line && encoding->present && encoding->places &&
        encoding->columns && encoding->line_list && encoding->weights && encoding->column_weights &&
        encoding->scratch) {
        mark_present(encoding);
        list_lines(encoding, rows, columns, positions);
        size_t coil_bytes = encoding->turn.count * encoding->turn.pitch * sizeof(float complex);
        encoding->batch = hss_size_min(BATCH_BYTES / (coil_bytes + 1) + 1, maps->coils);
        encoding->lines = hss_alloc_uncleared(encoding->batch, coil_bytes, error);
    }
    if (encoding->lines)
        return encoding;
    hss_encoding_destroy(encoding);
    return NULL;
}

void hss_encoding_destroy(struct hss_encoding *encoding)
{
    if (!encoding)
        return;
    free(encoding->scratch);
    free(encoding->lines);
    free(encoding->column_weights);
    free(encoding->weights);
    free(encoding->line_list);
    free(encoding->columns);
    free(encoding->places);
    free(encoding->present);
    free(encoding);
}

size_t hss_encoding_memory(struct hss_grid grid)
{
    return BATCH_BYTES + 3 * hss_grid_pixels(grid) * sizeof(float complex);
}

static float complex *lane_tile(const struct hss_encoding *encoding, size_t lane, size_t which)
{
    return encoding->scratch + (3 * lane + which) * encoding->tile_length;
}

static float complex *batch_line(const struct hss_encoding *encoding, size_t coil, size_t line)
{
    return encoding->lines + (coil * encoding->turn.count + line) * encoding->turn.pitch;
}

/* Multiplies a tile of one image by its map for a coil. */
static void multiply_tile(const struct hss_encoding *encoding, size_t index, size_t coil,
                          size_t map, const float complex *in, bool conjugate, bool add,
                          float complex *out)
{
    const struct hss_maps *maps = encoding->maps;
    size_t width = maps->grid.width;
    const float complex *knots = maps->values + (coil * maps->count + map) * maps->knots * width;
    struct hss_spline spline = {.width = width, .rows = maps->knot_step};
    for (size_t row = 0; row < HSS_TILE_ROWS; row += maps->knot_step) {
        size_t knot = (index * HSS_TILE_ROWS + row) / maps->knot_step;
        for (size_t i = 0; i < 4; i++)
            spline.knots[i] = knots + (knot + maps->knots - 1 + i) % maps->knots * width;
        spline.present = encoding->present + (map * maps->knots + knot) * width / HSS_SPLINE_BLOCK;
        encoding->kernels->multiply(&spline, in + row * width, conjugate, add, out + row * width);
    }
}

/* Memory is idle during the transforms, so they fetch the newest knots of the coil after this. */
static void transform_rows(const struct pass *pass, size_t index, size_t coil,
                           const float complex *in, float complex *out)
{
    const struct hss_maps *maps = pass->encoding->maps;
    size_t width = maps->grid.width, share = width / HSS_TILE_ROWS;
    size_t next_coil = pass->first_coil + (coil + 1) % pass->coils;
    size_t next_tile = index + (coil + 1) / pass->coils;
    size_t knot = (next_tile * HSS_TILE_ROWS / maps->knot_step + 2) % maps->knots;
    for (size_t row = 0; row < HSS_TILE_ROWS; row++) {
        for (size_t map = next_coil * maps->count; map < (next_coil + 1) * maps->count; map++)
            for (size_t x = row * share; x < (row + 1) * share; x += HSS_SPLINE_BLOCK)
                __builtin_prefetch(maps->values + (map * maps->knots + knot) * width + x, 0, 2);
        hss_fft_run(pass->encoding->along_row, in + row * width, out + row * width);
    }
}

/* From a tile of the images to one coil's transformed rows. Overwrites the lane's first tile. */
static void encode_tile(const struct pass *pass, size_t index, size_t coil, size_t lane,
                        float complex *tile)
{
    const struct hss_encoding *encoding = pass->encoding;
    struct hss_grid grid = encoding->maps->grid;
    const float complex *images = pass->in + index * HSS_TILE_ROWS * grid.width;
    float complex *product = lane_tile(encoding, lane, 0);
    for (size_t map = 0; map < encoding->maps->count; map++)
        multiply_tile(encoding, index, pass->first_coil + coil, map,
                      images + map * hss_grid_pixels(grid), false, map > 0, product);
    transform_rows(pass, index, coil, product, tile);
}

/* Its adjoint, on conjugates, summed over the coils. */
static void decode_tile(const struct pass *pass, size_t index, size_t coil, size_t lane,
                        const float complex *tile)
{
    const struct hss_encoding *encoding = pass->encoding;
    struct hss_grid grid = encoding->maps->grid;
    float complex *images = pass->out + index * HSS_TILE_ROWS * grid.width;
    float complex *product = lane_tile(encoding, lane, 0);
    transform_rows(pass, index, coil, tile, product);
    for (size_t map = 0; map < encoding->maps->count; map++)
        multiply_tile(encoding, index, pass->first_coil + coil, map, product, true,
                      pass->first_coil + coil > 0, images + map * hss_grid_pixels(grid));
}

static void forward_tile(void *context, size_t index, size_t lane)
{
    const struct pass *pass = context;
    const struct hss_encoding *encoding = pass->encoding;
    float complex *tile = lane_tile(encoding, lane, 1);
    for (size_t coil = 0; coil < pass->coils; coil++) {
        encode_tile(pass, index, coil, lane, tile);
        encoding->kernels->turn(&encoding->turn, tile,
                                batch_line(encoding, coil, 0) + index * HSS_TILE_ROWS);
    }
}

static void adjoint_tile(void *context, size_t index, size_t lane)
{
    const struct pass *pass = context;
    const struct hss_encoding *encoding = pass->encoding;
    float complex *tile = lane_tile(encoding, lane, 2);
    for (size_t coil = 0; coil < pass->coils; coil++) {
        encoding->kernels->turn_back(&encoding->turn,
                                     batch_line(encoding, coil, 0) + index * HSS_TILE_ROWS, tile);
        decode_tile(pass, index, coil, lane, tile);
    }
}

/* Where every line is even, the rows are independent, and a tile never leaves the cache. */
static void normal_tile(void *context, size_t index, size_t lane)
{
    const struct pass *pass = context;
    const struct hss_encoding *encoding = pass->encoding;
    size_t width = encoding->maps->grid.width;
    float complex *tile = lane_tile(encoding, lane, 1);
    for (size_t coil = 0; coil < pass->coils; coil++) {
        encode_tile(pass, index, coil, lane, tile);
        for (float complex *row = tile; row < tile + HSS_TILE_ROWS * width; row += width)
            encoding->kernels->weigh_conjugate(encoding->column_weights, row, row, width);
        decode_tile(pass, index, coil, lane, tile);
    }
}

static float transform_scale(const struct hss_encoding *encoding)
{
    return 1 / sqrtf((float)hss_grid_pixels(encoding->maps->grid));
}

static float *line_weights(const struct hss_encoding *encoding, size_t line)
{
    return encoding->weights + line * encoding->maps->grid.height;
}

void hss_encoding_leave_out(struct hss_encoding *encoding, const uint8_t *marked)
{
    size_t height = encoding->maps->grid.height;
    float both_ways = transform_scale(encoding) * transform_scale(encoding);
    encoding->all_even = true;
    for (size_t line = 0; line < encoding->turn.count; line++) {
        struct line *own = &encoding->line_list[line];
        float *weights = memset(line_weights(encoding, line), 0, height * sizeof *weights);
        size_t used = 0;
        for (size_t i = own->first; i < own->end; i++)
            used += !marked || !marked[i];
        own->even = used == 0 || used == height;
        for (size_t i = own->first; i < own->end; i++)
            if (!marked || !marked[i])
                weights[encoding->places[i]] = own->even ? both_ways * (float)height : both_ways;
        encoding->all_even &= own->even;
        encoding->column_weights[encoding->columns[line]] = weights[0];
    }
}

static void forward_line(const struct pass *pass, size_t coil, size_t line, float complex *spectrum)
{
    const struct hss_encoding *encoding = pass->encoding;
    const struct line *own = &encoding->line_list[line];
    float complex *samples = pass->out + (pass->first_coil + coil) * encoding->count;
    float scale = transform_scale(encoding);
    hss_fft_run(encoding->along_line, batch_line(encoding, coil, line), spectrum);
    for (size_t i = own->first; i < own->end; i++)
        samples[i] = scale * spectrum[encoding->places[i]];
}

static void adjoint_line(const struct pass *pass, size_t coil, size_t line, float complex *spectrum)
{
    const struct hss_encoding *encoding = pass->encoding;
    const struct line *own = &encoding->line_list[line];
    const float complex *samples = pass->in + (pass->first_coil + coil) * encoding->count;
    const float *weights = line_weights(encoding, line);
    float scale = transform_scale(encoding);
    memset(spectrum, 0, encoding->maps->grid.height * sizeof *spectrum);
    for (size_t i = own->first; i < own->end; i++)
        if (weights[encoding->places[i]] > 0)
            spectrum[encoding->places[i]] = scale * conjf(samples[i]);
    hss_fft_run(encoding->along_line, spectrum, batch_line(encoding, coil, line));
}

static void normal_line(const struct pass *pass, size_t coil, size_t line, float complex *spectrum)
{
    const struct hss_encoding *encoding = pass->encoding;
    const float *weights = line_weights(encoding, line);
    float complex *values = batch_line(encoding, coil, line);
    size_t height = encoding->maps->grid.height;
    if (encoding->line_list[line].even) {
        encoding->kernels->weigh_conjugate(weights, values, values, height);
        return;
    }
    hss_fft_run(encoding->along_line, values, spectrum);
    encoding->kernels->weigh_conjugate(weights, spectrum, spectrum, height);
    hss_fft_run(encoding->along_line, spectrum, values);
}

static void run_lines(void *context, size_t index, size_t lane)
{
    const struct pass *pass = context;
    size_t end = hss_size_min((index + 1) * LINES_A_STEP, pass->encoding->turn.count);
    for (size_t coil = 0; coil < pass->coils; coil++)
        for (size_t line = index * LINES_A_STEP; line < end; line++)
            pass->each_line(pass, coil, line, lane_tile(pass->encoding, lane, 0));
}

static void run(struct pass pass)
{
    const struct hss_encoding *encoding = pass.encoding;
    size_t coils = encoding->maps->coils, tiles = encoding->maps->grid.height / HSS_TILE_ROWS;
    size_t steps = (encoding->turn.count + LINES_A_STEP - 1) / LINES_A_STEP;
    for (; pass.first_coil < coils; pass.first_coil += encoding->batch) {
        pass.coils = hss_size_min(encoding->batch, coils - pass.first_coil);
        if (pass.each_line != adjoint_line)
            hss_parallel(tiles, forward_tile, &pass);
        hss_parallel(steps, run_lines, &pass);
        if (pass.each_line != forward_line)
            hss_parallel(tiles, adjoint_tile, &pass);
    }
}

void hss_encoding_forward(struct hss_encoding *encoding, const float complex *images,
                          float complex *samples)
{
    run((struct pass){encoding, forward_line, .in = images, .out = samples});
}

void hss_encoding_adjoint(struct hss_encoding *encoding, const float complex *samples,
                          float complex *images)
{
    run((struct pass){encoding, adjoint_line, .in = samples, .out = images});
}

void hss_encoding_normal(struct hss_encoding *encoding, const float complex *in, float complex *out)
{
    struct pass pass = {encoding, normal_line, .coils = encoding->maps->coils, .in = in,
                        .out = out};
    if (encoding->all_even)
        hss_parallel(encoding->maps->grid.height / HSS_TILE_ROWS, normal_tile, &pass);
    else
        run(pass);
}
