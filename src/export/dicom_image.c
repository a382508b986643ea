#include "export/dicom_image.h"

#include <math.h>
#include <stdlib.h>

#include "config.h"

#define MR_IMAGE_STORAGE "1.2.840.10008.5.1.4.1.1.4"
#define EXPLICIT_LITTLE_ENDIAN "1.2.840.10008.1.2.1"
#define IMPLEMENTATION_UID "2.25.298561122433821876561460435499840823362"
#define PREAMBLE_SIZE 128
#define MOST_SERIES_NUMBER 1000000000

enum tag {
    META_GROUP_LENGTH = 0x00020000,
    META_VERSION = 0x00020001,
    MEDIA_SOP_CLASS_UID = 0x00020002,
    MEDIA_SOP_INSTANCE_UID = 0x00020003,
    TRANSFER_SYNTAX_UID = 0x00020010,
    IMPLEMENTATION_CLASS_UID = 0x00020012,
    IMPLEMENTATION_VERSION = 0x00020013,
    CHARACTER_SET = 0x00080005,
    IMAGE_TYPE = 0x00080008,
    SOP_CLASS_UID = 0x00080016,
    SOP_INSTANCE_UID = 0x00080018,
    STUDY_DATE = 0x00080020,
    SERIES_DATE = 0x00080021,
    STUDY_TIME = 0x00080030,
    SERIES_TIME = 0x00080031,
    ACCESSION_NUMBER = 0x00080050,
    MODALITY = 0x00080060,
    MANUFACTURER = 0x00080070,
    INSTITUTION_NAME = 0x00080080,
    REFERRING_PHYSICIAN = 0x00080090,
    CODE_VALUE = 0x00080100,
    CODING_SCHEME = 0x00080102,
    CODE_MEANING = 0x00080104,
    STATION_NAME = 0x00081010,
    STUDY_DESCRIPTION = 0x00081030,
    SERIES_DESCRIPTION = 0x0008103e,
    MODEL_NAME = 0x00081090,
    PATIENT_NAME = 0x00100010,
    PATIENT_ID = 0x00100020,
    PATIENT_BIRTH_DATE = 0x00100030,
    PATIENT_SEX = 0x00100040,
    PATIENT_SIZE = 0x00101020,
    PATIENT_WEIGHT = 0x00101030,
    BODY_PART = 0x00180015,
    SCANNING_SEQUENCE = 0x00180020,
    SEQUENCE_VARIANT = 0x00180021,
    SCAN_OPTIONS = 0x00180022,
    ACQUISITION_TYPE = 0x00180023,
    SEQUENCE_NAME = 0x00180024,
    SLICE_THICKNESS = 0x00180050,
    REPETITION_TIME = 0x00180080,
    ECHO_TIME = 0x00180081,
    IMAGING_FREQUENCY = 0x00180084,
    ECHO_NUMBER = 0x00180086,
    FIELD_STRENGTH = 0x00180087,
    ECHO_TRAIN_LENGTH = 0x00180091,
    DEVICE_SERIAL_NUMBER = 0x00181000,
    SOFTWARE_VERSIONS = 0x00181020,
    PROTOCOL_NAME = 0x00181030,
    PHASE_ENCODING_DIRECTION = 0x00181312,
    FLIP_ANGLE = 0x00181314,
    PATIENT_POSITION = 0x00185100,
    STUDY_INSTANCE_UID = 0x0020000d,
    SERIES_INSTANCE_UID = 0x0020000e,
    STUDY_ID = 0x00200010,
    SERIES_NUMBER = 0x00200011,
    ACQUISITION_NUMBER = 0x00200012,
    INSTANCE_NUMBER = 0x00200013,
    IMAGE_POSITION = 0x00200032,
    IMAGE_ORIENTATION = 0x00200037,
    FRAME_OF_REFERENCE_UID = 0x00200052,
    IMAGE_LATERALITY = 0x00200062,
    TEMPORAL_POSITION = 0x00200100,
    POSITION_REFERENCE = 0x00201040,
    SLICE_LOCATION = 0x00201041,
    SAMPLES_PER_PIXEL = 0x00280002,
    PHOTOMETRIC_INTERPRETATION = 0x00280004,
    ROWS = 0x00280010,
    COLUMNS = 0x00280011,
    PIXEL_SPACING = 0x00280030,
    BITS_ALLOCATED = 0x00280100,
    BITS_STORED = 0x00280101,
    HIGH_BIT = 0x00280102,
    PIXEL_REPRESENTATION = 0x00280103,
    WINDOW_CENTER = 0x00281050,
    WINDOW_WIDTH = 0x00281051,
    LUT_EXPLANATION = 0x00283003,
    UNITS_CODE_SEQUENCE = 0x004008ea,
    VALUE_MAPPING_SEQUENCE = 0x00409096,
    LUT_LABEL = 0x00409210,
    LAST_VALUE_MAPPED = 0x00409211,
    FIRST_VALUE_MAPPED = 0x00409216,
    VALUE_INTERCEPT = 0x00409224,
    VALUE_SLOPE = 0x00409225,
    PIXEL_DATA = 0x7fe00010,
};

