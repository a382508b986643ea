#include "export/dicom_element.h"

#include <ctype.h>
#include <gnutls/crypto.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#define ITEM_TAG 0xfffee000
#define LONGEST_SHORT_STRING 16
#define LONGEST_LONG_STRING 64
#define DECIMAL_SIZE 17
#define MOST_DECIMALS 6
#define MOST_NAME_CARETS 4
#define MOST_NAME_GROUPS 3
#define UUID_SIZE 16

static void append(struct hss_dicom *file, const void *bytes, size_t length)
{
    file->failed = file->failed || !hss_buffer_append(&file->bytes, bytes, length, file->error);
}

static void append_tag(struct hss_dicom *file, uint32_t tag)
{
    const uint16_t halves[] = {(uint16_t)(tag >> 16), (uint16_t)tag};
    append(file, halves, sizeof halves);
}

static bool is_one_of(const char *vr, const char *list)
{
    return strstr(list, vr) != NULL;
}

void hss_dicom_bytes(struct hss_dicom *file, uint32_t tag, const char *vr, const void *value,
                     size_t length)
{
    bool is_long = is_one_of(vr, "OB OW SQ");
    size_t padded = hss_size_round_up(length, 2);
    if (padded >= (is_long ? UINT32_MAX : UINT16_MAX) && !file->failed)
        file->failed = !hss_fail(file->error, HSS_UNSUPPORTED, "an image is too large for DICOM");
    uint32_t count = (uint32_t)padded;
    append_tag(file, tag);
    append(file, vr, 2);
    append(file, "\0", is_long ? 2 : 0);
    append(file, &count, is_long ? sizeof(uint32_t) : sizeof(uint16_t));
    append(file, value, length);
    append(file, is_one_of(vr, "UI OB") ? "" : " ", padded - length);
}

void hss_dicom_string(struct hss_dicom *file, uint32_t tag, const char *vr, const char *value)
{
    hss_dicom_bytes(file, tag, vr, value, strlen(value));
}

void hss_dicom_short(struct hss_dicom *file, uint32_t tag, uint16_t value)
{
    hss_dicom_bytes(file, tag, "US", &value, sizeof value);
}

void hss_dicom_integer(struct hss_dicom *file, uint32_t tag, long value)
{
    char text[24];
    snprintf(text, sizeof text, "%ld", value);
    hss_dicom_string(file, tag, "IS", text);
}

void hss_dicom_decimals(struct hss_dicom *file, uint32_t tag, const double *values, size_t count)
{
    char text[MOST_DECIMALS * (1 + DECIMAL_SIZE)] = "";
    /* Nine digits, a sign and an exponent fill the 16 characters that a value may have. */
    for (size_t i = 0, length = 0; i < hss_size_min(count, MOST_DECIMALS); i++)
        length += (size_t)snprintf(text + length, 1 + DECIMAL_SIZE, "%s%.9g", i > 0 ? "\\" : "",
                                   values[i] == 0 ? 0 : values[i]);
    hss_dicom_string(file, tag, "DS", text);
}

void hss_dicom_measure(struct hss_dicom *file, uint32_t tag, double value)
{
    hss_dicom_decimals(file, tag, &value, value > 0);
}

void hss_dicom_sequence(struct hss_dicom *file, uint32_t tag, struct hss_dicom *item)
{
    struct hss_dicom items = {
        .bytes = {.limit = SIZE_MAX}, .error = file->error, .failed = item->failed};
    uint32_t length = (uint32_t)item->bytes.length;
    append_tag(&items, ITEM_TAG);
    append(&items, &length, sizeof length);
    append(&items, item->bytes.data, length);
    file->failed |= items.failed;
    hss_dicom_bytes(file, tag, "SQ", items.bytes.data, items.bytes.length);
    hss_buffer_free(&items.bytes);
    hss_buffer_free(&item->bytes);
}

static size_t longest(const char *vr)
{
    return is_one_of(vr, "SH") ? LONGEST_SHORT_STRING : LONGEST_LONG_STRING;
}

/* A name has at most three groups of five parts. */
static void blank_spare_separators(char *name)
{
    for (size_t carets = 0, groups = 1; *name; name++) {
        if ((*name == '^' && ++carets > MOST_NAME_CARETS) ||
            (*name == '=' && ++groups > MOST_NAME_GROUPS))
            *name = ' ';
        if (*name == '=')
            carets = 0;
    }
}

