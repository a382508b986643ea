/* Chooses the frames whose lines teach a frame's operator: its own, another of the same slice, or
 * its neighbours in an interleaved series. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "scan/plan.h"

/* Frames on either side that an interleaved scan pools. The more there are, the less any one
 * frame's motion shows. */
#define POOL_REACH 16
#define FIELD_OF_VIEW_TOLERANCE 0.02

bool hss_donors_own(struct hss_frame *frame)
{
    bool is_dense =
        frame->peak_energy > 0 && hss_coverage_is_dense(frame, hss_coverage_of_centre(frame));
    frame->reference = frame->reference_lines > 0 ? HSS_REFERENCE_SEPARATE
                       : is_dense                 ? HSS_REFERENCE_EMBEDDED
                                                  : HSS_REFERENCE_NONE;
    return frame->reference != HSS_REFERENCE_NONE;
}

static bool set_donors(struct hss_frame *frame, enum hss_reference_kind kind,
                       const struct hss_frame *const *donors, size_t count, struct hss_error *error)
{
    frame->donors = hss_alloc(count, sizeof *donors, error);
    if (!frame->donors)
        return false;
    memcpy(frame->donors, donors, count * sizeof *donors);
    frame->donor_count = count;
    frame->reference = kind;
    return true;
}

/* Reference lines must be spaced as the image's are, but for readout oversampling. */
static bool can_teach(const struct hss_frame *donor, const struct hss_frame *frame)
{
    if (donor->channels != frame->channels)
        return false;
    if (donor->encoding == frame->encoding)
        return true;
    const struct hss_space *theirs = &donor->encoding->encoded, *ours = &frame->encoding->encoded;
    if (donor->reference_lines == 0 || (theirs->matrix[2] > 2) != (ours->matrix[2] > 2))
        return false;
    for (size_t dimension = 1; dimension < (frame->layout.is_volume ? 3 : 2); dimension++)
        if (fabs(theirs->field_of_view[dimension] - ours->field_of_view[dimension]) >
            FIELD_OF_VIEW_TOLERANCE * ours->field_of_view[dimension])
            return false;
    const struct hss_axis *x = &frame->layout.axes[0];
    double kept = fmin((double)x->image / (double)x->padded, 1);
    return theirs->field_of_view[0] >=
               (1 - FIELD_OF_VIEW_TOLERANCE) * kept * ours->field_of_view[0] &&
           theirs->field_of_view[0] <= 8 * ours->field_of_view[0];
}

static const struct hss_frame *nearest_donor(const struct hss_frame *frame,
                                             const struct hss_frame *const *donors, size_t count)
{
    const struct hss_frame *nearest = NULL;
    int least = INT32_MAX;
    for (size_t i = 0; i < count; i++) {
        int distance = 0;
        for (enum hss_key key = 0; key < HSS_KEY_COUNT; key++)
            distance += abs(donors[i]->key[key] - frame->key[key]);
        if (distance < least && can_teach(donors[i], frame)) {
            least = distance;
            nearest = donors[i];
        }
    }
    return nearest;
}

/* Pools along one counter, if that fills the centre. */
static bool pool_along(struct hss_scan *scan, struct hss_frame *frame, enum hss_key along,
                       struct hss_error *error)
{
    const struct hss_frame *pool[2 * POOL_REACH + 1];
    size_t count = 0;
    uint64_t cover = 0;
    uint16_t key[HSS_KEY_COUNT];
    memcpy(key, frame->key, sizeof key);
    for (int offset = -POOL_REACH; offset <= POOL_REACH; offset++) {
        key[along] = (uint16_t)(frame->key[along] + offset);
        const struct hss_frame *other = hss_frame_find(scan, key);
        if (other && other->layout.planes > 0 && other->peak_energy > 0 &&
            other->channels == frame->channels) {
            pool[count++] = other;
            cover |= hss_coverage_of_centre(other);
            if (frame->period == 0 && hss_coverage_is_dense(frame, cover))
                frame->period = count;
        }
    }
    if (frame->period == 0)
        return true;
    if (count + 1 < 2 * frame->period)
        hss_scan_warn(scan, "The interleaved scan has too few frames to tell change from aliasing, "
                            "so whatever differs between them leaves a ghost.");
    return set_donors(frame, HSS_REFERENCE_POOLED, pool, count, error);
}

static bool pool(struct hss_scan *scan, struct hss_frame *frame, struct hss_error *error)
{
    static const enum hss_key likely[] = {HSS_KEY_REPETITION, HSS_KEY_PHASE, HSS_KEY_CONTRAST,
                                          HSS_KEY_SET};
    /* First along the counter that the header names, and then along any. */
    for (size_t i = 0; i < 2 * HSS_COUNT(likely) && !frame->donors; i++) {
        enum hss_key along = likely[i % HSS_COUNT(likely)];
        bool is_named = hss_key_counter(along) == frame->encoding->interleaving;
        if (is_named == (i < HSS_COUNT(likely)) && !pool_along(scan, frame, along, error))
            return false;
    }
    return true;
}

static int compare_slices(const void *first, const void *second)
{
    const struct hss_frame *a = *(struct hss_frame *const *)first;
    const struct hss_frame *b = *(struct hss_frame *const *)second;
    int order = HSS_ORDER(a->key[HSS_KEY_SLICE], b->key[HSS_KEY_SLICE]);
    return order ? order : hss_key_compare(a->key, b->key, HSS_KEY_COUNT);
}

/* `donors` has room for all of the slice's frames. */
static bool serve_slice(struct hss_scan *scan, struct hss_frame **frames, size_t count,
                        const struct hss_frame **donors, const struct hss_monitor *monitor,
                        struct hss_error *error)
{
    size_t donor_count = 0;
    for (size_t i = 0; i < count; i++)
        if (frames[i]->reference_lines > 0 || frames[i]->reference == HSS_REFERENCE_EMBEDDED)
            donors[donor_count++] = frames[i];
    for (size_t i = 0; i < count; i++) {
        struct hss_frame *frame = frames[i];
        if (frame->layout.planes == 0 || frame->reference != HSS_REFERENCE_NONE)
            continue;
        if (!hss_monitor_step(monitor, "read", 0, error))
            return false;
        const struct hss_frame *donor = nearest_donor(frame, donors, donor_count);
        enum hss_reference_kind kind =
            donor && donor->reference_lines > 0 ? HSS_REFERENCE_SEPARATE : HSS_REFERENCE_BORROWED;
        if (donor ? !set_donors(frame, kind, &donor, 1, error) : !pool(scan, frame, error))
            return false;
    }
    return true;
}

bool hss_donors_find(struct hss_scan *scan, size_t image_count, const struct hss_monitor *monitor,
                     struct hss_error *error)
{
    for (size_t i = 0; i < image_count; i++)
        if (!scan->frames[i]->started)
            hss_donors_own(scan->frames[i]);
    size_t count = scan->frame_count;
    struct hss_frame **frames = hss_alloc(count, sizeof *frames, error);
    const struct hss_frame **donors = hss_alloc(count, sizeof *donors, error);
    bool ok = frames && donors;
    if (ok) {
        memcpy(frames, scan->frames, count * sizeof *frames);
        qsort(frames, count, sizeof *frames, compare_slices);
    }
    for (size_t first = 0, end = 0; ok && first < count; first = end) {
        while (end < count && frames[end]->key[HSS_KEY_SLICE] == frames[first]->key[HSS_KEY_SLICE])
            end++;
        ok = serve_slice(scan, frames + first, end - first, donors, monitor, error);
    }
    free(donors);
    free(frames);
    return ok;
}
