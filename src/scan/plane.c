#include "scan/plane.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "hssrecon/clock.h"
#include "scan/arrays.h"
#include "scan/reference.h"

struct work {
    const struct hss_pipeline *pipeline;
    const struct hss_image *image;
    size_t index;
    struct hss_plane_axes axes;
    double unscale;
    struct hss_plane plane;
    struct hss_piece *piece;
};

/* NULL where this plane does not add to the view. */
static void *slab_of(const struct work *work, size_t slab)
{
    const struct hss_frame *frame = work->image->frame;
    size_t offset = hss_slab_offset(frame, work->pipeline->options, work->index, slab);
    size_t end = hss_slab_offset(frame, work->pipeline->options, work->index, slab + 1);
    return end > offset ? (uint8_t *)work->piece + offset : NULL;
}

static size_t pixels_of(const struct work *work)
{
    return work->axes.rows.image * work->axes.columns.image;
}

static bool load_echo_plane(struct work *work, const struct hss_journal *journal,
                            struct hss_error *error)
{
    const struct hss_image *image = work->image;
    const struct hss_options *options = work->pipeline->options;
    struct hss_stacking stacking = hss_stacking(image->frame, options, HSS_SLAB_HYBRID);
    size_t bytes = stacking.inner * stacking.pixel_bytes, z = work->index - stacking.planes;
    float complex *hybrid = hss_alloc_uncleared(stacking.planes, bytes, error);
    bool ok = hybrid != NULL;
    for (size_t x = 0; ok && x < stacking.planes; x++) {
        uint64_t slab =
            image->pieces[x] + hss_slab_offset(image->frame, options, x, HSS_SLAB_HYBRID);
        ok = hss_journal_read(journal, hybrid + x * stacking.inner, bytes, slab + z * bytes, error);
    }
    ok = ok && hss_loader_echo_plane(image->loader, hybrid, &work->plane, error);
    free(hybrid);
    return ok;
}

static bool combine(struct work *work, enum hss_view view, struct hss_error *error)
{
    float *slab = slab_of(work, view);
    if (!slab)
        return true;
    if (!hss_combine_magnitude(&work->plane.data, &work->axes, view == HSS_VIEW_MAGNITUDE,
                               work->unscale, slab, error))
        return false;
    work->piece->window_top[view] = hss_window_top(slab, pixels_of(work));
    return true;
}

static bool show_input(struct work *work, struct hss_error *error)
{
    struct hss_kspace *data = &work->plane.data;
    if (!combine(work, HSS_VIEW_REFERENCE, error))
        return false;
    if (work->image->loader->thinning)
        hss_kspace_thin(data, work->image->loader->thinning);
    uint16_t *mask = slab_of(work, HSS_VIEW_MASK);
    for (size_t i = 0; mask && i < data->rows * data->columns; i++)
        mask[i] = data->mask[i] == HSS_SAMPLE_ACQUIRED;
    work->piece->window_top[HSS_VIEW_MASK] = 1;
    return combine(work, HSS_VIEW_ZERO_FILLED, error);
}

static bool is_blank(const struct hss_kspace *kspace)
{
    for (size_t i = 0; i < kspace->coils * kspace->rows * kspace->columns; i++)
        if (kspace->values[i] != 0)
            return false;
    return true;
}

static bool solve(struct work *work, const struct hss_monitor *monitor, struct hss_error *error)
{
    const struct hss_plane_solver *solver = work->pipeline->solver;
    const struct hss_options *options = work->pipeline->options;
    struct hss_kspace *data = &work->plane.data;
    struct hss_plane_report *report = &work->piece->report;
    size_t size = data->rows * data->columns;
    if (is_blank(data)) {
        /* Nothing is to be estimated, and a display window of 1 would swamp the other planes'. */
        memset(data->mask, HSS_SAMPLE_ACQUIRED, size);
        work->piece->window_top[HSS_VIEW_ZERO_FILLED] = 0;
        work->piece->window_top[HSS_VIEW_REFERENCE] = 0;
    }
    bool is_trivial = options->recon.method == HSS_METHOD_ZERO_FILLED ||
                      !memchr(data->mask, HSS_SAMPLE_MISSING, size);
    bool ok = solver && !is_trivial
                  ? solver->solve(solver->context, options->priority, &work->plane, &options->recon,
                                  monitor, report, error)
                  : hss_recon_plane(&work->plane, &options->recon, monitor, report, error);
    report->noise_variance *= work->unscale * work->unscale;
    return ok;
}

static bool show_magnitude(struct work *work, struct hss_error *error)
{
    float *magnitudes = slab_of(work, HSS_VIEW_MAGNITUDE);
    const float *zero_filled = slab_of(work, HSS_VIEW_ZERO_FILLED);
    float *tops = work->piece->window_top;
    if (zero_filled && work->piece->report.method == HSS_METHOD_ZERO_FILLED) {
        memcpy(magnitudes, zero_filled, pixels_of(work) * sizeof *magnitudes);
        tops[HSS_VIEW_MAGNITUDE] = tops[HSS_VIEW_ZERO_FILLED];
    } else if (!combine(work, HSS_VIEW_MAGNITUDE, error)) {
        return false;
    }
    tops[HSS_VIEW_COMPLEX] = tops[HSS_VIEW_MAGNITUDE];
    for (size_t i = 0; i < pixels_of(work); i++)
        if (!isfinite(magnitudes[i]))
            return hss_fail(error, HSS_UNRECOVERABLE, "the reconstruction is not finite");
    return true;
}

