/* Places a frame's lines on the encoded matrix, and maps that matrix to the recon space. */
#include <math.h>
#include <string.h>

#include "hssrecon/file.h"
#include "scan/plan.h"

#define LONGEST_AXIS ((size_t)16384)
#define MOST_VOXELS ((size_t)1 << 30)
/* Keeps a small file from asking for a vast image. */
#define MOST_VOXELS_PER_SAMPLE 1024
/* Headers round their fields of view, so voxel sizes this close are the same. */
#define VOXEL_TOLERANCE 0.005

struct range {
    ptrdiff_t first, last;
};

#define EMPTY_RANGE ((struct range){PTRDIFF_MAX, PTRDIFF_MIN})

static void widen(struct range *range, ptrdiff_t first, ptrdiff_t last)
{
    range->first = first < range->first ? first : range->first;
    range->last = last > range->last ? last : range->last;
}

static size_t span(struct range range)
{
    return (size_t)(range.last - range.first + 1);
}

/* These take ranges that count from the centre of k-space. */

static bool fits(struct range range, size_t size, ptrdiff_t slack)
{
    ptrdiff_t centre = (ptrdiff_t)size / 2;
    return centre + range.first >= -slack && centre + range.last < (ptrdiff_t)size + slack;
}

static void grow_to_hold(struct hss_axis *axis, struct range range)
{
    widen(&range, -range.last - 1, -range.first - 1);
    axis->encoded = hss_size_max(axis->encoded, span(range));
}

static void set_extent(struct hss_axis *axis, struct range range)
{
    ptrdiff_t centre = (ptrdiff_t)axis->encoded / 2;
    axis->first = centre + range.first < 0 ? 0 : (size_t)(centre + range.first);
    axis->last = centre + range.last < 0 ? 0 : (size_t)(centre + range.last);
    axis->first = hss_size_min(axis->first, axis->encoded - 1);
    axis->last = hss_size_min(axis->last, axis->encoded - 1);
}

static struct range step_range(const struct hss_frame *frame, size_t step, size_t centre)
{
    struct range range = EMPTY_RANGE;
    for (size_t i = 0; i < frame->image_lines; i++) {
        ptrdiff_t offset = frame->lines[i].step[step] - (ptrdiff_t)centre;
        widen(&range, offset, offset);
    }
    return range;
}

static bool check_reach(struct hss_scan *scan, const struct hss_frame *frame, size_t step,
                        struct range lines, struct range limits, struct hss_error *error)
{
    if (lines.first > 0 || lines.last < 0)
        return hss_fail(error, HSS_UNRECOVERABLE,
                        "the lines stop short of the centre of k-space along step %zu: the scan is "
                        "incomplete (trust=data leaves such images out), or its centre is wrong "
                        "(centre=peak)",
                        step + 1);
    if (frame->has_blank_lines || span(limits) < 16)
        return true;
    if (4 * span(lines) < span(limits) && scan->options->trust != HSS_TRUST_DATA)
        return hss_fail(error, HSS_AMBIGUOUS,
                        "the lines span %zu of the %zu positions that the header's limits give for "
                        "step %zu; trust=data reconstructs them as they are",
                        span(lines), span(limits), step + 1);
    if (8 * span(lines) < 6 * span(limits))
        hss_scan_warn(scan, "The lines cover only part of the header's limits for step %zu.",
                      step + 1);
    return true;
}

static bool place_step(struct hss_scan *scan, struct hss_frame *frame, size_t step, size_t centre,
                       struct hss_error *error)
{
    struct hss_axis *axis = &frame->layout.axes[1 + step];
    struct range lines = step_range(frame, step, centre), limits = lines;
    if (!fits(lines, axis->encoded, 0)) {
        ptrdiff_t stray =
            fits((struct range){lines.first, 0}, axis->encoded, 0) ? lines.last : lines.first;
        if (scan->options->trust != HSS_TRUST_DATA)
            return hss_fail(error, HSS_MALFORMED,
                            "the line at step %zu = %td lies outside the encoded matrix of %zu "
                            "around the centre %zu; if the header is at fault, trust=data enlarges "
                            "the matrix and centre=peak moves the centre",
                            step + 1, stray + (ptrdiff_t)centre, axis->encoded, centre);
        grow_to_hold(axis, lines);
    }
    const struct hss_limit *limit = hss_step_limit(frame->encoding, step);
    if (limit)
        widen(&limits, (ptrdiff_t)(limit->minimum - centre), (ptrdiff_t)(limit->maximum - centre));
    axis->shift = (ptrdiff_t)(axis->encoded / 2 - centre);
    set_extent(axis, limits);
    return check_reach(scan, frame, step, lines, (struct range){axis->first, axis->last}, error);
}

