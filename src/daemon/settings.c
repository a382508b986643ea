#include "daemon/settings.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "hssrecon/memory.h"
#include "hssrecon/pool.h"

#define MIB ((uint64_t)1 << 20)
#define LARGEST_SIZE ((uint64_t)1 << 50)
#define DAY ((uint64_t)86400)
#define AT(member) offsetof(struct hss_configuration, member)

// clang-format off
const struct setting hss_settings[] = {
    {"listen", "HOST:PORT", "address for HTTP (127.0.0.1:9020)", AT(listen), SETTING_TEXT, 0, 0},
    {"state-dir", "DIR", "for jobs and results ($STATE_DIRECTORY)", AT(state_dir), SETTING_TEXT, 0, 0},
    {"workers", "N", "worker threads (the usable cores)", AT(workers), SETTING_COUNT, 0, 1024},
    {"memory-budget", "SIZE", "for all running jobs (half of memory)",
     AT(memory_budget), SETTING_SIZE, 16 * MIB, LARGEST_SIZE},
    {"max-upload", "SIZE", "largest upload (64G)", AT(max_upload), SETTING_SIZE, 1024, LARGEST_SIZE},
    {"max-queue", "N", "jobs queued or running (10000)", AT(max_queue), SETTING_COUNT, 1, 100000},
    {"min-free-disk", "SIZE", "space that uploads leave free (5 %, at most 256M)",
     AT(min_free_disk), SETTING_SIZE, 0, LARGEST_SIZE},
    {"retention", "AGE", "delete jobs this long after they end (0: never)",
     AT(retention), SETTING_AGE, 0, 36500 * DAY},
    {"log-level", "LEVEL", "error, warning, info or debug (info)",
     AT(log_level), SETTING_LOG_LEVEL, 0, 0},

    {"token-file", "FILE", "lines of 'submit TOKEN' or 'read TOKEN'", AT(token_file), SETTING_TEXT, 0, 0},
    {"tls-certificate", "FILE", "PEM certificate and chain", AT(tls_certificate), SETTING_TEXT, 0, 0},
    {"tls-key", "FILE", "its PEM key", AT(tls_key), SETTING_TEXT, 0, 0},
    {"allowed-hosts", "LIST", "further names for the Host header", AT(allowed_hosts), SETTING_TEXT, 0, 0},
    {"http-connections", "N", "at once (2000)", AT(http_connections), SETTING_COUNT, 1, 20000},
    {"http-idle-timeout", "SECONDS", "before a silent client is dropped (60)",
     AT(http_idle_timeout), SETTING_SECONDS, 1, DAY},

    {"mrd-listen", "HOST:PORT", "address for the MRD protocol (off)", AT(mrd_listen), SETTING_TEXT, 0, 0},
    {"mrd-allow", "LIST", "addresses and networks that may connect (loopback)",
     AT(mrd_allow), SETTING_TEXT, 0, 0},
    {"mrd-connections", "N", "at once (128)", AT(mrd_connections), SETTING_COUNT, 1, 4096},
    {"mrd-idle-timeout", "SECONDS", "before a silent client is dropped (900)",
     AT(mrd_idle_timeout), SETTING_SECONDS, 1, DAY},

    {"nats", "URL", "join a cluster through this broker (off)", AT(nats), SETTING_SECRET, 0, 0},
    {"node-name", "NAME", "in the cluster (the host name)", AT(node_name), SETTING_TEXT, 0, 0},
    {"nats-user", "NAME", "for the broker", AT(nats_user), SETTING_TEXT, 0, 0},
    {"nats-password", "TEXT", "for that user", AT(nats_password), SETTING_SECRET, 0, 0},
    {"nats-token", "TEXT", "for the broker, in place of a user", AT(nats_token), SETTING_SECRET, 0, 0},
    {"nats-credentials", "FILE", "a JWT and its seed", AT(nats_credentials), SETTING_TEXT, 0, 0},
    {"nats-ca", "FILE", "PEM authority of the broker's certificate", AT(nats_ca), SETTING_TEXT, 0, 0},
    {"nats-certificate", "FILE", "PEM certificate of this node", AT(nats_certificate), SETTING_TEXT, 0, 0},
    {"nats-key", "FILE", "its PEM key", AT(nats_key), SETTING_TEXT, 0, 0},
};
// clang-format on

void hss_configuration_init(struct hss_configuration *configuration)
{
    *configuration = (struct hss_configuration){
        .listen = HSS_DEFAULT_LISTEN,
        .log_level = "info",
        .workers = hss_usable_cores(),
        .memory_budget = hss_usable_memory() / 2,
        .max_upload = (uint64_t)64 << 30,
        .max_queue = 10000,
        .http_connections = 2000,
        .http_idle_timeout = 60,
        .mrd_connections = 128,
        .mrd_idle_timeout = 900,
    };
    /* systemd sets this for a unit with StateDirectory=. */
    const char *state_dir = getenv("STATE_DIRECTORY");
    snprintf(configuration->state_dir, sizeof configuration->state_dir, "%s",
             state_dir ? state_dir : "");
}

