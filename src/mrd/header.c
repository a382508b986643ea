/* What shapes the image is read strictly. What only describes the scan is read leniently. */
#include "hssrecon/header.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "mrd/xml.h"

#define MOST_COUNT 65535
/* Converters that work in floating point write 36 as 35.9996. */
#define COUNT_TOLERANCE 0.05

typedef const struct hss_xml_element *element;

/* Keeps the first fault, so that the readers below need not check each step. */
struct reading {
    struct hss_error *error;
    bool ok;
};

static void fault(struct reading *reading, enum hss_code code, element parent, const char *name,
                  const char *complaint)
{
    if (reading->ok)
        hss_error_set(reading->error, code, "in the XML header, <%s> of <%s> %s", name,
                      parent->name, complaint);
    reading->ok = false;
}

/* NAN unless the whole text is one finite number. */
static double number_of(const char *text)
{
    char *end;
    double number = strtod(text, &end);
    return end > text && *end == '\0' && isfinite(number) ? number : NAN;
}

static double lenient_number(element parent, const char *name)
{
    double number = number_of(hss_xml_text(parent, name));
    return number > 0 ? number : 0;
}

static size_t lenient_count(element parent, const char *name)
{
    double number = lenient_number(parent, name);
    return number <= MOST_COUNT ? (size_t)lround(number) : 0;
}

static element sole_child(struct reading *reading, element parent, const char *name)
{
    element child = hss_xml_child(parent, name);
    if (hss_xml_next(child))
        fault(reading, HSS_MALFORMED, parent, name, "is given twice");
    return child;
}

static element required_child(struct reading *reading, element parent, const char *name)
{
    element child = sole_child(reading, parent, name);
    if (parent && !child)
        fault(reading, HSS_MALFORMED, parent, name, "is missing");
    return child;
}

static double strict_number(struct reading *reading, element parent, const char *name,
                            double fallback)
{
    element child = sole_child(reading, parent, name);
    if (!child || (!*child->text && !child->first_child))
        return fallback;
    double number = number_of(child->text);
    if (number >= 0)
        return number;
    fault(reading, HSS_MALFORMED, parent, name, isnan(number) ? "is not a number" : "is negative");
    return fallback;
}

static size_t strict_count(struct reading *reading, element parent, const char *name,
                           size_t fallback)
{
    double number = strict_number(reading, parent, name, (double)fallback);
    if (number > MOST_COUNT)
        fault(reading, HSS_TOO_LARGE, parent, name, "is past the limit of 65535");
    else if (fabs(number - round(number)) > COUNT_TOLERANCE)
        fault(reading, HSS_MALFORMED, parent, name, "is not a whole number");
    else
        return (size_t)lround(number);
    return fallback;
}

/* The word's place among `words`, or their count. */
static size_t word_index(const char *word, const char *const *words, size_t count)
{
    size_t index = 0;
    while (index < count && strcasecmp(word, words[index]) != 0)
        index++;
    return index;
}

static void read_space(struct reading *reading, element parent, struct hss_space *space)
{
    static const char *const axes[] = {"x", "y", "z"};
    element matrix = required_child(reading, parent, "matrixSize");
    element field_of_view = sole_child(reading, parent, "fieldOfView_mm");
    for (size_t axis = 0; axis < HSS_COUNT(axes); axis++) {
        size_t size = strict_count(reading, matrix, axes[axis], 1);
        /* Some writers give a 2D scan no depth. */
        if (axis < 2 && required_child(reading, matrix, axes[axis]) && size == 0)
            fault(reading, HSS_MALFORMED, matrix, axes[axis], "is zero");
        space->matrix[axis] = hss_size_max(size, 1);
        space->field_of_view[axis] = strict_number(reading, field_of_view, axes[axis], 0);
    }
}

static void read_limits(struct reading *reading, element parent, struct hss_limit *limits)
{
    for (enum hss_counter counter = 0; counter < HSS_COUNTER_COUNT; counter++) {
        element limit = sole_child(reading, parent, hss_counter_name(counter));
        limits[counter] = (struct hss_limit){
            .present = limit && limit->first_child,
            .has_center = *hss_xml_text(limit, "center") != '\0',
            .minimum = strict_count(reading, limit, "minimum", 0),
            .maximum = strict_count(reading, limit, "maximum", 0),
            .center = strict_count(reading, limit, "center", 0),
        };
    }
}

