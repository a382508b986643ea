/* DICOM data elements in explicit VR little endian (PS3.5). Text that comes from a header is made
 * to fit its value representation, or left empty, so that the file is valid whatever it says. */
#ifndef HSSRECON_EXPORT_DICOM_ELEMENT_H
#define HSSRECON_EXPORT_DICOM_ELEMENT_H

#include "hssrecon/memory.h"

#define DICOM_UID_SIZE 65

/* Elements must be added in the order of their tags. After a failure the calls do nothing. */
struct hss_dicom {
    struct hss_buffer bytes;
    struct hss_error *error;
    bool failed;
};

/* A tag is the group and the element, as in 0x00100010. */
void hss_dicom_bytes(struct hss_dicom *file, uint32_t tag, const char *vr, const void *value,
                     size_t length);
/* For text that is known to be valid. */
void hss_dicom_string(struct hss_dicom *file, uint32_t tag, const char *vr, const char *value);
void hss_dicom_short(struct hss_dicom *file, uint32_t tag, uint16_t value);
void hss_dicom_integer(struct hss_dicom *file, uint32_t tag, long value);
void hss_dicom_decimals(struct hss_dicom *file, uint32_t tag, const double *values, size_t count);
/* Empty unless it is positive. */
void hss_dicom_measure(struct hss_dicom *file, uint32_t tag, double value);
/* A sequence of one item. Frees the item. */
void hss_dicom_sequence(struct hss_dicom *file, uint32_t tag, struct hss_dicom *item);

/* SH, LO or PN, cut to length. */
void hss_dicom_text(struct hss_dicom *file, uint32_t tag, const char *vr, const char *text);
/* SH or LO, empty if too long: part of an identifier could be someone else's. */
void hss_dicom_identifier(struct hss_dicom *file, uint32_t tag, const char *vr, const char *text);
/* CS, in capitals. */
void hss_dicom_code(struct hss_dicom *file, uint32_t tag, const char *text);
/* CS: the one of `choices`, which end in NULL, that the text names. */
void hss_dicom_choice(struct hss_dicom *file, uint32_t tag, const char *text,
                      const char *const *choices);
/* From XML's form or DICOM's own. */
void hss_dicom_date(struct hss_dicom *file, uint32_t tag, const char *text);
void hss_dicom_time(struct hss_dicom *file, uint32_t tag, const char *text);

bool hss_dicom_is_uid(const char *text);

/* What a UID is made from. Start from zero; the same bytes give the same UID. */
struct hss_uid_seed {
    uint8_t digest[32];
};

bool hss_uid_seed_add(struct hss_uid_seed *seed, const void *bytes, size_t length,
                      struct hss_error *error);
/* A different UID for each `role`. */
bool hss_uid_derive(char uid[DICOM_UID_SIZE], struct hss_uid_seed seed, const char *role,
                    struct hss_error *error);

#endif
