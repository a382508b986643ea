#include "scan/loader.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "hssrecon/fft.h"
#include "scan/arrays.h"
#include "scan/extent.h"
#include "scan/reference.h"
#include "scan/spool.h"

/* A fully sampled scan may still lack a stray line, or samples that happened to be zero. */
#define MOST_GAPS_IN_FULL_SCAN 0.03

struct hss_plane_axes hss_plane_axes(const struct hss_layout *layout, size_t index)
{
    if (layout->is_volume && index < layout->planes)
        return (struct hss_plane_axes){layout->axes[2], layout->axes[1]};
    struct hss_axis x = layout->axes[0];
    size_t width = layout->readout.width;
    if (layout->is_volume || width != layout->readout.grid)
        x = (struct hss_axis){
            .encoded = width, .padded = x.image, .image = x.image, .last = width - 1};
    return (struct hss_plane_axes){layout->axes[1], x};
}

static bool place_block(void *context, const struct hss_block *block, struct hss_error *error)
{
    (void)error;
    const struct hss_source *source = context;
    const struct hss_readouts *readouts = &source->readouts;
    size_t columns = source->columns, grid = readouts->readout.grid;
    for (size_t position = 0; position < block->positions; position++) {
        size_t row = readouts->places[block->first + position];
        for (size_t coil = 0; coil < readouts->coils->count; coil++)
            memcpy(source->values + (coil * source->rows + row) * columns,
                   block->values + (coil * block->positions + position) * columns,
                   columns * sizeof *source->values);
        for (size_t x = 0; x < columns; x++)
            if (columns != grid || block->counts[position * grid + x] > 0)
                source->mask[row * columns + x] = HSS_SAMPLE_ACQUIRED;
    }
    return true;
}

static bool open_source(struct hss_source *source, const char *directory,
                        const struct hss_monitor *monitor, struct hss_error *error)
{
    struct hss_readouts *readouts = &source->readouts;
    bool is_volume = readouts->readout.stay_image;
    source->rows = readouts->size[is_volume ? 1 : 0];
    source->columns = is_volume ? readouts->size[0] : readouts->readout.width;
    size_t size = source->rows * source->columns;
    source->mask = hss_alloc(size, sizeof *source->mask, error);
    if (!source->mask || !hss_readouts_index(readouts, error))
        return false;
    if (!is_volume) {
        source->values = hss_alloc(readouts->coils->count * size, sizeof *source->values, error);
        return source->values && hss_readouts_walk(readouts, place_block, source, monitor, error);
    }
    for (size_t i = 0; i < readouts->positions; i++)
        source->mask[readouts->places[i]] = HSS_SAMPLE_ACQUIRED;
    source->spool = hss_spool_write(readouts, directory, monitor, error);
    return source->spool >= 0;
}

static void free_source(struct hss_source *source)
{
    hss_readouts_free(&source->readouts);
    free(source->mask);
    free(source->values);
    if (source->spool >= 0)
        close(source->spool);
}

/* Whether the acquired samples fill the rectangle or the ellipse that they span. */
static bool is_fully_sampled(const struct hss_source *data)
{
    size_t acquired = 0, spanned = 0, first_row = SIZE_MAX, last_row = 0, rows = 0;
    for (size_t row = 0; row < data->rows; row++) {
        const uint8_t *mask = data->mask + row * data->columns;
        const uint8_t *first = memchr(mask, HSS_SAMPLE_ACQUIRED, data->columns);
        if (!first)
            continue;
        spanned += (const uint8_t *)memrchr(mask, HSS_SAMPLE_ACQUIRED, data->columns) - first + 1;
        acquired += hss_mask_count(mask, data->columns, HSS_SAMPLE_ACQUIRED);
        first_row = hss_size_min(first_row, row);
        last_row = row;
        rows++;
    }
    return rows == 0 || (double)acquired * (double)rows >= (1 - MOST_GAPS_IN_FULL_SCAN) *
                                                               (double)spanned *
                                                               (double)(last_row - first_row + 1);
}

static bool prepare_thinning(struct hss_loader *loader, const struct hss_options *options,
                             struct hss_error *error)
{
    struct hss_source *data = &loader->data;
    size_t size = data->rows * data->columns;
    if (!is_fully_sampled(data))
        return hss_fail(error, HSS_BAD_OPTION,
                        "option undersample needs a fully sampled scan, and this one has gaps");
    /* What the reference image lacks is not estimated either. */
    for (size_t i = 0; i < size; i++)
        if (data->mask[i] == HSS_SAMPLE_MISSING)
            data->mask[i] = HSS_SAMPLE_OUTSIDE;
    struct hss_undersampling undersampling = {
        .pattern = options->undersample.pattern,
        .acceleration = options->undersample.acceleration,
        .seed = options->recon.seed,
        .keep_columns = loader->frame->layout.is_volume,
    };
    loader->thinning = hss_alloc(size, sizeof *loader->thinning, error);
    return loader->thinning && hss_undersampling_mask(&undersampling, data->rows, data->columns,
                                                      loader->thinning, error);
}

static bool open_reference(struct hss_loader *loader, const struct hss_options *options,
                           const char *directory, const struct hss_monitor *monitor,
                           struct hss_error *error)
{
    const struct hss_frame *frame = loader->frame;
    const struct hss_source *data = &loader->data;
    if (frame->reference == HSS_REFERENCE_NONE || frame->reference == HSS_REFERENCE_EMBEDDED ||
        options->recon.method == HSS_METHOD_ZERO_FILLED ||
        !memchr(data->mask, HSS_SAMPLE_MISSING, data->rows * data->columns))
        return true;
    struct hss_readouts *readouts = &loader->reference.readouts;
    *readouts = (struct hss_readouts){.fd = data->readouts.fd, .coils = &loader->coils};
    loader->reference_lines = hss_reference_gather(frame, readouts, error);
    return loader->reference_lines && (readouts->line_count == 0 ||
                                       open_source(&loader->reference, directory, monitor, error));
}

