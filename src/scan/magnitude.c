/* The root sum of squares. Every plane pays for this twice, so it leaves out what magnitudes do not
 * need: the shifts before each transform, and the conjugates that make a forward transform an
 * inverse one. The sum is then mirrored, shifted and transposed, which is undone once at the end.
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "hssrecon/fft.h"
#include "scan/arrays.h"
#include "scan/combine.h"
#include "scan/parallel.h"

/* Coils are summed in so many fixed groups, so that the sum does not depend on the threads. */
#define GROUPS ((size_t)4)
#define TILE ((size_t)8)
#define PLAN_ALIGNMENT 32

struct summing {
    const struct hss_kspace *kspace;
    const struct hss_axis *rows, *columns;
    const struct hss_fft_plan *down, *across;
    size_t *used, used_count; /* the rows that hold samples, from first_row */
    size_t first_row, groups;
    size_t row_pitch, column_pitch;
    float complex **scratch; /* of each lane */
    float *powers;           /* [group][image column][column_pitch] */
    float gain, *image;
};

/* Whole tiles, and not a power of two apart, which would crowd a few cache sets. */
static size_t pitch_of(const struct hss_axis *axis)
{
    return hss_size_round_up(axis->padded, 2 * TILE) + TILE;
}

/* For the transposed coil and one more column, and a tile of rows and one more. */
static size_t scratch_size(const struct hss_axis *rows, const struct hss_axis *columns)
{
    return (columns->image + 1) * pitch_of(rows) + (TILE + 1) * pitch_of(columns);
}

size_t hss_magnitude_memory(const struct hss_plane_axes *axes, size_t threads)
{
    return hss_size_min(threads, GROUPS) * scratch_size(&axes->rows, &axes->columns) *
               sizeof(float complex) +
           GROUPS * axes->columns.image * pitch_of(&axes->rows) * sizeof(float);
}

/* Where a forward transform leaves a pixel; SIZE_MAX beyond the encoded field of view. */
static size_t place_of(const struct hss_axis *axis, size_t pixel)
{
    size_t centre = axis->padded / 2, padded = pixel + centre - axis->image / 2;
    if (padded >= axis->padded)
        return SIZE_MAX;
    return padded > centre ? axis->padded + centre - padded : centre - padded;
}

/* Transforms up to a tile of rows, and stores the image's columns of them as rows. */
static void transform_rows(const struct summing *job, const float complex *values, size_t first,
                           float complex *transposed, float complex *tile)
{
    size_t count = hss_size_min(TILE, job->used_count - first), columns = job->kspace->columns;
    const size_t *used = job->used + first;
    float complex *copy = tile + TILE * job->row_pitch;
    for (size_t i = 0; i < count; i++) {
        const float complex *row = values + (job->first_row + used[i]) * columns;
        if (columns != job->columns->padded || (uintptr_t)row % PLAN_ALIGNMENT != 0) {
            hss_resize(row, 1, columns, copy, 1, job->columns->padded);
            row = copy;
        }
        hss_fft_run(job->across, row, tile + i * job->row_pitch);
    }
    for (size_t column = 0; column < job->columns->image; column++) {
        size_t place = place_of(job->columns, column);
        float complex *to = transposed + column * job->column_pitch;
        for (size_t i = 0; place != SIZE_MAX && i < count; i++)
            memcpy(&to[used[i]], &tile[i * job->row_pitch + place], sizeof *to);
    }
}

static void add_power(const float *restrict parts, float *restrict power, size_t length)
{
    for (size_t i = 0; i < length; i += TILE)
        for (size_t j = i; j < i + TILE; j++)
            power[j] += parts[2 * j] * parts[2 * j] + parts[2 * j + 1] * parts[2 * j + 1];
}