static const char *read_trajectory(struct reading *reading, element encoding)
{
    static const char *const names[] = {"cartesian",   "epi",    "radial",
                                        "goldenangle", "spiral", "other"};
    element trajectory = sole_child(reading, encoding, "trajectory");
    if (!trajectory || !*trajectory->text)
        return names[0];
    return names[word_index(trajectory->text, names, HSS_COUNT(names) - 1)];
}

static void read_parallel_imaging(struct reading *reading, element parent,
                                  struct hss_encoding *encoding)
{
    static const char *const modes[] = {
        [HSS_CALIBRATION_UNSTATED] = "other",          [HSS_CALIBRATION_EMBEDDED] = "embedded",
        [HSS_CALIBRATION_INTERLEAVED] = "interleaved", [HSS_CALIBRATION_SEPARATE] = "separate",
        [HSS_CALIBRATION_EXTERNAL] = "external",
    };
    element factor = sole_child(reading, parent, "accelerationFactor");
    for (size_t step = 0; step < HSS_COUNT(encoding->acceleration); step++)
        encoding->acceleration[step] =
            hss_size_max(lenient_count(factor, hss_counter_name(HSS_STEP_1 + step)), 1);
    encoding->multiband =
        lenient_count(sole_child(reading, parent, "multiband"), "multiband_factor");
    size_t mode = word_index(hss_xml_text(parent, "calibrationMode"), modes, HSS_COUNT(modes));
    encoding->calibration = mode < HSS_COUNT(modes) ? mode : HSS_CALIBRATION_UNSTATED;

    const char *dimension = hss_xml_text(parent, "interleavingDimension");
    encoding->interleaving = HSS_COUNTER_COUNT;
    for (enum hss_counter counter = HSS_AVERAGE; counter < HSS_COUNTER_COUNT; counter++)
        if (strcasecmp(dimension, hss_counter_name(counter)) == 0)
            encoding->interleaving = counter;
}

static void read_encoding(struct reading *reading, element parent, struct hss_encoding *encoding)
{
    read_space(reading, required_child(reading, parent, "encodedSpace"), &encoding->encoded);
    encoding->recon = encoding->encoded;
    element recon = sole_child(reading, parent, "reconSpace");
    if (recon)
        read_space(reading, recon, &encoding->recon);
    read_limits(reading, sole_child(reading, parent, "encodingLimits"), encoding->limits);
    encoding->trajectory = read_trajectory(reading, parent);
    read_parallel_imaging(reading, sole_child(reading, parent, "parallelImaging"), encoding);
    encoding->echo_train_length = lenient_count(parent, "echoTrainLength");
}

/* Room for one item for each child of that name, and the first of those children. */
static void *allocate_list(struct reading *reading, element parent, const char *name, size_t size,
                           element *first)
{
    void *list = reading->ok ? hss_alloc(hss_xml_count(parent, name), size, reading->error) : NULL;
    reading->ok = list != NULL;
    *first = list ? hss_xml_child(parent, name) : NULL;
    return list;
}

static void read_encodings(struct reading *reading, element root, struct hss_header *header)
{
    size_t count = hss_xml_count(root, "encoding");
    if (count == 0)
        fault(reading, HSS_MALFORMED, root, "encoding", "is missing");
    if (count > HSS_HEADER_MOST_ENCODINGS)
        reading->ok = hss_fail(reading->error, HSS_TOO_LARGE,
                               "the XML header has %zu encodings, past the limit of %d", count,
                               HSS_HEADER_MOST_ENCODINGS);
    element item;
    header->encodings = allocate_list(reading, root, "encoding", sizeof *header->encodings, &item);
    for (; item; item = hss_xml_next(item))
        read_encoding(reading, item, &header->encodings[header->encoding_count++]);
}

static void read_patient_and_study(element root, struct hss_header *header)
{
    element patient = hss_xml_child(root, "subjectInformation");
    header->patient.name = hss_xml_text(patient, "patientName");
    header->patient.id = hss_xml_text(patient, "patientID");
    header->patient.birth_date = hss_xml_text(patient, "patientBirthdate");
    header->patient.sex = hss_xml_text(patient, "patientGender");
    header->patient.weight_kg = lenient_number(patient, "patientWeight_kg");
    header->patient.height_m = lenient_number(patient, "patientHeight_m");

    element study = hss_xml_child(root, "studyInformation");
    header->study.date = hss_xml_text(study, "studyDate");
    header->study.time = hss_xml_text(study, "studyTime");
    header->study.id = hss_xml_text(study, "studyID");
    header->study.accession_number = hss_xml_text(study, "accessionNumber");
    header->study.physician = hss_xml_text(study, "referringPhysicianName");
    header->study.description = hss_xml_text(study, "studyDescription");
    header->study.uid = hss_xml_text(study, "studyInstanceUID");
    header->study.body_part = hss_xml_text(study, "bodyPartExamined");
}