static bool place_partitions(struct hss_scan *scan, struct hss_frame *frame, size_t centre,
                             struct hss_error *error)
{
    struct hss_layout *layout = &frame->layout;
    struct range partitions = step_range(frame, 1, 0);
    layout->is_volume = span(partitions) > 1;
    if (layout->is_volume)
        return place_step(scan, frame, 1, centre, error);
    /* Some 2D scans declare two partitions. */
    if (layout->axes[2].encoded > 2 && hss_step_limit(frame->encoding, 1) &&
        scan->options->trust != HSS_TRUST_DATA)
        return hss_fail(error, HSS_AMBIGUOUS,
                        "the header declares %zu partitions, but the lines all lie in one; "
                        "trust=data reconstructs them as a 2D scan",
                        layout->axes[2].encoded);
    layout->axes[2] = (struct hss_axis){.encoded = 1, .shift = -partitions.first};
    return true;
}

/* What the image lines hold along the readout. */
struct readouts {
    struct range acquired, stored;
    size_t samples, holes, shortest;
    bool has_discards;
};

static struct readouts describe_readouts(const struct hss_frame *frame)
{
    struct readouts all = {EMPTY_RANGE, EMPTY_RANGE, .shortest = SIZE_MAX};
    for (size_t i = 0; i < frame->image_lines; i++) {
        const struct hss_line *line = &frame->lines[i];
        size_t samples = line->end - line->first - line->holes;
        widen(&all.acquired, line->first - line->centre, line->end - 1 - line->centre);
        widen(&all.stored, -line->centre, line->samples - 1 - line->centre);
        all.samples += samples;
        all.holes += line->holes;
        all.shortest = hss_size_min(all.shortest, samples);
        all.has_discards |= line->has_discards;
    }
    return all;
}

static bool place_readouts(struct hss_scan *scan, struct hss_frame *frame,
                           const struct readouts *all, struct hss_error *error)
{
    struct hss_axis *axis = &frame->layout.axes[0];
    /* Writers round the centre either way, and flipping a line moves it by one. */
    if (!fits(all->acquired, axis->encoded, 1)) {
        if (scan->options->trust != HSS_TRUST_DATA)
            return hss_fail(error, HSS_MALFORMED,
                            "the readouts run from %td to %td samples around center_sample, "
                            "outside the encoded matrix of %zu; if the header is at fault, "
                            "trust=data enlarges the matrix",
                            all->acquired.first, all->acquired.last, axis->encoded);
        grow_to_hold(axis, all->acquired);
    }
    if (frame->layout.is_volume && 4 * all->holes > all->samples)
        return hss_fail(error, HSS_UNSUPPORTED,
                        "the 3D scan is undersampled along its readout, where only the two phase "
                        "encodings may be");
    axis->firm = all->has_discards;
    if (frame->layout.is_volume)
        set_extent(axis, all->acquired);
    else if (axis->firm && all->shortest < axis->encoded)
        set_extent(axis, all->stored);
    else
        axis->last = axis->encoded - 1;
    return true;
}

static void map_to_recon_space(struct hss_frame *frame, size_t dimension)
{
    struct hss_axis *axis = &frame->layout.axes[dimension];
    const struct hss_space *encoded = &frame->encoding->encoded, *recon = &frame->encoding->recon;
    double whole = encoded->field_of_view[dimension], kept = recon->field_of_view[dimension];
    axis->field_of_view = kept > 0 ? kept : whole;
    if (dimension == 2 && !frame->layout.is_volume) {
        axis->padded = axis->image = 1;
        return;
    }
    size_t size = axis->encoded;
    /* In proportion, where trust=data has enlarged the matrix. */
    axis->image = recon->matrix[dimension] * size / encoded->matrix[dimension];
    /* A volume under a recon space of one partition is a header written for 2D. */
    if (dimension == 2 && axis->image == 1) {
        axis->image = size;
        axis->field_of_view = kept = whole;
    }
    double padded = whole > 0 && kept > 0 ? (double)axis->image * whole / kept
                                          : (double)hss_size_max(size, axis->image);
    bool same_voxels = fabs(padded - (double)size) <= VOXEL_TOLERANCE * padded &&
                       (axis->image <= size || whole < kept);
    axis->padded = same_voxels ? size : (size_t)fmin(fmax(round(padded), 1), 2.0 * LONGEST_AXIS);
    if (kept == 0)
        axis->field_of_view = whole * (double)axis->image / (double)axis->padded;
}

