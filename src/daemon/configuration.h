/* The daemon's settings. One table serves the command line, the INI file and --help. */
#ifndef HSSRECON_DAEMON_CONFIGURATION_H
#define HSSRECON_DAEMON_CONFIGURATION_H

#include <limits.h>
#include <stdint.h>
#include <stdio.h>

#include "hssrecon/error.h"

#define HSS_DEFAULT_LISTEN "127.0.0.1:9020"

typedef char hss_setting_text[PATH_MAX];

/* Plain data. Text is empty where it is not set. Sizes are in bytes, and times in seconds. */
struct hss_configuration {
    hss_setting_text listen, state_dir, log_level;
    uint64_t workers, memory_budget, max_upload, max_queue, min_free_disk, retention;

    hss_setting_text token_file, tls_certificate, tls_key, allowed_hosts;
    uint64_t http_connections, http_idle_timeout;

    hss_setting_text mrd_listen, mrd_allow;
    uint64_t mrd_connections, mrd_idle_timeout;

    hss_setting_text nats, node_name, nats_user, nats_password, nats_token, nats_credentials;
    hss_setting_text nats_ca, nats_certificate, nats_key;
};

void hss_configuration_init(struct hss_configuration *configuration);

/* These fail with HSS_BAD_OPTION, and never quote a value: it may be a password. */
bool hss_configuration_set(struct hss_configuration *configuration, const char *key,
                           const char *value, struct hss_error *error);
/* The contents of an INI file. The message starts with the line's number. */
bool hss_configuration_parse(struct hss_configuration *configuration, const char *text,
                             size_t length, struct hss_error *error);

/* As an INI file, with secrets hidden. */
void hss_configuration_print(const struct hss_configuration *configuration, FILE *stream);

enum hss_command {
    HSS_COMMAND_SERVE,
    HSS_COMMAND_PRINT_CONFIGURATION,
    HSS_COMMAND_HELP,
    HSS_COMMAND_VERSION,
};

/* The defaults, then the file that --config names, then the other flags. */
bool hss_configuration_from_arguments(struct hss_configuration *configuration,
                                      enum hss_command *command, int argc, char **argv,
                                      struct hss_error *error);
void hss_configuration_help(FILE *stream);

#endif
