/* Walks the stream's messages, and files each acquisition under its frame. */
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "scan/scan.h"

#define MESSAGES_PER_STEP 4096

bool hss_scan_open(struct hss_scan *scan, const char *path, const struct hss_options *options,
                   size_t memory_budget, struct hss_error *error)
{
    *scan = (struct hss_scan){
        .options = options,
        .memory_budget = memory_budget,
        .warnings = json_array(),
    };
    scan->fd = open(path, O_RDONLY | O_CLOEXEC);
    if (scan->fd < 0)
        return hss_fail_errno(error, "cannot open the scan");
    scan->reader = hss_mrd_reader_create(scan->fd, 0, error);
    return scan->reader != NULL;
}

void hss_scan_close(struct hss_scan *scan)
{
    hss_frames_free(scan);
    hss_header_free(scan->header);
    free(scan->xml);
    hss_mrd_reader_free(scan->reader);
    json_decref(scan->warnings);
    if (scan->fd >= 0)
        close(scan->fd);
}

static bool has_flag(const ISMRMRD_AcquisitionHeader *head, int flag)
{
    return head->flags & hss_mrd_flag(flag);
}

static bool is_auxiliary(const ISMRMRD_AcquisitionHeader *head)
{
    static const int flags[] = {
        ISMRMRD_ACQ_IS_NAVIGATION_DATA,     ISMRMRD_ACQ_IS_PHASECORR_DATA,
        ISMRMRD_ACQ_IS_HPFEEDBACK_DATA,     ISMRMRD_ACQ_IS_DUMMYSCAN_DATA,
        ISMRMRD_ACQ_IS_RTFEEDBACK_DATA,     ISMRMRD_ACQ_IS_PHASE_STABILIZATION_REFERENCE,
        ISMRMRD_ACQ_IS_PHASE_STABILIZATION,
    };
    for (size_t i = 0; i < HSS_COUNT(flags); i++)
        if (has_flag(head, flags[i]))
            return true;
    return false;
}

static struct hss_line line_of(const struct hss_mrd_message *message)
{
    const ISMRMRD_AcquisitionHeader *head = &message->acquisition;
    bool is_both = has_flag(head, ISMRMRD_ACQ_IS_PARALLEL_CALIBRATION_AND_IMAGING);
    bool is_reference = has_flag(head, ISMRMRD_ACQ_IS_PARALLEL_CALIBRATION);
    struct hss_line line = {
        .offset = hss_mrd_body_offset(message),
        .trajectory_size = (uint32_t)message->annex_size,
        .scan_counter = head->scan_counter,
        .dwell_us = isnormal(head->sample_time_us) ? fmaxf(head->sample_time_us, 0) : 0,
        .step = {head->idx.kspace_encode_step_1, head->idx.kspace_encode_step_2},
        .average = head->idx.average,
        .segment = head->idx.segment,
        .user_centre = {head->idx.user[5], head->idx.user[6]},
        .samples = head->number_of_samples,
        .channels = head->active_channels,
        .centre = head->center_sample,
        .first = head->discard_pre,
        .end = head->number_of_samples - head->discard_post,
        .weight = 1,
        .reversed = has_flag(head, ISMRMRD_ACQ_IS_REVERSE),
        .has_discards = head->discard_pre > 0 || head->discard_post > 0,
        .is_reference = is_reference || is_both,
        .is_reference_only = is_reference && !is_both,
        .is_coil_correction = has_flag(head, ISMRMRD_ACQ_IS_SURFACECOILCORRECTIONSCAN_DATA),
    };
    return line;
}

/* Writers differ on whether a reversed line's discards count before or after the flip. The matrix
 * settles it if only one reading fits. If both do, the samples that either discards are left out.
 */
static void flip_discards(struct hss_line *line, size_t grid)
{
    ptrdiff_t origin = hss_line_origin(line, grid);
    uint16_t first = line->samples - line->end, end = line->samples - line->first;
    bool as_is_fits = origin + line->first >= 0 && origin + line->end <= (ptrdiff_t)grid;
    bool flipped_fits = origin + first >= 0 && origin + end <= (ptrdiff_t)grid;
    if (!flipped_fits)
        return;
    if (as_is_fits) {
        first = (uint16_t)hss_size_max(first, line->first);
        end = (uint16_t)hss_size_min(end, line->end);
    }
    if (first < end) {
        line->first = first;
        line->end = end;
    }
}

static bool append_line(struct hss_scan *scan, struct hss_frame *frame, const struct hss_line *line,
                        struct hss_error *error)
{
    size_t capacity = frame->line_capacity;
    struct hss_line *lines =
        hss_grow(frame->lines, &frame->line_capacity, frame->line_count + 1, sizeof *lines, error);
    if (!lines)
        return false;
    frame->lines = lines;
    lines[frame->line_count++] = *line;
    scan->index_bytes += (frame->line_capacity - capacity) * sizeof *lines;
    if (scan->index_bytes > scan->memory_budget)
        return hss_fail(error, HSS_TOO_LARGE,
                        "the index of the scan's first %zu acquisitions passes the memory budget",
                        scan->acquisitions);
    return true;
}

