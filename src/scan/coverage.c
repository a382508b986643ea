/* How much of k-space a frame's lines cover. */
#include "scan/plan.h"

#define CENTRE_SIDE 8

static size_t place_of(const struct hss_frame *frame, const struct hss_line *line, size_t step)
{
    return (size_t)(line->step[step] + frame->layout.axes[1 + step].shift);
}

static uint64_t centre_bit(const struct hss_axis axes[3], size_t y, size_t z)
{
    /* A position before the block wraps around to a large number. */
    size_t column = y + CENTRE_SIDE / 2 - axes[1].encoded / 2;
    size_t row = z + CENTRE_SIDE / 2 - axes[2].encoded / 2;
    return column < CENTRE_SIDE && row < CENTRE_SIDE ? (uint64_t)1 << (row * CENTRE_SIDE + column)
                                                     : 0;
}

uint64_t hss_coverage_of_centre(const struct hss_frame *frame)
{
    uint64_t cover = 0;
    for (size_t i = 0; i < frame->image_lines; i++) {
        const struct hss_line *line = &frame->lines[i];
        cover |= centre_bit(frame->layout.axes, place_of(frame, line, 0), place_of(frame, line, 1));
    }
    return cover;
}

bool hss_coverage_is_dense(const struct hss_frame *frame, uint64_t cover)
{
    const struct hss_axis *axes = frame->layout.axes;
    for (size_t i = 0; i < (size_t)CENTRE_SIDE * CENTRE_SIDE; i++) {
        size_t y = axes[1].encoded / 2 + i % CENTRE_SIDE - CENTRE_SIDE / 2;
        size_t z = axes[2].encoded / 2 + i / CENTRE_SIDE - CENTRE_SIDE / 2;
        if (y >= axes[1].first && y <= axes[1].last && z >= axes[2].first && z <= axes[2].last &&
            !(cover >> i & 1))
            return false;
    }
    return true;
}

/* Between neighbouring lines of a slice. */
static size_t widest_gap(const struct hss_frame *frame)
{
    size_t gap = 1;
    for (size_t i = 1; i < frame->image_lines; i++)
        gap = hss_size_max(gap, frame->lines[i].step[0] - frame->lines[i - 1].step[0]);
    return gap;
}

/* Whether lines come within `spacing` of both limits of a step. Scales `needed` by their number. */
static bool reaches_limits(const struct hss_frame *frame, size_t step, size_t spacing,
                           size_t *needed)
{
    const struct hss_limit *limit = hss_step_limit(frame->encoding, step);
    if (!limit)
        return false;
    bool low = false, high = false;
    for (size_t i = 0; i < frame->image_lines; i++) {
        low |= frame->lines[i].step[step] < limit->minimum + spacing;
        high |= frame->lines[i].step[step] + spacing > limit->maximum;
    }
    *needed *= (limit->maximum - limit->minimum + 1) / spacing;
    return low && high;
}

static bool has_every_average(const struct hss_frame *frame, size_t needed)
{
    const struct hss_limit *limit = &frame->encoding->limits[HSS_AVERAGE];
    size_t averages = limit->maximum > limit->minimum ? limit->maximum - limit->minimum + 1 : 1;
    /* Lines are sorted by position and then by average. */
    size_t positions = 0, seen = 0;
    for (size_t i = 0; i < frame->image_lines; i++) {
        const struct hss_line *line = &frame->lines[i];
        if (i == 0 || !hss_same_position(line, line - 1))
            seen = 0;
        else if (line->average == line[-1].average)
            continue;
        positions += ++seen == averages;
    }
    return positions >= needed;
}

bool hss_coverage_is_whole(const struct hss_frame *frame)
{
    size_t spacing = frame->encoding->acceleration[0], needed = 1;
    if (frame->layout.is_volume) {
        if (!reaches_limits(frame, 1, frame->encoding->acceleration[1], &needed))
            return false;
    } else if (spacing == 1 && hss_coverage_is_dense(frame, hss_coverage_of_centre(frame))) {
        /* Gaps around a dense centre are an acceleration that the header does not declare. */
        spacing = widest_gap(frame);
    } else if (widest_gap(frame) > spacing) {
        return false;
    }
    return reaches_limits(frame, 0, spacing, &needed) && has_every_average(frame, needed);
}