static bool score(struct work *work, struct hss_error *error)
{
    struct hss_piece *piece = work->piece;
    const float *image = slab_of(work, HSS_VIEW_MAGNITUDE);
    const float *reference = slab_of(work, HSS_VIEW_REFERENCE);
    float *errors = slab_of(work, HSS_VIEW_ERROR);
    if (!errors)
        return true;
    for (size_t i = 0; i < pixels_of(work); i++) {
        errors[i] = fabsf(image[i] - reference[i]);
        piece->error_energy += (double)errors[i] * errors[i];
        piece->reference_energy += (double)reference[i] * reference[i];
        piece->reference_peak = fmax(piece->reference_peak, reference[i]);
    }
    if (piece->error_energy > 0)
        piece->window_top[HSS_VIEW_ERROR] = hss_window_top(errors, pixels_of(work));
    return hss_score(reference, image, work->axes.rows.image, work->axes.columns.image,
                     &piece->scores, error);
}

/* Dead channels keep their places, as zeros. */
static void show_kspace(const struct work *work, float complex *slab)
{
    const struct hss_kspace *data = &work->plane.data;
    const struct hss_coils *coils = &work->image->loader->coils;
    size_t size = data->rows * data->columns;
    for (size_t coil = 0; coil < coils->count; coil++)
        hss_scale(data->values + coil * size, (float)work->unscale,
                  slab + coils->channel[coil] * size, size);
}

static bool show_result(struct work *work, struct hss_error *error)
{
    const struct hss_kspace *data = &work->plane.data;
    float complex *hybrid = slab_of(work, HSS_SLAB_HYBRID);
    if (hybrid)
        return hss_combine_hybrid(data, &work->axes.rows, hybrid, error);
    float complex *phased = slab_of(work, HSS_VIEW_COMPLEX),
                  *kspace = slab_of(work, HSS_VIEW_KSPACE);
    if (kspace)
        show_kspace(work, kspace);
    return show_magnitude(work, error) && score(work, error) &&
           (!phased || hss_combine_complex(data, &work->axes, slab_of(work, HSS_VIEW_MAGNITUDE),
                                           phased, error));
}

struct hss_piece *hss_plane_make(const struct hss_pipeline *pipeline,
                                 const struct hss_journal *journal, const struct hss_image *image,
                                 size_t index, const struct hss_monitor *monitor,
                                 struct hss_error *error)
{
    const struct hss_frame *frame = image->frame;
    size_t size = hss_slab_offset(frame, pipeline->options, index, HSS_SLAB_COUNT);
    struct hss_piece *piece = hss_alloc(size, 1, error);
    if (!piece)
        return NULL;
    memcpy(piece->key, frame->key, sizeof piece->key);
    piece->lines = frame->line_count;
    piece->image = image->number;
    piece->plane = index;
    struct work work = {
        .pipeline = pipeline,
        .image = image,
        .index = index,
        .axes = hss_plane_axes(&frame->layout, index),
        .unscale = 1 / image->loader->coils.scale,
        .piece = piece,
    };

    double start = hss_clock_steady();
    bool ok =
        (index < frame->layout.planes ? hss_loader_plane(image->loader, index, &work.plane, error)
                                      : load_echo_plane(&work, journal, error)) &&
        show_input(&work, error);
    piece->load_seconds = hss_clock_steady() - start;
    ok = ok && solve(&work, monitor, error);
    start = hss_clock_steady();
    ok = ok && show_result(&work, error);
    hss_kspace_free(&work.plane.data);
    hss_kspace_free(&work.plane.reference);
    piece->combine_seconds = hss_clock_steady() - start;
    if (ok)
        return piece;
    free(piece);
    return NULL;
}

static size_t memory_of(const struct hss_pipeline *pipeline, const struct hss_frame *frame,
                        size_t index)
{
    struct hss_plane_axes axes = hss_plane_axes(&frame->layout, index);
    size_t coils = hss_coils_live(frame), rows = axes.rows.encoded, columns = axes.columns.encoded;
    size_t plane = rows * columns * (coils * sizeof(float complex) + 2);
    size_t reference = HSS_REFERENCE_SIDE * HSS_REFERENCE_SIDE * coils * sizeof(float complex);
    size_t piece = hss_slab_offset(frame, pipeline->options, index, HSS_SLAB_COUNT);
    /* These come one after the other. */
    const size_t stages[] = {
        hss_readouts_memory(frame),
        frame->layout.is_volume ? plane : 0,
        hss_magnitude_memory(&axes, hss_size_max(hss_pool_workers(pipeline->pool), 1)),
        pipeline->solver ? 0 : hss_recon_memory(coils, rows, columns, &pipeline->options->recon),
        hss_combine_memory(&axes),
    };
    size_t most = 0;
    for (size_t i = 0; i < HSS_COUNT(stages); i++)
        most = hss_size_max(most, stages[i]);
    return hss_size_add(plane + reference + piece, most);
}

size_t hss_plane_memory(const struct hss_pipeline *pipeline, const struct hss_frame *frame)
{
    const struct hss_layout *layout = &frame->layout;
    return hss_size_max(memory_of(pipeline, frame, 0),
                        layout->echo_planes > 0 ? memory_of(pipeline, frame, layout->planes) : 0);
}
