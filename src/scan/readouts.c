#include "scan/readouts.h"

#include <stdlib.h>
#include <string.h>

#include "hssrecon/fft.h"
#include "num/linalg.h"
#include "scan/arrays.h"
#include "scan/line_reader.h"
#include "scan/parallel.h"

/* A slice's blocks fit the cache. A volume's go to disk, and larger ones are read back sooner. */
#define SLICE_BLOCK_BYTES ((size_t)512 << 10)
#define VOLUME_BLOCK_BYTES ((size_t)4 << 20)
#define MOST_BLOCK_POSITIONS ((size_t)2000)

static size_t position_bytes(const struct hss_readout *readout, size_t coils)
{
    return coils * hss_size_max(readout->grid, readout->width) * sizeof(float complex);
}

static size_t block_positions(const struct hss_readout *readout, size_t coils)
{
    size_t bytes = readout->stay_image ? VOLUME_BLOCK_BYTES : SLICE_BLOCK_BYTES;
    return hss_size_min(bytes / position_bytes(readout, coils) + 1, MOST_BLOCK_POSITIONS);
}

size_t hss_readouts_memory(const struct hss_frame *frame)
{
    const struct hss_readout *readout = &frame->layout.readout;
    size_t positions = hss_size_min(block_positions(readout, frame->channels), frame->line_count);
    return 4 * positions * position_bytes(readout, frame->channels);
}

bool hss_readouts_index(struct hss_readouts *readouts, struct hss_error *error)
{
    const struct hss_line *lines = readouts->lines;
    size_t *starts = hss_alloc_uncleared(readouts->line_count + 1, sizeof *starts, error);
    size_t *places = hss_alloc_uncleared(readouts->line_count, sizeof *places, error);
    readouts->starts = starts;
    readouts->places = places;
    if (!starts || !places)
        return false;
    size_t count = 0;
    for (size_t i = 0; i < readouts->line_count; i++) {
        if (i > 0 && hss_same_position(&lines[i], &lines[i - 1]))
            continue;
        starts[count] = i;
        places[count++] = (size_t)(lines[i].step[1] + readouts->shift[1]) * readouts->size[0] +
                          (size_t)(lines[i].step[0] + readouts->shift[0]);
    }
    starts[count] = readouts->line_count;
    readouts->positions = count;
    readouts->block_positions = block_positions(&readouts->readout, readouts->coils->count);
    readouts->noise_share = 0;
    for (size_t i = 0; i < count; i++)
        readouts->noise_share += 1 / (double)((starts[i + 1] - starts[i]) * count);
    return true;
}

void hss_readouts_free(struct hss_readouts *readouts)
{
    free(readouts->starts);
    free(readouts->places);
}

struct workspace {
    struct hss_line_reader reader;
    float complex *values, *spare;
    uint32_t *counts;
};

struct walk {
    const struct hss_readouts *readouts;
    hss_block_sink *sink;
    void *context;
    struct workspace *lanes;
};

/* The sums of one position. Its coils lie `stride` apart. */
struct row {
    float complex *values;
    uint32_t *counts;
    size_t stride;
};

/* Adds the samples from `first` to `end`, of which the first falls on `x`. */
static void add_samples(const struct hss_coils *coils, const struct hss_line *line,
                        const float complex *samples, size_t first, size_t end, size_t x,
                        struct row row)
{
    float weight = line->weight;
    for (size_t coil = 0; coil < coils->count; coil++) {
        const float complex *from = samples + coils->channel[coil] * line->samples + first;
        float complex *to = row.values + coil * row.stride + x;
        for (size_t i = 0; i < end - first; i++)
            to[i] += weight * from[i];
    }
    for (size_t i = first; i < end; i++)
        if (line->holes == 0 || hss_sample_is_acquired(line, samples, i))
            row.counts[x + i - first] += line->weight;
}

static void add_line(const struct hss_readouts *readouts, const struct hss_line *line,
                     const float complex *samples, struct row row)
{
    ptrdiff_t grid = (ptrdiff_t)readouts->readout.grid;
    ptrdiff_t origin = hss_line_origin(line, readouts->readout.grid);
    ptrdiff_t first = origin + line->first < 0 ? -origin : line->first;
    ptrdiff_t end = origin + line->end > grid ? grid - origin : line->end;
    if (first >= end)
        return;
    add_samples(readouts->coils, line, samples, first, end, origin + first, row);
    /* A full line that is off by one: to the transform, one edge of k-space is the other. */
    if (line->end - line->first == grid && end - first == grid - 1) {
        size_t stray = first > line->first ? line->first : line->end - 1u;
        add_samples(readouts->coils, line, samples, stray, stray + 1,
                    first > line->first ? grid - 1 : 0, row);
    }
}