static bool check_size(const struct hss_frame *frame, struct hss_error *error)
{
    size_t voxels = 1, samples = 0;
    for (size_t i = 0; i < frame->line_count; i++)
        samples += frame->lines[i].samples;
    for (size_t dimension = 0; dimension < 3; dimension++) {
        const struct hss_axis *axis = &frame->layout.axes[dimension];
        size_t length = hss_size_max(hss_size_max(axis->encoded, axis->padded), axis->image);
        if (length > LONGEST_AXIS)
            return hss_fail(error, HSS_TOO_LARGE,
                            "the matrix and fields of view ask for more than the limit of %zu "
                            "samples along %c",
                            LONGEST_AXIS, "xyz"[dimension]);
        voxels *= length;
    }
    if (voxels > MOST_VOXELS || voxels > MOST_VOXELS_PER_SAMPLE * samples)
        return hss_fail(error, HSS_TOO_LARGE,
                        "the matrix has %zu voxels for %zu samples; the limits are %zu "
                        "voxels, and %d for each sample",
                        voxels, samples, MOST_VOXELS, MOST_VOXELS_PER_SAMPLE);
    return true;
}

static bool has_asymmetric_echo(const struct hss_axis *axis)
{
    size_t before = axis->encoded / 2 - axis->first, after = axis->last + 1 - axis->encoded / 2;
    size_t missing = before < after ? after - before : before - after;
    return axis->first <= axis->encoded / 2 && axis->last >= axis->encoded / 2 && missing >= 4 &&
           missing >= axis->encoded / 32;
}

static void plan_planes(struct hss_layout *layout, const struct readouts *all,
                        const struct hss_options *options)
{
    const struct hss_axis *x = &layout->axes[0];
    if (layout->is_volume) {
        float gain = (float)sqrt((double)x->padded / (double)x->encoded);
        layout->readout = (struct hss_readout){x->padded, x->image, true, gain};
        layout->planes = x->image;
        if (has_asymmetric_echo(x) && options->recon.method != HSS_METHOD_ZERO_FILLED &&
            options->undersample.acceleration == 0)
            layout->echo_planes = layout->axes[2].image;
        return;
    }
    /* Cropping first saves work, but it mixes a line's samples: so all must be there. */
    size_t kept = x->image * x->encoded;
    bool crop = all->shortest >= x->encoded && x->image < x->padded && kept % x->padded == 0;
    layout->readout =
        (struct hss_readout){x->encoded, crop ? kept / x->padded : x->encoded, false, 1};
    layout->planes = 1;
}

static bool read_centre_head(int fd, struct hss_frame *frame, struct hss_error *error)
{
    const struct hss_line *nearest = frame->lines;
    ptrdiff_t least = PTRDIFF_MAX;
    for (size_t i = 0; i < frame->image_lines; i++) {
        ptrdiff_t distance = 0;
        for (size_t step = 0; step < 2; step++) {
            const struct hss_axis *axis = &frame->layout.axes[1 + step];
            ptrdiff_t offset = frame->lines[i].step[step] + axis->shift - axis->encoded / 2;
            distance += offset * offset;
        }
        if (distance < least) {
            least = distance;
            nearest = &frame->lines[i];
        }
    }
    uint64_t offset = nearest->offset - nearest->trajectory_size - sizeof frame->centre_head;
    return hss_read_at(fd, &frame->centre_head, sizeof frame->centre_head, offset, error);
}

bool hss_layout_frame(struct hss_scan *scan, struct hss_frame *frame, const size_t centre[2],
                      struct hss_error *error)
{
    struct hss_layout *layout = &frame->layout;
    *layout = (struct hss_layout){0};
    for (size_t dimension = 0; dimension < 3; dimension++)
        layout->axes[dimension].encoded = frame->encoding->encoded.matrix[dimension];
    struct readouts all = describe_readouts(frame);
    if (!place_step(scan, frame, 0, centre[0], error) ||
        !place_partitions(scan, frame, centre[1], error) ||
        !place_readouts(scan, frame, &all, error))
        return false;
    for (size_t dimension = 0; dimension < 3; dimension++)
        map_to_recon_space(frame, dimension);
    if (!check_size(frame, error))
        return false;
    plan_planes(layout, &all, scan->options);
    return read_centre_head(scan->fd, frame, error);
}