struct hss_loader *hss_loader_open(const struct hss_scan *scan, const struct hss_frame *frame,
                                   const struct hss_noise *noise, const char *directory,
                                   const struct hss_monitor *monitor, struct hss_error *error)
{
    struct hss_loader *loader = hss_alloc(1, sizeof *loader, error);
    if (!loader)
        return NULL;
    const struct hss_layout *layout = &frame->layout;
    loader->frame = frame;
    loader->data.spool = loader->reference.spool = -1;
    loader->data.readouts = (struct hss_readouts){
        .fd = scan->fd,
        .lines = frame->lines,
        .line_count = frame->image_lines,
        .coils = &loader->coils,
        .readout = layout->readout,
        .size = {layout->axes[1].encoded, layout->axes[2].encoded},
        .shift = {layout->axes[1].shift, layout->axes[2].shift},
    };
    struct hss_plane_axes axes = hss_plane_axes(layout, 0);
    if (hss_coils_init(&loader->coils, scan, frame, noise, error) &&
        open_source(&loader->data, directory, monitor, error) &&
        hss_extent_mark(loader->data.mask, &axes, error) &&
        (scan->options->undersample.acceleration > 0
             ? prepare_thinning(loader, scan->options, error)
             : open_reference(loader, scan->options, directory, monitor, error)))
        return loader;
    hss_loader_free(loader);
    return NULL;
}

void hss_loader_free(struct hss_loader *loader)
{
    if (!loader)
        return;
    free_source(&loader->data);
    free_source(&loader->reference);
    hss_coils_free(&loader->coils);
    free(loader->reference_lines);
    free(loader->thinning);
    free(loader);
}

static bool take_plane(struct hss_source *source, size_t index, struct hss_kspace *kspace,
                       struct hss_error *error)
{
    size_t coils = source->readouts.coils->count, size = source->rows * source->columns;
    *kspace = (struct hss_kspace){coils, source->rows, source->columns, NULL,
                                  hss_alloc_uncleared(size, sizeof *kspace->mask, error)};
    if (!kspace->mask)
        return false;
    memcpy(kspace->mask, source->mask, size);
    if (source->spool < 0) {
        kspace->values = source->values;
        source->values = NULL;
        return true;
    }
    kspace->values = hss_alloc_uncleared(coils * size, sizeof *kspace->values, error);
    return kspace->values &&
           hss_spool_read(source->spool, &source->readouts, index, kspace->values, error);
}

static double noise_variance(const struct hss_loader *loader)
{
    return loader->coils.noise_variance * loader->data.readouts.noise_share;
}

bool hss_loader_plane(struct hss_loader *loader, size_t index, struct hss_plane *plane,
                      struct hss_error *error)
{
    const struct hss_layout *layout = &loader->frame->layout;
    const struct hss_axis *x = &layout->axes[0];
    *plane = (struct hss_plane){.noise_variance = noise_variance(loader)};
    /* The transform along the readout has spread the noise of the acquired samples over all. */
    if (layout->is_volume)
        plane->noise_variance *=
            (double)hss_size_min(x->last - x->first + 1, x->padded) / (double)x->encoded;
    return take_plane(&loader->data, index, &plane->data, error) &&
           (!loader->reference.mask ||
            take_plane(&loader->reference, index, &plane->reference, error));
}

/* Where the acquired part of the readout lies once it has been cropped. Cropping blurs the edge of
 * the echo, so the sample beside it is estimated too, if that leaves enough to show the phase. */
static void find_echo(const struct hss_layout *layout, size_t *first, size_t *end)
{
    const struct hss_axis *x = &layout->axes[0];
    size_t width = layout->readout.width, centre = x->encoded / 2;
    double ratio = (double)width / (double)layout->readout.grid;
    size_t before = (size_t)((double)(centre - x->first) * ratio);
    size_t after = (size_t)((double)(x->last + 1 - centre) * ratio);
    size_t *shorter = before < after ? &before : &after;
    *shorter -= ratio != 1 && *shorter > 4;
    *first = width / 2 - hss_size_min(before, width / 2);
    *end = hss_size_min(width / 2 + after, width);
}

bool hss_loader_echo_plane(const struct hss_loader *loader, const float complex *hybrid,
                           struct hss_plane *plane, struct hss_error *error)
{
    const struct hss_layout *layout = &loader->frame->layout;
    struct hss_plane_axes axes = hss_plane_axes(layout, layout->planes);
    size_t rows = axes.rows.encoded, columns = axes.columns.encoded, first, end;
    size_t lines = loader->coils.count * rows;
    *plane = (struct hss_plane){.noise_variance = noise_variance(loader)};
    struct hss_kspace *data = &plane->data;
    if (!hss_kspace_alloc(data, loader->coils.count, rows, columns, error))
        return false;
    hss_transpose(hybrid, columns, lines, sizeof *hybrid, data->values);
    if (!hss_fft_centred(data->values, lines, columns, 1, HSS_FFT_FORWARD, error))
        return false;
    find_echo(layout, &first, &end);
    for (size_t line = 0; line < lines; line++) {
        float complex *values = data->values + line * columns;
        memset(values, 0, first * sizeof *values);
        memset(values + end, 0, (columns - end) * sizeof *values);
        if (values[columns / 2] != 0)
            memset(data->mask + line % rows * columns + first, HSS_SAMPLE_ACQUIRED, end - first);
    }
    return hss_extent_mark(data->mask, &axes, error);
}
