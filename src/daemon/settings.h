/* The table of settings. */
#ifndef HSSRECON_DAEMON_SETTINGS_H
#define HSSRECON_DAEMON_SETTINGS_H

#include "daemon/configuration.h"
#include "hssrecon/log.h"

enum setting_type {
    SETTING_TEXT,
    SETTING_SECRET,
    SETTING_LOG_LEVEL,
    SETTING_COUNT,
    SETTING_SIZE,
    SETTING_SECONDS,
    SETTING_AGE, /* needs a unit, since a guess would delete jobs */
};

struct setting {
    const char *key, *placeholder, *help;
    size_t offset; /* in struct hss_configuration */
    enum setting_type type;
    uint64_t minimum, maximum;
};

#define SETTINGS 28

extern const struct setting hss_settings[SETTINGS];

/* Case does not matter, and _ may stand for -. */
const struct setting *hss_setting_find(const char *key, struct hss_error *error);
/* 0 for a name that is not a level's. */
enum hss_log_level hss_log_level_named(const char *name);

#endif
