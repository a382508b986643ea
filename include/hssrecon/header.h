/* The XML header of an MRD stream. Elements may come in any order and under any namespace prefix.
 * A string that the header lacks is "", never NULL, and a number is 0. Strings are UTF-8. */
#ifndef HSSRECON_HEADER_H
#define HSSRECON_HEADER_H

#include "hssrecon/memory.h"

#define HSS_XML_MOST_DEPTH 32
#define HSS_XML_MOST_ELEMENTS 200000
#define HSS_HEADER_MOST_ENCODINGS 64

struct hss_space {
    size_t matrix[3];        /* x, y, z; from 1 to 65535 */
    double field_of_view[3]; /* mm; finite and not negative */
};

enum hss_counter {
    HSS_STEP_0,
    HSS_STEP_1,
    HSS_STEP_2,
    HSS_AVERAGE,
    HSS_SLICE,
    HSS_CONTRAST,
    HSS_PHASE,
    HSS_REPETITION,
    HSS_SET,
    HSS_SEGMENT,
    HSS_COUNTER_COUNT,
};

/* Each value is at most 65535. They are as written: nothing says that they agree. */
struct hss_limit {
    bool present, has_center;
    size_t minimum, maximum, center;
};

enum hss_calibration {
    HSS_CALIBRATION_UNSTATED, /* or "other" */
    HSS_CALIBRATION_EMBEDDED,
    HSS_CALIBRATION_INTERLEAVED,
    HSS_CALIBRATION_SEPARATE,
    HSS_CALIBRATION_EXTERNAL,
};

struct hss_encoding {
    struct hss_space encoded, recon; /* `recon` repeats `encoded` if the header lacks it */
    struct hss_limit limits[HSS_COUNTER_COUNT];
    /* "cartesian", which is also the default, "epi", "radial", "goldenangle", "spiral" or "other".
     * A constant, so it is safe to quote. */
    const char *trajectory;
    size_t acceleration[2]; /* along steps 1 and 2; at least 1 */
    size_t multiband;       /* slices excited at once; 0 if unstated */
    enum hss_calibration calibration;
    enum hss_counter interleaving; /* HSS_COUNTER_COUNT if unstated or "other" */
    size_t echo_train_length;
};

struct hss_coil_label {
    size_t number;
    const char *name;
};

struct hss_dependency {
    const char *type, *measurement_id; /* the type of a noise scan is "Noise", in any case */
};

struct hss_numbers {
    double *values;
    size_t count;
};

/* Dates, times and numbers that only describe the scan are kept as written, or passed over when
 * they make no sense: they never cost an image. */
struct hss_header {
    struct hss_encoding *encodings; /* at least one */
    size_t encoding_count;
    double frequency_hz;

    struct {
        const char *name, *id, *birth_date, *sex;
        double weight_kg, height_m;
    } patient;
    struct {
        const char *date, *time, *id, *accession_number, *physician, *description, *uid, *body_part;
    } study;
    struct {
        const char *id, *date, *time, *patient_position, *series_number, *protocol, *description;
        const char *frame_of_reference_uid;
        struct hss_dependency *dependencies;
        size_t dependency_count;
    } measurement;
    struct {
        const char *vendor, *model, *institution, *station, *serial_number;
        double field_strength_t, noise_bandwidth; /* relativeReceiverNoiseBandwidth */
        size_t channels;
        struct hss_coil_label *coils; /* in the header's order */
        size_t coil_count;
    } system;
    struct {
        struct hss_numbers tr_ms, te_ms, flip_angle_deg;
        const char *type;
    } sequence;

    struct hss_xml *document; /* holds the strings */
};

/* `xml` may be in any encoding that expat knows, and may end in NULs. */
struct hss_header *hss_header_parse(const void *xml, size_t length, struct hss_error *error);
void hss_header_free(struct hss_header *header);

/* The counter's element name within encodingLimits. */
const char *hss_counter_name(enum hss_counter counter);

/* Appends a header for plain Cartesian data, from the encoding's spaces and present limits. */
bool hss_header_format(struct hss_buffer *xml, const struct hss_encoding *encoding, size_t channels,
                       struct hss_error *error);
/* The same, but all that `original` says apart from its encodings and channels is carried over.
 * With no `encoding` and its own channels, only the form changes, to plain UTF-8. */
bool hss_header_reformat(struct hss_buffer *xml, const struct hss_header *original,
                         const struct hss_encoding *encoding, size_t channels,
                         struct hss_error *error);

#endif