static struct hss_dicom part_of(const struct hss_dicom *file)
{
    return (struct hss_dicom){
        .bytes = {.limit = SIZE_MAX}, .error = file->error, .failed = file->failed};
}

static void put_opening(struct hss_dicom *file, const struct hss_dicom_image *image)
{
    struct hss_dicom meta = part_of(file);
    hss_dicom_bytes(&meta, META_VERSION, "OB", "\0\1", 2);
    hss_dicom_string(&meta, MEDIA_SOP_CLASS_UID, "UI", MR_IMAGE_STORAGE);
    hss_dicom_string(&meta, MEDIA_SOP_INSTANCE_UID, "UI", image->instance_uid);
    hss_dicom_string(&meta, TRANSFER_SYNTAX_UID, "UI", EXPLICIT_LITTLE_ENDIAN);
    hss_dicom_string(&meta, IMPLEMENTATION_CLASS_UID, "UI", IMPLEMENTATION_UID);
    hss_dicom_text(&meta, IMPLEMENTATION_VERSION, "SH", PACKAGE_STRING);

    static const char preamble[] = {[PREAMBLE_SIZE] = 'D', 'I', 'C', 'M'};
    uint32_t length = (uint32_t)meta.bytes.length;
    file->failed =
        meta.failed || !hss_buffer_append(&file->bytes, preamble, sizeof preamble, file->error);
    hss_dicom_bytes(file, META_GROUP_LENGTH, "UL", &length, sizeof length);
    file->failed =
        file->failed || !hss_buffer_append(&file->bytes, meta.bytes.data, length, file->error);
    hss_buffer_free(&meta.bytes);
}

static void put_identification(struct hss_dicom *file, const struct hss_dicom_image *image)
{
    const struct hss_header *header = image->header;
    bool is_result = image->view == HSS_VIEW_MAGNITUDE;
    const char *description = *header->measurement.description ? header->measurement.description
                                                               : header->measurement.protocol;
    hss_dicom_string(file, CHARACTER_SET, "CS", "ISO_IR 192");
    hss_dicom_string(file, IMAGE_TYPE, "CS",
                     is_result ? "ORIGINAL\\PRIMARY\\OTHER" : "DERIVED\\SECONDARY\\OTHER");
    hss_dicom_string(file, SOP_CLASS_UID, "UI", MR_IMAGE_STORAGE);
    hss_dicom_string(file, SOP_INSTANCE_UID, "UI", image->instance_uid);
    hss_dicom_date(file, STUDY_DATE, header->study.date);
    hss_dicom_date(file, SERIES_DATE, header->measurement.date);
    hss_dicom_time(file, STUDY_TIME, header->study.time);
    hss_dicom_time(file, SERIES_TIME, header->measurement.time);
    hss_dicom_identifier(file, ACCESSION_NUMBER, "SH", header->study.accession_number);
    hss_dicom_string(file, MODALITY, "CS", "MR");
    hss_dicom_text(file, MANUFACTURER, "LO", header->system.vendor);
    hss_dicom_text(file, INSTITUTION_NAME, "LO", header->system.institution);
    hss_dicom_text(file, REFERRING_PHYSICIAN, "PN", header->study.physician);
    hss_dicom_text(file, STATION_NAME, "SH", header->system.station);
    hss_dicom_text(file, STUDY_DESCRIPTION, "LO", header->study.description);
    /* Nobody should take a comparison for the result. */
    hss_dicom_text(file, SERIES_DESCRIPTION, "LO",
                   is_result ? description : hss_view_name(image->view));
    hss_dicom_text(file, MODEL_NAME, "LO", header->system.model);
}

