/* One line a message on standard error. Patient details never go here. */
#ifndef HSSRECON_LOG_H
#define HSSRECON_LOG_H

/* The values are syslog's. */
enum hss_log_level {
    HSS_LOG_ERROR = 3,
    HSS_LOG_WARNING = 4,
    HSS_LOG_INFO = 6,
    HSS_LOG_DEBUG = 7,
};

void hss_log_set_level(enum hss_log_level most_verbose);

/* Control characters are escaped, so that users' text cannot forge a line. */
void hss_log(enum hss_log_level level, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif
