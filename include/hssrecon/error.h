/* A function that can fail returns false (or NULL) and describes the cause in its last argument. */
#ifndef HSSRECON_ERROR_H
#define HSSRECON_ERROR_H

#include <stdbool.h>

enum hss_code {
    HSS_OK,
    HSS_BAD_OPTION,     /* an unknown option or setting, or a bad value */
    HSS_UNKNOWN_FORMAT, /* empty, or none of the formats that we read */
    HSS_MALFORMED,      /* truncated, broken, or at odds with itself */
    HSS_AMBIGUOUS,      /* an option would settle it */
    HSS_UNSUPPORTED,    /* sound, but of a kind that we do not reconstruct */
    HSS_TOO_LARGE,      /* past a stated limit */
    HSS_UNRECOVERABLE,  /* the samples cannot give a true image */
    HSS_NOT_FOUND,
    HSS_CONFLICT,
    HSS_UNAVAILABLE, /* try again later: the queue is full, or a peer is away */
    HSS_DISK_FULL,
    HSS_OUT_OF_MEMORY,
    HSS_IO,
    HSS_CANCELLED,
    HSS_CRASHED,
    HSS_INTERNAL,
    HSS_CODE_COUNT,
};

/* Messages reach logs and job lists, so they never quote patient details. */
struct hss_error {
    enum hss_code code;
    char message[512];
};

/* The stable name that clients see. */
const char *hss_code_name(enum hss_code code);
/* HSS_INTERNAL for a name that is not a code's. */
enum hss_code hss_code_from_name(const char *name);

void hss_error_set(struct hss_error *error, enum hss_code code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Takes the code from errno, and appends its description. */
void hss_error_set_errno(struct hss_error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* For `return hss_fail(...)`. Macros, so that analysers see that the value is false. */
#define hss_fail(...) (hss_error_set(__VA_ARGS__), false)
#define hss_fail_errno(...) (hss_error_set_errno(__VA_ARGS__), false)

#endif
