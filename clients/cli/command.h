/* A command line, and the commands that act on it. */
#ifndef HSSRECON_CLI_COMMAND_H
#define HSSRECON_CLI_COMMAND_H

#include <stdio.h>

#include "hssrecon/export.h"
#include "hssrecon/options.h"

#define MOST_OUTPUTS 16

/* A command takes the flags of some of these groups. */
enum flag_group {
    FLAGS_COMMON = 1 << 0,
    FLAGS_DAEMON = 1 << 1,
    FLAGS_JOB = 1 << 2,
    FLAGS_LOCAL = 1 << 3,
    FLAGS_OUTPUT = 1 << 4,
    FLAGS_VIEW = 1 << 5,
    FLAGS_WAIT = 1 << 6,
    FLAGS_KEY = 1 << 7,
    FLAGS_LIST = 1 << 8,
    FLAGS_COMPARE = 1 << 9,
    FLAGS_PHANTOM = 1 << 10,
    FLAGS_NEEDS_OUTPUT = 1 << 11, /* not a group: -o must be given */
};

/* Strings point into the command line; one that was not given and has no default is NULL. */
struct invocation {
    const struct command *command; /* NULL if none was named */
    char **operands;
    size_t operand_count;
    const char *outputs[MOST_OUTPUTS];
    size_t output_count;

    bool help, version, json, quiet, wait;
    const char *url, *token_file, *ca_file, *key, *state, *view_name, *noise;
    const char *methods, *masks, *accelerations;
    size_t retry_seconds, limit, image, workers, memory_mib, size, coils, acceleration;

    enum hss_view view;
    struct hss_options options;
    json_t *given_options; /* those on the command line, as text by name */

    /* What the command leaves for main, whether it succeeds or not. */
    json_t *report; /* printed under --json */
    bool denied;    /* by the daemon, or its certificate is not trusted */
};

typedef bool command_action(struct invocation *call, struct hss_error *error);

struct command {
    const char *name, *synopsis, *summary, *details;
    unsigned flags;
    size_t fewest_operands, most_operands;
    command_action *run;
};

command_action command_submit, command_status, command_list, command_cancel, command_delete,
    command_fetch, command_metrics, command_run, command_compare, command_phantom;

/* `commands` ends with a zeroed entry. Free the invocation whatever the outcome. */
bool invocation_parse(struct invocation *call, const struct command *commands, int argc,
                      char **argv, struct hss_error *error);
void invocation_free(struct invocation *call);

/* Fails now, before long work, if `path` could not be written or is one of the inputs. */
bool invocation_check_path(const struct invocation *call, const char *path,
                           struct hss_error *error);
/* The same for each output of images, and its suffix. */
bool invocation_check_outputs(const struct invocation *call, struct hss_error *error);
/* Tells the user of a file that was written from so many images. */
void invocation_announce(const struct invocation *call, const char *path, size_t images);

void flags_print_help(unsigned groups);

#endif