static bool sum_group(void *context, size_t group, size_t lane, struct hss_error *error)
{
    const struct summing *job = context;
    const struct hss_kspace *kspace = job->kspace;
    size_t pitch = job->column_pitch, width = job->columns->image;
    /* Zeroed once: every coil writes to the same places. */
    if (!job->scratch[lane] &&
        !(job->scratch[lane] =
              hss_alloc(scratch_size(job->rows, job->columns), sizeof(float complex), error)))
        return false;
    float complex *transposed = job->scratch[lane], *line = transposed + width * pitch;
    float *power = memset(job->powers + group * width * pitch, 0, width * pitch * sizeof *power);
    for (size_t coil = group; coil < kspace->coils; coil += job->groups) {
        const float complex *values = kspace->values + coil * kspace->rows * kspace->columns;
        for (size_t first = 0; first < job->used_count; first += TILE)
            transform_rows(job, values, first, transposed, line + pitch);
        for (size_t column = 0; column < width; column++) {
            hss_fft_run(job->down, transposed + column * pitch, line);
            add_power((const float *)line, power + column * pitch, job->rows->padded);
        }
    }
    return true;
}

static void take_roots(void *context, size_t tile, size_t lane)
{
    (void)lane;
    const struct summing *job = context;
    size_t width = job->columns->image, end = hss_size_min((tile + 1) * 2 * TILE, width);
    for (size_t row = 0; row < job->rows->image; row++) {
        size_t place = place_of(job->rows, row);
        for (size_t column = tile * 2 * TILE; column < end; column++) {
            float power = 0;
            for (size_t group = 0; place != SIZE_MAX && group < job->groups; group++)
                power += job->powers[(group * width + column) * job->column_pitch + place];
            job->image[row * width + column] = job->gain * sqrtf(power);
        }
    }
}

static void find_rows(struct summing *job, bool is_completed)
{
    const struct hss_kspace *kspace = job->kspace;
    size_t kept = hss_size_min(kspace->rows, job->rows->padded);
    job->first_row = kspace->rows / 2 - kept / 2;
    for (size_t row = 0; row < kept; row++) {
        const uint8_t *mask = kspace->mask + (job->first_row + row) * kspace->columns;
        if (memchr(mask, HSS_SAMPLE_ACQUIRED, kspace->columns) ||
            (is_completed && memchr(mask, HSS_SAMPLE_MISSING, kspace->columns)))
            job->used[job->used_count++] = row;
    }
}

bool hss_combine_magnitude(const struct hss_kspace *kspace, const struct hss_plane_axes *axes,
                           bool is_completed, double scale, float *image, struct hss_error *error)
{
    size_t lanes = hss_parallel_lanes(), width = axes->columns.image;
    struct summing job = {
        .kspace = kspace,
        .rows = &axes->rows,
        .columns = &axes->columns,
        .down = hss_fft_plan(axes->rows.padded, error),
        .across = hss_fft_plan(axes->columns.padded, error),
        .used = hss_alloc(kspace->rows, sizeof *job.used, error),
        .groups = hss_size_min(GROUPS, kspace->coils),
        .row_pitch = pitch_of(&axes->columns),
        .column_pitch = pitch_of(&axes->rows),
        .scratch = hss_alloc(lanes, sizeof *job.scratch, error),
        .gain = (float)(scale / sqrt((double)(kspace->rows * kspace->columns))),
        .image = image,
    };
    job.powers = hss_alloc_uncleared(job.groups * width * job.column_pitch, sizeof(float), error);
    bool ok = job.down && job.across && job.used && job.scratch && job.powers;
    if (ok)
        find_rows(&job, is_completed);
    ok = ok && hss_parallel_try(job.groups, sum_group, &job, NULL, error);
    if (ok)
        hss_parallel((width - 1) / (2 * TILE) + 1, take_roots, &job);
    for (size_t lane = 0; job.scratch && lane < lanes; lane++)
        free(job.scratch[lane]);
    free(job.powers);
    free(job.scratch);
    free(job.used);
    return ok;
}
