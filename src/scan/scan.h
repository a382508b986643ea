/* A scan as the pipeline sees it. Samples stay in the file; this is their index.
 *
 * A *line* is one acquisition. A *frame* is the lines that share an encoding space, slice,
 * contrast, phase, repetition and set, and gives one image. A 2D frame is one plane; a 3D frame is
 * a plane for each readout position.
 *
 * index.c sorts lines into frames, and plan.c validates and lays out each frame. From then on a
 * frame does not change, and any thread may read it. */
#ifndef HSSRECON_SCAN_SCAN_H
#define HSSRECON_SCAN_SCAN_H

#include "hssrecon/header.h"
#include "hssrecon/mrd.h"
#include "hssrecon/options.h"

#define HSS_MOST_FRAMES ((size_t)200000)

/* In the order that a frame's lines are sorted by. */
enum hss_role {
    HSS_ROLE_IMAGE,
    HSS_ROLE_REFERENCE, /* teaches the operator, and stays out of the image */
    HSS_ROLE_UNUSED,
};

struct hss_line {
    uint64_t offset; /* of the samples in the file */
    double energy;
    uint32_t trajectory_size, scan_counter;
    float dwell_us;
    uint16_t step[2], average, segment;
    uint16_t user_centre[2]; /* idx.user[5] and [6], where Siemens converters note the centre */
    uint16_t samples, channels;
    /* These count samples once a reversed line is flipped. */
    uint16_t centre;
    uint16_t first, end; /* those that are neither discarded nor a margin of zeros */
    uint16_t holes;      /* among them, those that are zero in every channel */
    uint16_t weight;     /* in the mean of the lines at its position */
    uint8_t role;
    bool reversed, has_discards;
    bool is_reference, is_reference_only, is_coil_correction;
};

/* One axis, from k-space to image. Index size / 2 is the centre at every stage. */
struct hss_axis {
    size_t encoded;
    size_t padded; /* the length of the transform that gives the image's voxel size */
    size_t image;
    size_t first, last; /* the scanned extent, on the encoded grid */
    bool firm;          /* the extent stands even where its edges hold no samples */
    ptrdiff_t shift;    /* from a step counter to the encoded grid */
    double field_of_view;
};

/* What becomes of a line before it enters a plane. */
struct hss_readout {
    size_t grid;     /* it is placed on so many samples, */
    size_t width;    /* cropped to so many in image space, */
    bool stay_image; /* and transformed back, unless this is set */
    float gain;
};

struct hss_layout {
    struct hss_axis axes[3]; /* readout, step 1, step 2 */
    struct hss_readout readout;
    bool is_volume;
    size_t planes;
    /* A volume's planes cannot estimate the missing side of an asymmetric echo, so a second pass
     * does, over so many slices. */
    size_t echo_planes;
};

enum hss_reference_kind {
    HSS_REFERENCE_NONE,
    HSS_REFERENCE_EMBEDDED,
    HSS_REFERENCE_SEPARATE,
    HSS_REFERENCE_BORROWED, /* the dense centre of another frame of the slice */
    HSS_REFERENCE_POOLED,
};

enum hss_key {
    HSS_KEY_ENCODING,
    HSS_KEY_SET,
    HSS_KEY_REPETITION,
    HSS_KEY_PHASE,
    HSS_KEY_CONTRAST,
    HSS_KEY_SLICE,
    HSS_KEY_COUNT,
};

struct hss_frame {
    uint16_t key[HSS_KEY_COUNT];
    const struct hss_encoding *encoding;
    struct hss_line *lines; /* once surveyed, by role and then by position */
    size_t line_count, line_capacity;
    size_t early_attempts;
    bool started; /* handed to other threads */

    /* survey.c */
    size_t surveyed_lines, image_lines, reference_lines;
    size_t channels;
    bool *is_live;      /* of each channel */
    double peak_energy; /* of a line; 0 for a blank frame */
    bool has_blank_lines, has_body_coil_lines;

    /* layout.c and reference.c */
    struct hss_layout layout;
    ISMRMRD_AcquisitionHeader centre_head; /* of the line nearest the centre of k-space */
    enum hss_reference_kind reference;
    const struct hss_frame **donors; /* whose lines make up the reference */
    size_t donor_count;
    size_t period; /* how many pooled frames in a row fill the centre; else 0 */
};

struct hss_scan {
    const struct hss_options *options;
    size_t memory_budget;
    int fd;
    struct hss_mrd_reader *reader;
    char *xml;
    size_t xml_length;
    struct hss_header *header;

    struct hss_frame **frames;
    size_t frame_count, frame_capacity;
    void *frames_by_key;
    struct hss_frame noise; /* only its lines are used */

    size_t acquisitions, skipped, index_bytes;
    bool holds_images, closed, ends_measurement;
    json_t *warnings;
};

/* index.c */

/* Either way the struct can be given to hss_scan_close. */
bool hss_scan_open(struct hss_scan *scan, const char *path, const struct hss_options *options,
                   size_t memory_budget, struct hss_error *error);
void hss_scan_close(struct hss_scan *scan);

/* Indexes the messages within the file's first `length` bytes. Pauses after a line that is flagged
 * as the last in its slice, if `flagged` is given, and sets that to its frame, or else to NULL. */
bool hss_scan_index(struct hss_scan *scan, uint64_t length, const struct hss_monitor *monitor,
                    struct hss_frame **flagged, struct hss_error *error);
/* Fails unless a file of `length` bytes ends where the index does. */
bool hss_scan_check_end(struct hss_scan *scan, uint64_t length, struct hss_error *error);

/* frame.c */

/* NULL if there is none. */
struct hss_frame *hss_frame_find(const struct hss_scan *scan, const uint16_t key[HSS_KEY_COUNT]);
/* Finds the frame or adds it. */
struct hss_frame *hss_frame_get(struct hss_scan *scan, const uint16_t key[HSS_KEY_COUNT],
                                struct hss_error *error);
void hss_frames_free(struct hss_scan *scan);
int hss_key_compare(const uint16_t *a, const uint16_t *b, size_t count);
/* The header's counter for a key other than the encoding space. */
enum hss_counter hss_key_counter(enum hss_key key);
/* Puts the frame's counters in front of the message. */
void hss_frame_blame(const struct hss_frame *frame, struct hss_error *error);

/* Each sentence is kept once. */
void hss_scan_warn(struct hss_scan *scan, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

static inline bool hss_same_position(const struct hss_line *a, const struct hss_line *b)
{
    return a->step[0] == b->step[0] && a->step[1] == b->step[1];
}

/* Where a line's sample 0 falls on a grid. */
static inline ptrdiff_t hss_line_origin(const struct hss_line *line, size_t grid)
{
    return (ptrdiff_t)(grid / 2) - line->centre;
}

/* For comparison functions. */
#define HSS_ORDER(a, b) (((a) > (b)) - ((a) < (b)))

#endif
