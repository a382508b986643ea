/* The first look at a frame's samples, and the choice of the lines that make its image. */
#include <math.h>
#include <stdlib.h>

#include "scan/line_reader.h"
#include "scan/parallel.h"
#include "scan/plan.h"

#define CHUNK_BYTES ((size_t)512 << 10)
#define MOST_BODY_COIL_CHANNELS 2
/* Of the strongest channel's energy. A channel this weak adds nothing that could be seen. */
#define DEAD_SHARE 1e-7
/* An image of such samples would not fit in single precision. */
#define MOST_ENERGY 1e64

/* Sets aside the lines of the body coil, which scanners mix in for intensity correction. */
static bool choose_channels(struct hss_frame *frame, struct hss_error *error)
{
    size_t of_image = 0, of_any = 0;
    for (size_t i = 0; i < frame->line_count; i++) {
        const struct hss_line *line = &frame->lines[i];
        of_any = hss_size_max(of_any, line->channels);
        if (!line->is_reference_only && !line->is_coil_correction)
            of_image = hss_size_max(of_image, line->channels);
    }
    frame->channels = of_image ? of_image : of_any;
    for (size_t i = 0; i < frame->line_count; i++) {
        struct hss_line *line = &frame->lines[i];
        line->role = HSS_ROLE_IMAGE;
        if (line->channels == frame->channels)
            continue;
        if (!line->is_coil_correction && !line->is_reference_only &&
            line->channels > MOST_BODY_COIL_CHANNELS)
            return hss_fail(error, HSS_MALFORMED, "line %u has %u channels, but others have %zu",
                            line->step[0], line->channels, frame->channels);
        line->role = HSS_ROLE_UNUSED;
        frame->has_body_coil_lines = true;
    }
    return true;
}

struct reading {
    struct hss_frame *frame;
    int fd;
    size_t lines_per_chunk;
    double *strongest; /* [lane][channel]: the greatest energy in any one line */
};

static void find_zeros(struct hss_line *line, const float complex *values)
{
    while (!hss_sample_is_acquired(line, values, line->first))
        line->first++;
    while (!hss_sample_is_acquired(line, values, line->end - 1u))
        line->end--;
    line->holes = 0;
    for (size_t sample = line->first; sample < line->end; sample++)
        line->holes += !hss_sample_is_acquired(line, values, sample);
}

static bool measure_line(struct hss_line *line, const float complex *values, double *strongest,
                         struct hss_error *error)
{
    double total = 0;
    for (size_t channel = 0; channel < line->channels; channel++) {
        double energy =
            hss_energy(values + channel * line->samples + line->first, line->end - line->first);
        if (energy > strongest[channel])
            strongest[channel] = energy;
        total += energy;
    }
    if (!(total < MOST_ENERGY))
        return hss_fail(error, HSS_MALFORMED, "the line at step 1 = %u, step 2 = %u holds %s",
                        line->step[0], line->step[1],
                        isfinite(total) ? "samples too large to transform"
                                        : "NaN or infinite samples");
    line->energy = total;
    if (total > 0)
        find_zeros(line, values);
    return true;
}

static bool read_chunk(void *context, size_t chunk, size_t lane, struct hss_error *error)
{
    const struct reading *reading = context;
    struct hss_frame *frame = reading->frame;
    size_t first = chunk * reading->lines_per_chunk;
    struct hss_line *end =
        frame->lines + hss_size_min(first + reading->lines_per_chunk, frame->line_count);
    struct hss_line_reader reader = {.fd = reading->fd};
    bool ok = true;
    for (struct hss_line *line = frame->lines + first; ok && line < end; line++) {
        if (line->role == HSS_ROLE_UNUSED)
            continue;
        const float complex *values = hss_line_reader_get(&reader, line, end, error);
        ok = values &&
             measure_line(line, values, reading->strongest + lane * frame->channels, error);
    }
    hss_line_reader_free(&reader);
    return ok;
}

static void find_live_channels(struct hss_frame *frame, double *strongest, size_t lanes)
{
    double peak = 0;
    for (size_t i = 0; i < lanes * frame->channels; i++) {
        strongest[i % frame->channels] = fmax(strongest[i % frame->channels], strongest[i]);
        peak = fmax(peak, strongest[i]);
    }
    for (size_t channel = 0; channel < frame->channels; channel++)
        frame->is_live[channel] = strongest[channel] >= DEAD_SHARE * peak;
}

static bool read_samples(const struct hss_scan *scan, struct hss_frame *frame,
                         const struct hss_monitor *monitor, struct hss_error *error)
{
    size_t lanes = hss_parallel_lanes();
    size_t line_bytes =
        HSS_MRD_LONGEST_HEAD + frame->channels * frame->lines->samples * sizeof(float complex);
    struct reading reading = {
        .frame = frame,
        .fd = scan->fd,
        .lines_per_chunk = CHUNK_BYTES / line_bytes + 1,
        .strongest = hss_alloc(lanes * frame->channels, sizeof *reading.strongest, error),
    };
    free(frame->is_live);
    frame->is_live = hss_alloc(frame->channels, sizeof *frame->is_live, error);
    size_t chunks = (frame->line_count - 1) / reading.lines_per_chunk + 1;
    bool ok = reading.strongest && frame->is_live &&
              hss_parallel_try(chunks, read_chunk, &reading, monitor, error);
    if (ok)
        find_live_channels(frame, reading.strongest, lanes);
    free(reading.strongest);
    return ok;
}