static void put_optional(struct hss_dicom *file, enum tag tag, double value)
{
    if (value > 0)
        hss_dicom_measure(file, tag, value);
}

static void put_patient(struct hss_dicom *file, const struct hss_header *header)
{
    static const char *const sexes[] = {"M", "F", "O", NULL};
    hss_dicom_text(file, PATIENT_NAME, "PN", header->patient.name);
    hss_dicom_identifier(file, PATIENT_ID, "LO", header->patient.id);
    hss_dicom_date(file, PATIENT_BIRTH_DATE, header->patient.birth_date);
    hss_dicom_choice(file, PATIENT_SEX, header->patient.sex, sexes);
    put_optional(file, PATIENT_SIZE, header->patient.height_m);
    put_optional(file, PATIENT_WEIGHT, header->patient.weight_kg);
}

/* A list has a value for each contrast, or one for all. 0 if it has none for this image. */
static double for_contrast(const struct hss_dicom_image *image, const struct hss_numbers *numbers)
{
    const struct hss_limit *limit = &image->header->encodings[0].limits[HSS_CONTRAST];
    size_t contrast = image->placement->head->contrast;
    size_t index = numbers->count == 1 ? 0 : contrast - hss_size_min(limit->minimum, contrast);
    return index < numbers->count ? numbers->values[index] : 0;
}

static void put_acquisition(struct hss_dicom *file, const struct hss_dicom_image *image)
{
    static const char *const positions[] = {"HFP", "HFS",  "HFDR", "HFDL", "FFP",
                                            "FFS", "FFDR", "FFDL", NULL};
    const struct hss_header *header = image->header;
    const ISMRMRD_ImageHeader *head = image->placement->head;
    size_t echoes = header->encodings[0].echo_train_length;
    hss_dicom_code(file, BODY_PART, header->study.body_part);
    hss_dicom_string(file, SCANNING_SEQUENCE, "CS", "RM"); /* research mode: MRD does not say */
    hss_dicom_string(file, SEQUENCE_VARIANT, "CS", "NONE");
    hss_dicom_string(file, SCAN_OPTIONS, "CS", "");
    hss_dicom_string(file, ACQUISITION_TYPE, "CS", head->matrix_size[2] > 1 ? "3D" : "2D");
    hss_dicom_text(file, SEQUENCE_NAME, "SH", header->sequence.type);
    hss_dicom_measure(file, SLICE_THICKNESS, image->placement->spacing[2]);
    hss_dicom_measure(file, REPETITION_TIME, for_contrast(image, &header->sequence.tr_ms));
    hss_dicom_measure(file, ECHO_TIME, for_contrast(image, &header->sequence.te_ms));
    put_optional(file, IMAGING_FREQUENCY, header->frequency_hz / 1e6);
    hss_dicom_integer(file, ECHO_NUMBER, head->contrast + 1L);
    put_optional(file, FIELD_STRENGTH, header->system.field_strength_t);
    if (echoes > 0)
        hss_dicom_integer(file, ECHO_TRAIN_LENGTH, (long)echoes);
    else
        hss_dicom_string(file, ECHO_TRAIN_LENGTH, "IS", "");
    hss_dicom_identifier(file, DEVICE_SERIAL_NUMBER, "LO", header->system.serial_number);
    hss_dicom_string(file, SOFTWARE_VERSIONS, "LO", PACKAGE_STRING);
    hss_dicom_text(file, PROTOCOL_NAME, "LO", header->measurement.protocol);
    hss_dicom_string(file, PHASE_ENCODING_DIRECTION, "CS", "COL");
    put_optional(file, FLIP_ANGLE, for_contrast(image, &header->sequence.flip_angle_deg));
    hss_dicom_choice(file, PATIENT_POSITION, header->measurement.patient_position, positions);
}

