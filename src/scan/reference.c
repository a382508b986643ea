#include "scan/reference.h"

#include <math.h>
#include <stdlib.h>

/* Enough for the operator, and a volume pays for their square. */
#define REACH 24
/* Pooled frames differ, and fewer lines blur that away. */
#define POOLED_REACH 8

static size_t donor_count(const struct hss_frame *frame)
{
    return frame->donors ? frame->donor_count : 1;
}

static const struct hss_frame *donor_of(const struct hss_frame *frame, size_t index)
{
    return frame->donors ? frame->donors[index] : frame;
}

static bool teaches(const struct hss_frame *frame, const struct hss_line *line)
{
    if (line->role == HSS_ROLE_UNUSED || line->energy == 0)
        return false;
    /* Cropping would smear a gap in the readout over the whole line. */
    if (line->holes > (line->end - line->first) / 16 &&
        frame->layout.readout.width != frame->layout.readout.grid)
        return false;
    return frame->reference != HSS_REFERENCE_SEPARATE || line->is_reference;
}

/* Separate reference lines may be numbered from their own first one, so the signal marks their
 * centre. The operator does not need it exactly. */
static const struct hss_line *strongest_line(const struct hss_frame *frame)
{
    const struct hss_line *strongest = NULL;
    for (size_t d = 0; d < donor_count(frame); d++) {
        const struct hss_frame *donor = donor_of(frame, d);
        for (const struct hss_line *line = donor->lines; line < donor->lines + donor->line_count;
             line++)
            if (teaches(frame, line) && (!strongest || line->energy > strongest->energy))
                strongest = line;
    }
    return strongest;
}

static int compare_positions(const void *first, const void *second)
{
    const struct hss_line *a = first, *b = second;
    for (size_t step = 2; step-- > 0;)
        if (a->step[step] != b->step[step])
            return HSS_ORDER(a->step[step], b->step[step]);
    return HSS_ORDER(a->energy, b->energy);
}

/* Tapers the ends of a pool so that every line's mean falls at the same time. A steady change, such
 * as the uptake of contrast, then leaves no ghost. The window is a box smoothed twice by a box of
 * one period, and needs two periods less one frame. */
static uint16_t weight_of(size_t index, size_t count, size_t period)
{
    if (period == 0 || count + 1 < 2 * period)
        return 1;
    uint16_t weight = 0;
    for (size_t i = 0; i < period; i++)
        for (size_t j = 0; j < period; j++)
            weight += index >= i + j && index - i - j < count + 2 - 2 * period;
    return weight;
}

/* Counts the lines near the centre, copies them if there is a place, and sizes their grid. */
static size_t collect(const struct hss_frame *frame, const struct hss_line *centre,
                      struct hss_line *lines, struct hss_readouts *readouts)
{
    int reach = frame->reference == HSS_REFERENCE_POOLED ? POOLED_REACH : REACH;
    size_t count = 0;
    for (size_t d = 0; d < donor_count(frame); d++) {
        const struct hss_frame *donor = donor_of(frame, d);
        uint16_t weight = weight_of(d, donor_count(frame), frame->period);
        for (size_t i = 0; i < donor->line_count; i++) {
            const struct hss_line *line = &donor->lines[i];
            int offset[2] = {line->step[0] - centre->step[0], line->step[1] - centre->step[1]};
            if (!teaches(frame, line) || abs(offset[0]) > reach ||
                abs(offset[1]) > (frame->layout.is_volume ? reach : 0))
                continue;
            for (size_t step = 0; step < 2; step++) {
                int size = offset[step] < 0 ? -2 * offset[step] : 2 * offset[step] + 1;
                readouts->size[step] = hss_size_max(readouts->size[step], (size_t)size);
            }
            if (lines) {
                lines[count] = *line;
                lines[count].weight = weight;
            }
            count++;
        }
    }
    return count;
}

/* The reference may have its own readout oversampling, and a shorter readout. */
static struct hss_readout readout_for(const struct hss_frame *frame, const struct hss_line *centre)
{
    struct hss_readout readout = frame->layout.readout;
    double theirs = donor_of(frame, 0)->encoding->encoded.field_of_view[0];
    double ours = frame->encoding->encoded.field_of_view[0];
    double ratio = theirs > 0 && ours > 0 ? theirs / ours : 1;
    if (frame->layout.is_volume) {
        readout.grid = hss_size_max((size_t)lround((double)readout.grid * ratio), 1);
        return readout;
    }
    /* A stretch that is acquired on both sides, and crops to a whole number of samples. */
    double kept = (double)readout.width / (double)readout.grid / ratio, least = INFINITY;
    double half = fmin(centre->centre - centre->first, centre->end - centre->centre);
    size_t longest = (size_t)fmax(fmin(2 * half, HSS_REFERENCE_SIDE / kept), 1);
    for (size_t grid = longest; grid > longest / 2; grid--) {
        double width = fmax(round((double)grid * kept), 1);
        double mismatch = fabs(width - (double)grid * kept);
        if (mismatch < least - 1e-6) {
            least = mismatch;
            readout.grid = grid;
            readout.width = (size_t)width;
        }
    }
    return readout;
}

struct hss_line *hss_reference_gather(const struct hss_frame *frame, struct hss_readouts *readouts,
                                      struct hss_error *error)
{
    const struct hss_line *centre = strongest_line(frame);
    readouts->line_count = centre ? collect(frame, centre, NULL, readouts) : 0;
    struct hss_line *lines = hss_alloc(readouts->line_count, sizeof *lines, error);
    if (!lines || !centre)
        return lines;
    collect(frame, centre, lines, readouts);
    qsort(lines, readouts->line_count, sizeof *lines, compare_positions);
    readouts->lines = lines;
    readouts->readout = readout_for(frame, centre);
    for (size_t step = 0; step < 2; step++)
        readouts->shift[step] = (ptrdiff_t)readouts->size[step] / 2 - centre->step[step];
    return lines;
}