/* Lines of zeros were not acquired. A frame of nothing else keeps them, and gives a black image. */
static void drop_blank_lines(struct hss_frame *frame)
{
    bool has_signal = false;
    for (size_t i = 0; i < frame->line_count; i++)
        has_signal |= frame->lines[i].role == HSS_ROLE_IMAGE && frame->lines[i].energy > 0;
    for (size_t i = 0; has_signal && i < frame->line_count; i++) {
        struct hss_line *line = &frame->lines[i];
        if (line->role == HSS_ROLE_IMAGE && line->energy == 0) {
            line->role = HSS_ROLE_UNUSED;
            frame->has_blank_lines = true;
        }
    }
}

static uint64_t sort_key(const struct hss_line *line)
{
    return (uint64_t)line->step[1] << 48 | (uint64_t)line->step[0] << 32 |
           (uint64_t)line->average << 16 | line->segment;
}

static int compare_lines(const void *first, const void *second)
{
    const struct hss_line *a = first, *b = second;
    if (a->role != b->role)
        return HSS_ORDER(a->role, b->role);
    if (sort_key(a) != sort_key(b))
        return HSS_ORDER(sort_key(a), sort_key(b));
    if (a->scan_counter != b->scan_counter)
        return HSS_ORDER(a->scan_counter, b->scan_counter);
    return HSS_ORDER(a->offset, b->offset);
}

static void sort_lines(struct hss_frame *frame)
{
    struct hss_line *lines = frame->lines;
    size_t sorted = 1;
    while (sorted < frame->line_count && compare_lines(&lines[sorted - 1], &lines[sorted]) < 0)
        sorted++;
    if (sorted < frame->line_count)
        qsort(lines, frame->line_count, sizeof *lines, compare_lines);
    frame->image_lines = frame->reference_lines = 0;
    for (size_t i = 0; i < frame->line_count; i++) {
        frame->image_lines += lines[i].role == HSS_ROLE_IMAGE;
        frame->reference_lines += lines[i].role == HSS_ROLE_REFERENCE;
    }
}

/* Embedded reference lines fill gaps between image lines. Those that repeat an image line, or that
 * stand alone, were acquired separately whatever the header says. */
static bool has_separate_reference(const struct hss_frame *frame)
{
    enum hss_calibration mode = frame->encoding->calibration;
    if (mode == HSS_CALIBRATION_SEPARATE || mode == HSS_CALIBRATION_EXTERNAL)
        return true;
    const struct hss_line *lines = frame->lines;
    bool has_image_line = !lines->is_reference_only;
    for (size_t i = 1; i < frame->image_lines; i++) {
        if (lines[i].is_reference_only != lines[i - 1].is_reference_only &&
            hss_same_position(&lines[i], &lines[i - 1]))
            return true;
        has_image_line |= !lines[i].is_reference_only;
    }
    return !has_image_line;
}

static void set_reference_apart(struct hss_frame *frame)
{
    for (size_t i = 0; i < frame->image_lines; i++)
        if (frame->lines[i].is_reference_only)
            frame->lines[i].role = HSS_ROLE_REFERENCE;
    sort_lines(frame);
}

static bool settle_duplicates(struct hss_frame *frame, enum hss_duplicates choice,
                              struct hss_error *error)
{
    struct hss_line *lines = frame->lines;
    for (size_t i = 1; choice != HSS_DUPLICATES_AVERAGE && i < frame->image_lines; i++) {
        if (sort_key(&lines[i]) != sort_key(&lines[i - 1]))
            continue;
        if (choice == HSS_DUPLICATES_REFUSE)
            return hss_fail(error, HSS_AMBIGUOUS,
                            "the line at step 1 = %u, step 2 = %u comes twice with every counter "
                            "equal, as unflagged stabilisation readouts do; choose with "
                            "duplicates=first, duplicates=last or duplicates=average",
                            lines[i].step[0], lines[i].step[1]);
        lines[choice == HSS_DUPLICATES_FIRST ? i : i - 1].role = HSS_ROLE_UNUSED;
    }
    sort_lines(frame);
    return true;
}

bool hss_survey(const struct hss_scan *scan, struct hss_frame *frame,
                const struct hss_monitor *monitor, struct hss_error *error)
{
    if (frame->surveyed_lines == frame->line_count)
        return true;
    if (!choose_channels(frame, error) || !read_samples(scan, frame, monitor, error))
        return false;
    drop_blank_lines(frame);
    sort_lines(frame);
    if (has_separate_reference(frame))
        set_reference_apart(frame);
    if (!settle_duplicates(frame, scan->options->duplicates, error))
        return false;
    frame->peak_energy = 0;
    for (size_t i = 0; i < frame->image_lines; i++)
        if (frame->lines[i].energy > frame->peak_energy)
            frame->peak_energy = frame->lines[i].energy;
    frame->surveyed_lines = frame->line_count;
    return true;
}