static void average(const struct hss_readouts *readouts, struct row row)
{
    for (size_t x = 0; x < readouts->readout.grid; x++)
        for (size_t coil = 0; row.counts[x] > 1 && coil < readouts->coils->count; coil++)
            row.values[coil * row.stride + x] /= (float)row.counts[x];
}

static bool place_lines(const struct hss_readouts *readouts, const struct hss_block *block,
                        struct workspace *space, struct hss_error *error)
{
    size_t grid = readouts->readout.grid, stride = block->positions * grid;
    const size_t *starts = readouts->starts + block->first;
    const struct hss_line *end = readouts->lines + starts[block->positions];
    memset(space->values, 0, readouts->coils->count * stride * sizeof *space->values);
    memset(space->counts, 0, stride * sizeof *space->counts);
    for (size_t position = 0; position < block->positions; position++) {
        struct row row = {space->values + position * grid, space->counts + position * grid, stride};
        for (size_t i = starts[position]; i < starts[position + 1]; i++) {
            const struct hss_line *line = &readouts->lines[i];
            const float complex *samples = hss_line_reader_get(&space->reader, line, end, error);
            if (!samples)
                return false;
            add_line(readouts, line, samples, row);
        }
        average(readouts, row);
    }
    return true;
}

static void swap(struct workspace *space)
{
    float complex *values = space->values;
    space->values = space->spare;
    space->spare = values;
}

static bool crop(const struct hss_readout *readout, size_t rows, struct workspace *space,
                 struct hss_error *error)
{
    if (readout->width == readout->grid && !readout->stay_image)
        return true;
    if (!hss_fft_centred(space->values, rows, readout->grid, 1, HSS_FFT_INVERSE, error))
        return false;
    if (readout->width != readout->grid) {
        hss_resize(space->values, rows, readout->grid, space->spare, rows, readout->width);
        swap(space);
    }
    return readout->stay_image ||
           hss_fft_centred(space->values, rows, readout->width, 1, HSS_FFT_FORWARD, error);
}

static void mix(const struct hss_readouts *readouts, size_t length, struct workspace *space)
{
    const struct hss_coils *coils = readouts->coils;
    float gain = readouts->readout.gain;
    if (coils->mixing) {
        hss_matrix_multiply(coils->count, length, coils->count,
                            (struct hss_factor){coils->mixing, coils->count, HSS_MATRIX_AS_IS},
                            (struct hss_factor){space->values, length, HSS_MATRIX_AS_IS}, 0,
                            space->spare, length);
        swap(space);
    } else {
        gain *= (float)coils->scale;
    }
    if (gain != 1)
        hss_scale(space->values, gain, space->values, coils->count * length);
}

static bool make_block(void *context, size_t index, size_t lane, struct hss_error *error)
{
    const struct walk *walk = context;
    const struct hss_readouts *readouts = walk->readouts;
    const struct hss_readout *readout = &readouts->readout;
    struct workspace *space = &walk->lanes[lane];
    if (!space->counts) {
        space->reader.fd = readouts->fd;
        size_t positions = hss_size_min(readouts->block_positions, readouts->positions);
        size_t bytes = position_bytes(readout, readouts->coils->count);
        if (!(space->values = hss_alloc_uncleared(positions, bytes, error)) ||
            !(space->spare = hss_alloc_uncleared(positions, bytes, error)) ||
            !(space->counts = hss_alloc(positions * readout->grid, sizeof *space->counts, error)))
            return false;
    }
    struct hss_block block = {.first = index * readouts->block_positions, .counts = space->counts};
    block.positions = hss_size_min(readouts->block_positions, readouts->positions - block.first);
    if (!place_lines(readouts, &block, space, error) ||
        !crop(readout, readouts->coils->count * block.positions, space, error))
        return false;
    mix(readouts, block.positions * readout->width, space);
    block.values = space->values;
    return walk->sink(walk->context, &block, error);
}

bool hss_readouts_walk(const struct hss_readouts *readouts, hss_block_sink *sink, void *context,
                       const struct hss_monitor *monitor, struct hss_error *error)
{
    size_t lanes = hss_parallel_lanes();
    struct walk walk = {readouts, sink, context, hss_alloc(lanes, sizeof *walk.lanes, error)};
    if (!walk.lanes)
        return false;
    size_t blocks =
        (readouts->positions + readouts->block_positions - 1) / readouts->block_positions;
    bool ok = hss_parallel_try(blocks, make_block, &walk, monitor, error);
    for (size_t lane = 0; lane < lanes; lane++) {
        hss_line_reader_free(&walk.lanes[lane].reader);
        free(walk.lanes[lane].values);
        free(walk.lanes[lane].spare);
        free(walk.lanes[lane].counts);
    }
    free(walk.lanes);
    return ok;
}