static void put_relationship(struct hss_dicom *file, const struct hss_dicom_image *image)
{
    const struct hss_placement *placement = image->placement;
    const struct hss_vector *axes = placement->axes;
    struct hss_vector corner =
        hss_vector_add(placement->origin, (double)image->z * placement->spacing[2], axes[2]);
    const double orientation[] = {axes[0].at[0], axes[0].at[1], axes[0].at[2],
                                  axes[1].at[0], axes[1].at[1], axes[1].at[2]};
    double location = hss_vector_dot(corner, hss_vector_cross(axes[0], axes[1]));
    long first_series = strtol(image->header->measurement.series_number, NULL, 10);
    if (first_series < 1 || first_series > MOST_SERIES_NUMBER)
        first_series = 1;

    hss_dicom_string(file, STUDY_INSTANCE_UID, "UI", image->study_uid);
    hss_dicom_string(file, SERIES_INSTANCE_UID, "UI", image->series_uid);
    hss_dicom_identifier(file, STUDY_ID, "SH", image->header->study.id);
    hss_dicom_integer(file, SERIES_NUMBER, first_series + (long)image->series - 1);
    hss_dicom_integer(file, ACQUISITION_NUMBER, placement->head->repetition + 1L);
    hss_dicom_integer(file, INSTANCE_NUMBER, (long)image->instance);
    hss_dicom_decimals(file, IMAGE_POSITION, corner.at, HSS_COUNT(corner.at));
    hss_dicom_decimals(file, IMAGE_ORIENTATION, orientation, HSS_COUNT(orientation));
    hss_dicom_string(file, FRAME_OF_REFERENCE_UID, "UI", image->frame_uid);
    hss_dicom_string(file, IMAGE_LATERALITY, "CS", "");
    hss_dicom_integer(file, TEMPORAL_POSITION, placement->head->phase + 1L);
    hss_dicom_string(file, POSITION_REFERENCE, "LO", "");
    hss_dicom_decimals(file, SLICE_LOCATION, &location, 1);
}

static void put_presentation(struct hss_dicom *file, const struct hss_dicom_image *image)
{
    const struct hss_placement *placement = image->placement;
    const double spacing[] = {placement->spacing[1], placement->spacing[0]}; /* rows' first */
    double window = fmax(2, round(image->window));
    hss_dicom_short(file, SAMPLES_PER_PIXEL, 1);
    hss_dicom_string(file, PHOTOMETRIC_INTERPRETATION, "CS", "MONOCHROME2");
    hss_dicom_short(file, ROWS, placement->head->matrix_size[1]);
    hss_dicom_short(file, COLUMNS, placement->head->matrix_size[0]);
    hss_dicom_decimals(file, PIXEL_SPACING, spacing, HSS_COUNT(spacing));
    hss_dicom_short(file, BITS_ALLOCATED, 16);
    hss_dicom_short(file, BITS_STORED, 16);
    hss_dicom_short(file, HIGH_BIT, 15);
    hss_dicom_short(file, PIXEL_REPRESENTATION, 0);
    hss_dicom_measure(file, WINDOW_CENTER, window / 2);
    hss_dicom_measure(file, WINDOW_WIDTH, window);
}

/* Not Rescale Slope: viewers apply that before they show an image, and many then round tiny
 * magnitudes to zero. */
static void put_value_mapping(struct hss_dicom *file, const struct hss_dicom_image *image)
{
    const double intercept = 0;
    struct hss_dicom units = part_of(file), mapping = part_of(file);
    hss_dicom_string(&units, CODE_VALUE, "SH", "1");
    hss_dicom_string(&units, CODING_SCHEME, "SH", "UCUM");
    hss_dicom_string(&units, CODE_MEANING, "LO", "no units");
    hss_dicom_string(&mapping, LUT_EXPLANATION, "LO", "Reconstructed magnitude");
    hss_dicom_sequence(&mapping, UNITS_CODE_SEQUENCE, &units);
    hss_dicom_string(&mapping, LUT_LABEL, "SH", "MAGNITUDE");
    hss_dicom_short(&mapping, LAST_VALUE_MAPPED, DICOM_BRIGHTEST);
    hss_dicom_short(&mapping, FIRST_VALUE_MAPPED, 0);
    hss_dicom_bytes(&mapping, VALUE_INTERCEPT, "FD", &intercept, sizeof intercept);
    hss_dicom_bytes(&mapping, VALUE_SLOPE, "FD", &image->slope, sizeof image->slope);
    hss_dicom_sequence(file, VALUE_MAPPING_SEQUENCE, &mapping);
}

void hss_dicom_put_image(struct hss_dicom *file, const struct hss_dicom_image *image)
{
    const uint16_t *size = image->placement->head->matrix_size;
    put_opening(file, image);
    put_identification(file, image);
    put_patient(file, image->header);
    put_acquisition(file, image);
    put_relationship(file, image);
    put_presentation(file, image);
    put_value_mapping(file, image);
    hss_dicom_bytes(file, PIXEL_DATA, "OW", image->pixels,
                    sizeof *image->pixels * size[0] * size[1]);
}
