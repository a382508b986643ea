#include "hssrecon/log.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static atomic_int threshold = HSS_LOG_INFO;

void hss_log_set_level(enum hss_log_level most_verbose)
{
    threshold = most_verbose;
}

static void write_prefix(enum hss_log_level level, char *prefix, size_t size)
{
    /* journald adds the time itself, and reads the level from this prefix. */
    if (getenv("JOURNAL_STREAM")) {
        snprintf(prefix, size, "<%d>", (int)level);
        return;
    }
    static const char *const names[] = {[HSS_LOG_ERROR] = "error",
                                        [HSS_LOG_WARNING] = "warning",
                                        [HSS_LOG_INFO] = "info",
                                        [HSS_LOG_DEBUG] = "debug"};
    time_t now = time(NULL);
    struct tm calendar;
    size_t length = strftime(prefix, size, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&now, &calendar));
    snprintf(prefix + length, size - length, " %s: ", names[level]);
}

void hss_log(enum hss_log_level level, const char *format, ...)
{
    if ((int)level > threshold)
        return;
    char prefix[48], message[1024], escaped[4 * sizeof message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    size_t length = 0;
    for (const unsigned char *c = (const unsigned char *)message; *c; c++) {
        if (*c < ' ' || *c == 0x7f)
            length += (size_t)snprintf(escaped + length, 5, "\\x%02x", *c);
        else
            escaped[length++] = (char)*c;
    }
    write_prefix(level, prefix, sizeof prefix);
    fprintf(stderr, "%s%.*s\n", prefix, (int)length, escaped);
}