void hss_dicom_text(struct hss_dicom *file, uint32_t tag, const char *vr, const char *text)
{
    size_t length = strnlen(text, longest(vr));
    while (length > 0 && (text[length] & 0xc0) == 0x80) /* inside a UTF-8 character */
        length--;
    char fitted[LONGEST_LONG_STRING + 1] = "";
    /* A backslash would start a second value. */
    for (size_t i = 0; i < length; i++)
        fitted[i] = (char)(text[i] == '\\' ? '/' : iscntrl((unsigned char)text[i]) ? ' ' : text[i]);
    if (is_one_of(vr, "PN"))
        blank_spare_separators(fitted);
    hss_dicom_string(file, tag, vr, fitted);
}

void hss_dicom_identifier(struct hss_dicom *file, uint32_t tag, const char *vr, const char *text)
{
    hss_dicom_text(file, tag, vr, strlen(text) <= longest(vr) ? text : "");
}

void hss_dicom_code(struct hss_dicom *file, uint32_t tag, const char *text)
{
    char code[LONGEST_SHORT_STRING + 1] = "";
    size_t length = strnlen(text, LONGEST_SHORT_STRING);
    for (size_t i = 0; i < length; i++)
        code[i] = (char)toupper((unsigned char)text[i]);
    bool is_valid = strspn(code, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789 _") == strlen(text);
    hss_dicom_string(file, tag, "CS", is_valid ? code : "");
}

void hss_dicom_choice(struct hss_dicom *file, uint32_t tag, const char *text,
                      const char *const *choices)
{
    while (*choices && strcasecmp(*choices, text) != 0)
        choices++;
    hss_dicom_string(file, tag, "CS", *choices ? *choices : "");
}

/* strptime takes single digits, so the length is what tells 20240102 from a six-digit number. */
static bool parse_moment(const char *text, const char *form, ptrdiff_t length, struct tm *moment)
{
    const char *end = strptime(text, form, moment);
    return end && end - text == length && !isdigit((unsigned char)*end);
}

void hss_dicom_date(struct hss_dicom *file, uint32_t tag, const char *text)
{
    struct tm day = {0};
    char value[16] = "";
    if ((parse_moment(text, "%Y-%m-%d", 10, &day) || parse_moment(text, "%Y%m%d", 8, &day)) &&
        day.tm_year >= -900 && day.tm_year < 1100) /* years from 1000 to 2999 */
        strftime(value, sizeof value, "%Y%m%d", &day);
    hss_dicom_string(file, tag, "DA", value);
}

void hss_dicom_time(struct hss_dicom *file, uint32_t tag, const char *text)
{
    struct tm moment = {0};
    char value[16] = "";
    if (parse_moment(text, "%H:%M:%S", 8, &moment) || parse_moment(text, "%H%M%S", 6, &moment))
        strftime(value, sizeof value, "%H%M%S", &moment);
    hss_dicom_string(file, tag, "TM", value);
}

bool hss_dicom_is_uid(const char *text)
{
    if (strlen(text) >= DICOM_UID_SIZE ||
        (strncmp(text, "1.", 2) != 0 && strncmp(text, "2.", 2) != 0))
        return false;
    for (;; text++) {
        size_t digits = strspn(text, "0123456789");
        if (digits == 0 || (digits > 1 && *text == '0'))
            return false;
        text += digits;
        if (*text != '.')
            return *text == '\0';
    }
}

bool hss_uid_seed_add(struct hss_uid_seed *seed, const void *bytes, size_t length,
                      struct hss_error *error)
{
    struct hss_uid_seed key = *seed;
    return gnutls_hmac_fast(GNUTLS_MAC_SHA256, key.digest, sizeof key.digest, bytes, length,
                            seed->digest) == 0 ||
           hss_fail(error, HSS_INTERNAL, "cannot compute a digest");
}

/* Under the root 2.25, a UID is a UUID in decimal. Version 8 is for those made by one's own hash.
 */
bool hss_uid_derive(char uid[DICOM_UID_SIZE], struct hss_uid_seed seed, const char *role,
                    struct hss_error *error)
{
    if (!hss_uid_seed_add(&seed, role, strlen(role), error))
        return false;
    seed.digest[6] = (seed.digest[6] & 0x0f) | 0x80;
    seed.digest[8] = (seed.digest[8] & 0x3f) | 0x80;
    __uint128_t number = 0;
    for (size_t i = 0; i < UUID_SIZE; i++)
        number = number << 8 | seed.digest[i];
    char digits[48] = "", *first = digits + sizeof digits - 1;
    for (; number > 0; number /= 10)
        *--first = (char)('0' + number % 10);
    snprintf(uid, DICOM_UID_SIZE, "2.25.%s", first);
    return true;
}