static bool is_key(const char *key, const char *given)
{
    while (*key && *key == (*given == '_' ? '-' : tolower((unsigned char)*given)))
        key++, given++;
    return !*key && !*given;
}

const struct setting *hss_setting_find(const char *key, struct hss_error *error)
{
    for (const struct setting *setting = hss_settings; setting < hss_settings + SETTINGS; setting++)
        if (is_key(setting->key, key))
            return setting;
    /* Up to a space only: in `nats-password abc=d`, the rest is a secret. */
    hss_error_set(error, HSS_BAD_OPTION, "unknown setting '%.*s'",
                  (int)hss_size_min(strcspn(key, " \t"), 64), key);
    return NULL;
}

enum hss_log_level hss_log_level_named(const char *name)
{
    return strcasecmp(name, "error") == 0     ? HSS_LOG_ERROR
           : strcasecmp(name, "warning") == 0 ? HSS_LOG_WARNING
           : strcasecmp(name, "info") == 0    ? HSS_LOG_INFO
           : strcasecmp(name, "debug") == 0   ? HSS_LOG_DEBUG
                                              : 0;
}

struct unit {
    const char *name;
    double factor;
};

static const struct unit size_units[] = {
    {"B", 1},     {"K", 0x1p10}, {"KiB", 0x1p10}, {"KB", 1e3}, {"M", 0x1p20}, {"MiB", 0x1p20},
    {"MB", 1e6},  {"G", 0x1p30}, {"GiB", 0x1p30}, {"GB", 1e9}, {"T", 0x1p40}, {"TiB", 0x1p40},
    {"TB", 1e12}, {0},
};
/* No `m`: as an age it could be months. */
static const struct unit time_units[] = {
    {"s", 1},       {"min", 60},        {"h", 3600}, {"hours", 3600}, {"d", DAY}, {"days", DAY},
    {"w", 7 * DAY}, {"weeks", 7 * DAY}, {0},
};

static const struct {
    const struct unit *units;
    const char *expected;
} number_types[] = {
    [SETTING_COUNT] = {NULL, "a whole number"},
    [SETTING_SIZE] = {size_units, "a size such as 512M or 2G, in bytes"},
    [SETTING_SECONDS] = {time_units, "a number of seconds"},
    [SETTING_AGE] = {time_units, "0 or an age with a unit (s, min, h, d or w), in seconds"},
};

/* NaN unless the text is a plain number with, perhaps, one of the type's units. */
static double parse_number(enum setting_type type, const char *text)
{
    char *end;
    double value = strtod(text, &end);
    if (end == text || (size_t)(end - text) != strspn(text, "0123456789."))
        return NAN;
    end += strspn(end, " ");
    if (!*end)
        return strchr(text, '.') || (type == SETTING_AGE && value != 0) ? NAN : value;
    for (const struct unit *unit = number_types[type].units; unit && unit->name; unit++)
        if (strcasecmp(end, unit->name) == 0)
            return ceil(value * unit->factor);
    return NAN;
}

static bool is_number(const struct setting *setting)
{
    return setting->type >= SETTING_COUNT;
}

bool hss_configuration_set(struct hss_configuration *configuration, const char *key,
                           const char *value, struct hss_error *error)
{
    const struct setting *setting = hss_setting_find(key, error);
    if (!setting)
        return false;
    void *member = (char *)configuration + setting->offset;
    if (is_number(setting)) {
        double number = parse_number(setting->type, value);
        if (!(number >= (double)setting->minimum && number <= (double)setting->maximum))
            return hss_fail(error, HSS_BAD_OPTION, "%s must be %s from %" PRIu64 " to %" PRIu64,
                            setting->key, number_types[setting->type].expected, setting->minimum,
                            setting->maximum);
        *(uint64_t *)member = (uint64_t)number;
        return true;
    }
    if (setting->type == SETTING_LOG_LEVEL && !hss_log_level_named(value))
        return hss_fail(error, HSS_BAD_OPTION, "%s must be error, warning, info or debug",
                        setting->key);
    if (strlen(value) >= sizeof(hss_setting_text))
        return hss_fail(error, HSS_BAD_OPTION, "%s is too long", setting->key);
    memcpy(member, value, strlen(value) + 1);
    return true;
}

void hss_configuration_print(const struct hss_configuration *configuration, FILE *stream)
{
    for (const struct setting *setting = hss_settings; setting < hss_settings + SETTINGS;
         setting++) {
        const void *member = (const char *)configuration + setting->offset;
        if (is_number(setting))
            fprintf(stream, "%s = %" PRIu64 "%s\n", setting->key, *(const uint64_t *)member,
                    setting->type == SETTING_AGE ? "s" : "");
        else if (*(const char *)member && setting->type == SETTING_SECRET)
            fprintf(stream, "# %s is set\n", setting->key);
        else if (*(const char *)member)
            fprintf(stream, "%s = %s\n", setting->key, (const char *)member);
    }
}
