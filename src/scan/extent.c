#include "scan/extent.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Samples that reach no further, in units of the extent's half-widths, lie in an ellipse. An
 * undersampled rectangle has some near its corners, at 1.41. */
#define ELLIPSE_RADIUS 1.1
#define SMALLEST_ELLIPSE 8

struct span {
    size_t first, end;
};

static const struct span nothing = {SIZE_MAX, 0};

size_t hss_mask_count(const uint8_t *mask, size_t size, enum hss_sample kind)
{
    size_t count = 0;
    for (size_t i = 0; i < size; i++)
        count += mask[i] == kind;
    return count;
}

struct extent {
    struct span span;
    bool is_mirrored; /* partial Fourier */
};

static struct extent extent_along(const struct hss_axis *axis, const bool *occupied)
{
    struct span held = nothing;
    size_t gap = 1;
    for (size_t i = 0; i < axis->encoded; i++) {
        if (!occupied[i])
            continue;
        gap = held.end > 0 ? hss_size_max(gap, i + 1 - held.end) : 1;
        held = (struct span){hss_size_min(held.first, i), i + 1};
    }
    if (held.end == 0)
        return (struct extent){0};
    /* A margin that is much wider than the mask's gaps is not one of them. */
    struct span span = {hss_size_min(axis->first, held.first),
                        hss_size_max(axis->last + 1, held.end)};
    if (!axis->firm && held.first - span.first > 2 * gap)
        span.first = held.first;
    if (!axis->firm && span.end - held.end > 2 * gap)
        span.end = held.end;

    /* An even number of samples has one more on one side, which is no partial Fourier. */
    ptrdiff_t centre = (ptrdiff_t)axis->encoded / 2;
    ptrdiff_t before = centre - (ptrdiff_t)span.first, after = (ptrdiff_t)span.end - 1 - centre;
    if (before > after + 1)
        span.end = hss_size_min((size_t)(centre + before + 1), axis->encoded);
    if (after > before + 1)
        span.first = after < centre ? (size_t)(centre - after) : 0;
    return (struct extent){span, labs(before - after) > 1};
}

/* Of index `i` from the centre, in half-widths of the extent. */
static double offset_in(struct extent extent, size_t size, size_t i)
{
    size_t centre = size / 2;
    double half = fmax((double)centre - (double)extent.span.first,
                       (double)extent.span.end - 1 - (double)centre);
    return ((double)i - (double)centre) / (half + 0.5);
}

struct survey {
    struct span *held; /* from the first to the last acquired sample of each row */
    struct extent rows, columns;
    bool has_gaps;
};

static bool survey_mask(const uint8_t *mask, const struct hss_plane_axes *axes,
                        struct survey *survey, struct hss_error *error)
{
    size_t rows = axes->rows.encoded, columns = axes->columns.encoded;
    bool *occupied = hss_alloc(rows + columns, sizeof *occupied, error);
    if (!occupied)
        return false;
    size_t last_row = SIZE_MAX;
    for (size_t row = 0; row < rows; row++, mask += columns) {
        const uint8_t *first = memchr(mask, HSS_SAMPLE_ACQUIRED, columns);
        if (!first)
            continue;
        const uint8_t *last = memrchr(mask, HSS_SAMPLE_ACQUIRED, columns);
        survey->held[row] = (struct span){(size_t)(first - mask), (size_t)(last - mask) + 1};
        survey->has_gaps |= memchr(first, HSS_SAMPLE_MISSING, (size_t)(last - first)) != NULL ||
                            (last_row != SIZE_MAX && row > last_row + 1);
        last_row = row;
        occupied[row] = true;
        for (size_t column = 0; column < columns; column++)
            occupied[rows + column] |= mask[column] == HSS_SAMPLE_ACQUIRED;
    }
    survey->rows = extent_along(&axes->rows, occupied);
    survey->columns = extent_along(&axes->columns, occupied + rows);
    free(occupied);
    return true;
}

/* Infinite unless the samples lie in an ellipse. */
static double ellipse_radius(const struct survey *survey, size_t rows, size_t columns)
{
    if (survey->rows.span.end - survey->rows.span.first < SMALLEST_ELLIPSE ||
        survey->columns.span.end - survey->columns.span.first < SMALLEST_ELLIPSE)
        return INFINITY;
    double radius = 0;
    for (size_t row = 0; row < rows; row++) {
        struct span held = survey->held[row];
        if (held.end == 0)
            continue;
        double across = fmax(fabs(offset_in(survey->columns, columns, held.first)),
                             fabs(offset_in(survey->columns, columns, held.end - 1)));
        radius = fmax(radius, hypot(offset_in(survey->rows, rows, row), across));
    }
    return radius <= ELLIPSE_RADIUS ? radius : INFINITY;
}

/* The part of a row that lies within the scanned extent. */
static struct span span_of_row(const struct survey *survey, double radius, size_t row, size_t rows,
                               size_t columns)
{
    struct span span = survey->columns.span;
    if (row < survey->rows.span.first || row >= survey->rows.span.end)
        return (struct span){0};
    if (isinf(radius))
        return span;
    /* A full ellipse is its own outline, however its writer rounded it. */
    if (!survey->has_gaps && !survey->rows.is_mirrored && !survey->columns.is_mirrored)
        return survey->held[row];
    double down = offset_in(survey->rows, rows, row);
    while (span.first < span.end &&
           hypot(down, offset_in(survey->columns, columns, span.first)) > radius)
        span.first++;
    while (span.first < span.end &&
           hypot(down, offset_in(survey->columns, columns, span.end - 1)) > radius)
        span.end--;
    return span;
}

bool hss_extent_mark(uint8_t *mask, const struct hss_plane_axes *axes, struct hss_error *error)
{
    size_t rows = axes->rows.encoded, columns = axes->columns.encoded;
    struct survey survey = {.held = hss_alloc(rows, sizeof *survey.held, error)};
    bool ok = survey.held && survey_mask(mask, axes, &survey, error);
    double radius = ok ? ellipse_radius(&survey, rows, columns) : INFINITY;
    for (size_t row = 0; ok && row < rows; row++, mask += columns) {
        struct span span = span_of_row(&survey, radius, row, rows, columns);
        memset(mask, HSS_SAMPLE_OUTSIDE, span.first);
        memset(mask + span.end, HSS_SAMPLE_OUTSIDE, columns - span.end);
    }
    free(survey.held);
    return ok;
}
