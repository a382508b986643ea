#include "scan/plan.h"

#include <math.h>
#include <stdlib.h>

/* A sender that flags every line as the last must not cost a survey for each. */
#define MOST_EARLY_ATTEMPTS 4
#define MOST_STACKS 64
#define PARALLEL_COSINE 0.99

size_t hss_plan_promised_images(const struct hss_encoding *encoding)
{
    size_t count = 1;
    for (enum hss_key key = HSS_KEY_SET; key < HSS_KEY_COUNT; key++) {
        const struct hss_limit *limit = &encoding->limits[hss_key_counter(key)];
        if (limit->maximum > limit->minimum)
            count = hss_size_multiply(count, limit->maximum - limit->minimum + 1);
    }
    return count;
}

static bool is_all_coil_correction(const struct hss_frame *frame)
{
    for (size_t i = 0; i < frame->image_lines; i++)
        if (!frame->lines[i].is_coil_correction)
            return false;
    return true;
}

bool hss_plan_early(struct hss_scan *scan, struct hss_frame *frame,
                    const struct hss_monitor *monitor)
{
    struct hss_error ignored;
    size_t centre[2];
    if (scan->options->centre == HSS_CENTRE_PEAK || ++frame->early_attempts > MOST_EARLY_ATTEMPTS ||
        !hss_survey(scan, frame, monitor, &ignored) || frame->peak_energy == 0)
        return false;
    if (is_all_coil_correction(frame) && frame->channels != scan->header->system.channels)
        return false;
    /* What is amiss in part of a frame may not be in the whole. */
    json_t *warnings = json_copy(scan->warnings);
    bool ready = hss_centre_find(scan, &frame, 1, centre, &ignored) &&
                 hss_layout_frame(scan, frame, centre, &ignored) && hss_coverage_is_whole(frame) &&
                 hss_donors_own(frame);
    if (!ready) {
        json_array_clear(scan->warnings);
        json_array_extend(scan->warnings, warnings);
        frame->layout.planes = 0;
    }
    json_decref(warnings);
    return ready;
}

static int compare_counters(const void *a, const void *b)
{
    return hss_key_compare((*(struct hss_frame *const *)a)->key,
                           (*(struct hss_frame *const *)b)->key, HSS_KEY_COUNT);
}

/* Moves frames[index] to the end of those that are kept, which stay in order. */
static void keep(struct hss_frame **frames, size_t *kept, size_t index)
{
    struct hss_frame *frame = frames[index];
    frames[index] = frames[*kept];
    frames[(*kept)++] = frame;
}

static bool survey_frames(struct hss_scan *scan, const struct hss_monitor *monitor, size_t *count,
                          struct hss_error *error)
{
    size_t channels = 0;
    qsort(scan->frames, scan->frame_count, sizeof *scan->frames, compare_counters);
    for (size_t i = 0; i < scan->frame_count; i++) {
        if (!hss_survey(scan, scan->frames[i], monitor, error)) {
            hss_frame_blame(scan->frames[i], error);
            return false;
        }
        channels = hss_size_max(channels, scan->frames[i]->channels);
    }
    for (size_t i = 0; i < scan->frame_count; i++) {
        struct hss_frame *frame = scan->frames[i];
        bool is_body_coil =
            !frame->started && frame->channels < channels && is_all_coil_correction(frame);
        if (is_body_coil || frame->has_body_coil_lines)
            hss_scan_warn(scan, "Lines with another channel count, as from the body coil, were "
                                "left out.");
        if (frame->image_lines > 0 && !is_body_coil)
            keep(scan->frames, count, i);
    }
    return true;
}

/* For the frames from `first` to `end`, which share an encoding space. */
static bool lay_out(struct hss_scan *scan, size_t first, size_t end, size_t *kept,
                    struct hss_error *error)
{
    size_t centre[2];
    if (!hss_centre_find(scan, scan->frames + first, end - first, centre, error))
        return false;
    for (size_t i = first; i < end; i++) {
        struct hss_frame *frame = scan->frames[i];
        if (frame->started || hss_layout_frame(scan, frame, centre, error)) {
            keep(scan->frames, kept, i);
        } else if (error->code == HSS_UNRECOVERABLE && scan->options->trust == HSS_TRUST_DATA &&
                   (*kept > 0 || i + 1 < end)) {
            hss_scan_warn(scan, "Images whose lines stop short of the centre of k-space were left "
                                "out.");
        } else {
            hss_frame_blame(frame, error);
            return false;
        }
    }
    return true;
}

static bool lay_out_frames(struct hss_scan *scan, size_t *count, bool *has_all,
                           struct hss_error *error)
{
    struct hss_frame **frames = scan->frames;
    size_t kept = 0;
    *has_all = true;
    for (size_t first = 0, end = 0; first < *count; first = end) {
        const struct hss_encoding *encoding = frames[first]->encoding;
        while (end < *count && frames[end]->encoding == encoding)
            end++;
        *has_all &= end - first >= hss_plan_promised_images(encoding);
        if (!lay_out(scan, first, end, &kept, error))
            return false;
    }
    *count = kept;
    return true;
}