static void read_measurement(struct reading *reading, element parent, struct hss_header *header)
{
    header->measurement.id = hss_xml_text(parent, "measurementID");
    header->measurement.date = hss_xml_text(parent, "seriesDate");
    header->measurement.time = hss_xml_text(parent, "seriesTime");
    header->measurement.patient_position = hss_xml_text(parent, "patientPosition");
    header->measurement.series_number = hss_xml_text(parent, "initialSeriesNumber");
    header->measurement.protocol = hss_xml_text(parent, "protocolName");
    header->measurement.description = hss_xml_text(parent, "seriesDescription");
    header->measurement.frame_of_reference_uid = hss_xml_text(parent, "frameOfReferenceUID");
    element item;
    header->measurement.dependencies = allocate_list(reading, parent, "measurementDependency",
                                                     sizeof(struct hss_dependency), &item);
    for (; item; item = hss_xml_next(item))
        header->measurement.dependencies[header->measurement.dependency_count++] =
            (struct hss_dependency){hss_xml_text(item, "dependencyType"),
                                    hss_xml_text(item, "measurementID")};
}

static void read_system(struct reading *reading, element parent, struct hss_header *header)
{
    header->system.vendor = hss_xml_text(parent, "systemVendor");
    header->system.model = hss_xml_text(parent, "systemModel");
    header->system.institution = hss_xml_text(parent, "institutionName");
    header->system.station = hss_xml_text(parent, "stationName");
    header->system.serial_number = hss_xml_text(parent, "deviceSerialNumber");
    header->system.field_strength_t = lenient_number(parent, "systemFieldStrength_T");
    header->system.noise_bandwidth = lenient_number(parent, "relativeReceiverNoiseBandwidth");
    header->system.channels = lenient_count(parent, "receiverChannels");
    element item;
    header->system.coils =
        allocate_list(reading, parent, "coilLabel", sizeof *header->system.coils, &item);
    for (; item; item = hss_xml_next(item))
        header->system.coils[header->system.coil_count++] = (struct hss_coil_label){
            lenient_count(item, "coilNumber"), hss_xml_text(item, "coilName")};
}

static void read_numbers(struct reading *reading, element parent, const char *name,
                         struct hss_numbers *numbers)
{
    element item;
    numbers->values = allocate_list(reading, parent, name, sizeof *numbers->values, &item);
    for (; item; item = hss_xml_next(item))
        numbers->values[numbers->count++] = fmax(number_of(item->text), 0);
}

static void read_sequence(struct reading *reading, element parent, struct hss_header *header)
{
    read_numbers(reading, parent, "TR", &header->sequence.tr_ms);
    read_numbers(reading, parent, "TE", &header->sequence.te_ms);
    read_numbers(reading, parent, "flipAngle_deg", &header->sequence.flip_angle_deg);
    header->sequence.type = hss_xml_text(parent, "sequence_type");
}

static bool read_header(element root, struct hss_header *header, struct hss_error *error)
{
    if (strcmp(root->name, "ismrmrdHeader") != 0)
        return hss_fail(error, HSS_MALFORMED, "the XML header's root is not <ismrmrdHeader>");
    struct reading reading = {.error = error, .ok = true};
    read_encodings(&reading, root, header);
    header->frequency_hz =
        lenient_number(hss_xml_child(root, "experimentalConditions"), "H1resonanceFrequency_Hz");
    read_patient_and_study(root, header);
    read_measurement(&reading, hss_xml_child(root, "measurementInformation"), header);
    read_system(&reading, hss_xml_child(root, "acquisitionSystemInformation"), header);
    read_sequence(&reading, hss_xml_child(root, "sequenceParameters"), header);
    return reading.ok;
}

struct hss_header *hss_header_parse(const void *xml, size_t length, struct hss_error *error)
{
    struct hss_header *header = hss_alloc(1, sizeof *header, error);
    if (!header)
        return NULL;
    header->document = hss_xml_parse(xml, length, "the XML header", error);
    if (header->document && read_header(hss_xml_root(header->document), header, error))
        return header;
    hss_header_free(header);
    return NULL;
}

void hss_header_free(struct hss_header *header)
{
    if (!header)
        return;
    free(header->encodings);
    free(header->measurement.dependencies);
    free(header->system.coils);
    free(header->sequence.tr_ms.values);
    free(header->sequence.te_ms.values);
    free(header->sequence.flip_angle_deg.values);
    hss_xml_free(header->document);
    free(header);
}
