#include "hssrecon/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const char *const code_names[HSS_CODE_COUNT] = {
    [HSS_OK] = "ok",
    [HSS_BAD_OPTION] = "bad_option",
    [HSS_UNKNOWN_FORMAT] = "unknown_format",
    [HSS_MALFORMED] = "malformed",
    [HSS_AMBIGUOUS] = "ambiguous",
    [HSS_UNSUPPORTED] = "unsupported",
    [HSS_TOO_LARGE] = "too_large",
    [HSS_UNRECOVERABLE] = "unrecoverable",
    [HSS_NOT_FOUND] = "not_found",
    [HSS_CONFLICT] = "conflict",
    [HSS_UNAVAILABLE] = "unavailable",
    [HSS_DISK_FULL] = "disk_full",
    [HSS_OUT_OF_MEMORY] = "out_of_memory",
    [HSS_IO] = "io",
    [HSS_CANCELLED] = "cancelled",
    [HSS_CRASHED] = "crashed",
    [HSS_INTERNAL] = "internal",
};

const char *hss_code_name(enum hss_code code)
{
    return code_names[(unsigned)code < HSS_CODE_COUNT ? code : HSS_INTERNAL];
}

enum hss_code hss_code_from_name(const char *name)
{
    for (enum hss_code code = HSS_OK; code < HSS_CODE_COUNT; code++)
        if (strcmp(name, code_names[code]) == 0)
            return code;
    return HSS_INTERNAL;
}

void hss_error_set(struct hss_error *error, enum hss_code code, const char *format, ...)
{
    /* A copy, because callers add context by passing the old message as an argument. */
    struct hss_error formatted = {.code = code};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(formatted.message, sizeof formatted.message, format, arguments);
    va_end(arguments);
    *error = formatted;
}

static enum hss_code code_from_errno(int number)
{
    switch (number) {
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
        return HSS_DISK_FULL;
    case ENOMEM:
        return HSS_OUT_OF_MEMORY;
    case ENOENT:
        return HSS_NOT_FOUND;
    default:
        return HSS_IO;
    }
}

void hss_error_set_errno(struct hss_error *error, const char *format, ...)
{
    int number = errno;
    char action[sizeof error->message], reason[128];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(action, sizeof action, format, arguments);
    va_end(arguments);
    hss_error_set(error, code_from_errno(number), "%s: %s", action,
                  strerror_r(number, reason, sizeof reason));
}