/* A scan that was cut between two messages looks just like an undersampled one. */
static bool check_finished(struct hss_scan *scan, size_t count, bool is_whole,
                           struct hss_error *error)
{
    if (scan->closed || scan->ends_measurement || scan->options->trust == HSS_TRUST_DATA)
        return true;
    for (size_t i = 0; is_whole && i < count; i++)
        is_whole = hss_coverage_is_whole(scan->frames[i]);
    return is_whole ||
           hss_fail(error, HSS_MALFORMED,
                    "the stream is truncated: it ends with no close message after %zu "
                    "acquisitions, short of the header's limits; trust=data takes it as it is",
                    scan->acquisitions);
}

static bool check_signal(struct hss_scan *scan, size_t count, struct hss_error *error)
{
    size_t blank = 0, stated = scan->header->system.channels;
    bool channels_match = stated == 0;
    for (size_t i = 0; i < count; i++) {
        blank += scan->frames[i]->peak_energy == 0;
        channels_match |= scan->frames[i]->channels == stated;
    }
    if (blank == count)
        return hss_fail(error, HSS_UNRECOVERABLE, "every sample of the scan is zero");
    if (blank > 0)
        hss_scan_warn(scan, "Some images are black, because all their samples are zero.");
    if (!channels_match)
        hss_scan_warn(scan, "The header gives %zu receiver channels, but the lines have %zu.",
                      stated, scan->frames[0]->channels);
    return true;
}

static bool explain_no_images(const struct hss_scan *scan, struct hss_error *error)
{
    if (scan->acquisitions == 0 && scan->holds_images)
        return hss_fail(error, HSS_UNSUPPORTED, "the stream holds images, not raw data");
    if (scan->acquisitions == 0)
        return hss_fail(error, HSS_MALFORMED, "the scan has no acquisitions");
    return hss_fail(error, HSS_UNSUPPORTED,
                    "the scan has no image lines: its %zu acquisitions are all reference, "
                    "navigator or other auxiliary readouts",
                    scan->acquisitions);
}

struct place {
    struct hss_frame *frame;
    size_t stack; /* of parallel slices */
    double height;
};

static int compare_places(const void *first, const void *second)
{
    const struct place *a = first, *b = second;
    int order = hss_key_compare(a->frame->key, b->frame->key, HSS_KEY_SLICE);
    order = order ? order : HSS_ORDER(a->stack, b->stack);
    order = order ? order : HSS_ORDER(a->height, b->height);
    return order ? order : compare_counters(&a->frame, &b->frame);
}

static double along_normal(const struct hss_frame *frame, const ISMRMRD_AcquisitionHeader *head,
                           bool of_position)
{
    double sum = 0;
    for (size_t i = 0; i < 3; i++)
        sum += (double)frame->centre_head.slice_dir[i] *
               (of_position ? head->position[i] : head->slice_dir[i]);
    return isfinite(sum) ? sum : 0;
}

/* Slices follow their normal, since their counters follow the order of excitation. */
static bool order_images(struct hss_frame **frames, size_t count, struct hss_error *error)
{
    struct place *places = hss_alloc(count, sizeof *places, error);
    if (!places)
        return false;
    const struct hss_frame *stacks[MOST_STACKS];
    size_t stack_count = 0;
    for (size_t i = 0; i < count; i++) {
        const ISMRMRD_AcquisitionHeader *head = &frames[i]->centre_head;
        size_t stack = 0;
        while (stack < stack_count && along_normal(stacks[stack], head, false) < PARALLEL_COSINE)
            stack++;
        if (stack == stack_count && stack_count < MOST_STACKS)
            stacks[stack_count++] = frames[i];
        double height = stack < stack_count ? along_normal(stacks[stack], head, true) : 0;
        places[i] = (struct place){frames[i], stack, height};
    }
    qsort(places, count, sizeof *places, compare_places);
    for (size_t i = 0; i < count; i++)
        frames[i] = places[i].frame;
    free(places);
    return true;
}

bool hss_plan_scan(struct hss_scan *scan, const struct hss_monitor *monitor, size_t *image_count,
                   struct hss_error *error)
{
    *image_count = 0;
    if (scan->frame_count > 0 && !survey_frames(scan, monitor, image_count, error))
        return false;
    if (*image_count == 0)
        return scan->noise.line_count > 0 ? check_finished(scan, 0, false, error)
                                          : explain_no_images(scan, error);
    bool has_all = false, laid_out = lay_out_frames(scan, image_count, &has_all, error);
    /* Truncation is the likely cause of whatever else is wrong, so it is reported first. */
    if (!check_finished(scan, *image_count, laid_out && has_all, error) || !laid_out)
        return false;
    if (!has_all)
        hss_scan_warn(scan, "The scan has fewer images than the header's limits promise.");
    return check_signal(scan, *image_count, error) &&
           hss_donors_find(scan, *image_count, monitor, error) &&
           order_images(scan->frames, *image_count, error);
}