static struct hss_frame *frame_of(struct hss_scan *scan, const ISMRMRD_AcquisitionHeader *head,
                                  struct hss_error *error)
{
    if (head->encoding_space_ref >= scan->header->encoding_count) {
        hss_error_set(error, HSS_MALFORMED,
                      "acquisition %zu refers to encoding space %u, but the header has only %zu",
                      scan->acquisitions - 1, head->encoding_space_ref,
                      scan->header->encoding_count);
        return NULL;
    }
    const uint16_t key[HSS_KEY_COUNT] = {head->encoding_space_ref, head->idx.set,
                                         head->idx.repetition,     head->idx.phase,
                                         head->idx.contrast,       head->idx.slice};
    struct hss_frame *frame = hss_frame_get(scan, key, error);
    if (frame && frame->started) {
        hss_error_set(error, HSS_MALFORMED,
                      "more lines arrived after the last-in-slice flag and the header's limits had "
                      "shown the slice to be complete; submit the scan as a file");
        hss_frame_blame(frame, error);
        return NULL;
    }
    return frame;
}

static bool is_last(const struct hss_limit *limit, uint16_t counter)
{
    return !limit->present || counter == limit->maximum;
}

static bool add_acquisition(struct hss_scan *scan, const struct hss_mrd_message *message,
                            struct hss_frame **flagged, struct hss_error *error)
{
    const ISMRMRD_AcquisitionHeader *head = &message->acquisition;
    size_t number = scan->acquisitions++;
    if (!scan->header)
        return hss_fail(error, HSS_MALFORMED, "an acquisition comes before the XML header");
    scan->ends_measurement = has_flag(head, ISMRMRD_ACQ_LAST_IN_MEASUREMENT);
    bool is_noise = has_flag(head, ISMRMRD_ACQ_IS_NOISE_MEASUREMENT);
    if (message->body_size == 0 || (!is_noise && is_auxiliary(head))) {
        scan->skipped++;
        return true;
    }
    if (head->discard_pre + head->discard_post >= head->number_of_samples)
        return hss_fail(error, HSS_MALFORMED, "acquisition %zu discards %d of its %u samples",
                        number, head->discard_pre + head->discard_post, head->number_of_samples);
    struct hss_line line = line_of(message);
    if (is_noise) {
        line.reversed = false;
        return append_line(scan, &scan->noise, &line, error);
    }

    struct hss_frame *frame = frame_of(scan, head, error);
    if (!frame)
        return false;
    const struct hss_encoding *encoding = frame->encoding;
    if (strcmp(encoding->trajectory, "cartesian") != 0)
        return hss_fail(error, HSS_UNSUPPORTED,
                        "the scan is non-Cartesian: its trajectory is \"%s\". Spiral, radial, EPI "
                        "and other such trajectories are not reconstructed",
                        encoding->trajectory);
    if (encoding->multiband > 1)
        return hss_fail(error, HSS_UNSUPPORTED,
                        "the scan is simultaneous multi-slice, with multiband factor %zu; its "
                        "slices are not separated",
                        encoding->multiband);
    /* Many writers leave center_sample unset. */
    if (line.centre == 0)
        line.centre = (uint16_t)((line.first + line.end) / 2);
    if (line.reversed)
        flip_discards(&line, encoding->encoded.matrix[0]);
    if (has_flag(head, ISMRMRD_ACQ_LAST_IN_SLICE) &&
        is_last(&encoding->limits[HSS_AVERAGE], line.average) &&
        is_last(&encoding->limits[HSS_SEGMENT], line.segment))
        *flagged = frame;
    return append_line(scan, frame, &line, error);
}

static bool add_header(struct hss_scan *scan, const struct hss_mrd_message *message,
                       struct hss_error *error)
{
    if (scan->xml)
        return hss_fail(error, HSS_MALFORMED,
                        "the stream has a second XML header; send each measurement by itself");
    scan->xml = hss_mrd_read_body(scan->fd, message, error);
    scan->xml_length = message->body_size;
    scan->header = scan->xml ? hss_header_parse(scan->xml, scan->xml_length, error) : NULL;
    return scan->header != NULL;
}

bool hss_scan_index(struct hss_scan *scan, uint64_t length, const struct hss_monitor *monitor,
                    struct hss_frame **flagged, struct hss_error *error)
{
    struct hss_frame *last = NULL;
    for (size_t count = 0; !scan->closed && !(flagged && last); count++) {
        if (count % MESSAGES_PER_STEP == 0 && !hss_monitor_step(monitor, "read", 0, error))
            return false;
        struct hss_mrd_message message;
        enum hss_mrd_step step = hss_mrd_reader_next(scan->reader, length, &message, error);
        if (step == HSS_MRD_END)
            break;
        if (step == HSS_MRD_FAILED ||
            (message.id == HSS_MRD_HEADER && !add_header(scan, &message, error)) ||
            (message.id == HSS_MRD_ACQUISITION && !add_acquisition(scan, &message, &last, error)))
            return false;
        scan->holds_images |= message.id == HSS_MRD_IMAGE;
        scan->closed = message.id == HSS_MRD_CLOSE;
    }
    if (flagged)
        *flagged = last;
    return true;
}

bool hss_scan_check_end(struct hss_scan *scan, uint64_t length, struct hss_error *error)
{
    uint64_t rest = length - hss_mrd_reader_offset(scan->reader);
    if (!scan->closed && rest > 0)
        return hss_fail(error, HSS_MALFORMED,
                        "the stream is truncated: it ends within a message, after %zu acquisitions",
                        scan->acquisitions);
    if (rest >= HSS_MRD_LONGEST_HEAD)
        return hss_fail(error, HSS_MALFORMED,
                        "%" PRIu64 " bytes follow the stream's close message; send each "
                        "measurement by itself",
                        rest);
    if (!scan->header)
        return hss_fail(error, HSS_MALFORMED, "the stream has no XML header");
    return true;
}
