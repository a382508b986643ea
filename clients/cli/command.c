#include "command.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "files.h"
#include "terminal.h"

/* getopt's codes: a letter, an index into the flags, or one into the job options. */
#define FIRST_FLAG_CODE 0x100
#define FIRST_OPTION_CODE 0x1000
#define LONGEST_NAME 64
#define HELP_INDENT 28
#define HELP_WIDTH 80

#define DEFAULT_METHODS "zero-filled,sake,aloha,paper,fast"
#define DEFAULT_MASKS "uniform,radial,poisson"
#define DEFAULT_ACCELERATIONS "4,6"

enum flag_type {
    FLAG_SWITCH,
    FLAG_TEXT,
    FLAG_NUMBER,
    FLAG_OUTPUT,
};

struct flag {
    const char *name, *value_name;
    enum flag_group group;
    enum flag_type type;
    size_t offset;
    const char *help;
    size_t minimum, maximum;
    char letter;
};

#define SWITCH(member) .type = FLAG_SWITCH, .offset = offsetof(struct invocation, member)
#define TEXT(member) .type = FLAG_TEXT, .offset = offsetof(struct invocation, member)
#define NUMBER(member, least, most)                                                                \
    .type = FLAG_NUMBER, .offset = offsetof(struct invocation, member), .minimum = (least),        \
    .maximum = (most)

static const struct flag flags[] = {
    {"output", "OUT", FLAGS_OUTPUT, FLAG_OUTPUT, .letter = 'o',
     .help = "write this file; may be repeated"},
    {"view", "NAME", FLAGS_VIEW, TEXT(view_name),
     .help = "magnitude (default), zero-filled, mask, reference, error, complex or kspace"},
    {"image", "N", FLAGS_VIEW, NUMBER(image, 0, UINT32_MAX),
     .help = "the image that a .png or .json holds (default 0)"},
    {"wait", NULL, FLAGS_WAIT, SWITCH(wait), .letter = 'w', .help = "wait until the job ends"},
    {"key", "TEXT", FLAGS_KEY, TEXT(key),
     .help = "idempotency key: the same command again gives the same job (default: a random one)"},
    {"state", "LIST", FLAGS_LIST, TEXT(state),
     .help = "only these of queued,running,done,failed,cancelled"},
    {"limit", "N", FLAGS_LIST, NUMBER(limit, 0, UINT32_MAX),
     .help = "at most so many jobs, or 0 for all (default 100)"},
    {"methods", "LIST", FLAGS_COMPARE, TEXT(methods), .help = "default " DEFAULT_METHODS},
    {"masks", "LIST", FLAGS_COMPARE, TEXT(masks), .help = "default " DEFAULT_MASKS},
    {"accelerations", "LIST", FLAGS_COMPARE, TEXT(accelerations),
     .help = "default " DEFAULT_ACCELERATIONS},
    {"size", "N", FLAGS_PHANTOM, NUMBER(size, 32, 1024), .help = "matrix size (default 256)"},
    {"coils", "N", FLAGS_PHANTOM, NUMBER(coils, 1, 128), .help = "coils (default 12)"},
    {"acceleration", "R", FLAGS_PHANTOM, NUMBER(acceleration, 1, 16),
     .help = "keep every R-th line and 24 central ones; 1 keeps all (default 4)"},
    {"noise", "FILE", FLAGS_LOCAL, TEXT(noise),
     .help = "the earlier measurement that the scan names for its noise"},
    {"workers", "N", FLAGS_LOCAL, NUMBER(workers, 1, 1024),
     .help = "worker threads (default: the usable cores)"},
    {"memory", "MIB", FLAGS_LOCAL, NUMBER(memory_mib, 1, UINT32_MAX),
     .help = "memory budget (default: half of the machine's)"},
    {"url", "URL", FLAGS_DAEMON, TEXT(url),
     .help = "the daemon (default $HSSRECON_URL, or http://127.0.0.1:9020)"},
    {"token-file", "FILE", FLAGS_DAEMON, TEXT(token_file),
     .help = "holds the bearer token (default: the token in $HSSRECON_TOKEN)"},
    {"ca-file", "FILE", FLAGS_DAEMON, TEXT(ca_file),
     .help = "certificates to trust (default $HSSRECON_CA_FILE, or the system's)"},
    {"retry", "SECONDS", FLAGS_DAEMON, NUMBER(retry_seconds, 0, UINT32_MAX),
     .help = "how long to keep trying a daemon that is busy or has gone away (default 60)"},
    {"json", NULL, FLAGS_COMMON, SWITCH(json), .help = "print the outcome as one JSON object"},
    {"quiet", NULL, FLAGS_COMMON, SWITCH(quiet), .letter = 'q', .help = "show no progress"},
    {"help", NULL, FLAGS_COMMON, SWITCH(help), .letter = 'h', .help = "show this help"},
    {"version", NULL, FLAGS_COMMON, SWITCH(version), .help = "show the version"},
};

/* As it is written on a command line, with hyphens. */
static void spell_option(char spelling[LONGEST_NAME], const struct hss_option *option)
{
    snprintf(spelling, LONGEST_NAME, "%s", option->name);
    for (char *underscore = spelling; (underscore = strchr(underscore, '_'));)
        *underscore = '-';
}

/* Job options are known by both spellings; `spellings` has room for one of each. */
static void list_long_options(struct option *list, char (*spellings)[LONGEST_NAME])
{
    for (size_t i = 0; i < HSS_COUNT(flags); i++)
        *list++ = (struct option){flags[i].name,
                                  flags[i].type == FLAG_SWITCH ? no_argument : required_argument,
                                  NULL, FIRST_FLAG_CODE + (int)i};
    for (size_t i = 0; i < hss_option_count; i++) {
        const struct hss_option *option = &hss_option_table[i];
        int value = option->type == HSS_OPTION_BOOLEAN ? optional_argument : required_argument;
        spell_option(spellings[i], option);
        *list++ = (struct option){spellings[i], value, NULL, FIRST_OPTION_CODE + (int)i};
        *list++ = (struct option){option->name, value, NULL, FIRST_OPTION_CODE + (int)i};
    }
}

static bool set_flag(struct invocation *call, const struct flag *flag, const char *value,
                     struct hss_error *error)
{
    void *member = (char *)call + flag->offset;
    if (flag->type == FLAG_SWITCH) {
        *(bool *)member = true;
    } else if (flag->type == FLAG_TEXT) {
        *(const char **)member = value;
    } else if (flag->type == FLAG_OUTPUT) {
        if (call->output_count == MOST_OUTPUTS)
            return hss_fail(error, HSS_BAD_OPTION, "at most %d outputs are allowed", MOST_OUTPUTS);
        call->outputs[call->output_count++] = value;
    } else {
        char *end;
        size_t number = *(size_t *)member = strtoul(value, &end, 10);
        if (end == value || *end || number < flag->minimum || number > flag->maximum)
            return hss_fail(error, HSS_BAD_OPTION, "--%s takes a whole number from %zu to %zu",
                            flag->name, flag->minimum, flag->maximum);
    }
    return true;
}

static bool set_job_option(struct invocation *call, const char *name, const char *value,
                           struct hss_error *error)
{
    if (!hss_options_set(&call->options, name, value, error))
        return false;
    return json_object_set_new(call->given_options, name, json_string(value ? value : "true")) ==
               0 ||
           hss_fail(error, HSS_BAD_OPTION, "--%s takes text in UTF-8", name);
}

/* NULL for a code that is no flag's. */
static const struct flag *flag_of(int code)
{
    for (size_t i = 0; i < HSS_COUNT(flags); i++)
        if (code == FIRST_FLAG_CODE + (int)i || code == flags[i].letter)
            return &flags[i];
    return NULL;
}

/* Sets given[i] for each of the flags that it meets. */
static bool read_flags(struct invocation *call, const struct option *long_options, bool *given,
                       int argc, char **argv, struct hss_error *error)
{
    for (int code; (code = getopt_long(argc, argv, ":o:wqh", long_options, NULL)) != -1;) {
        const struct flag *flag = flag_of(code);
        bool ok;
        if (flag) {
            ok = given[flag - flags] = set_flag(call, flag, optarg, error);
        } else if (code >= FIRST_OPTION_CODE) {
            ok = set_job_option(call, hss_option_table[code - FIRST_OPTION_CODE].name, optarg,
                                error);
        } else if (code == ':') {
            ok = hss_fail(error, HSS_BAD_OPTION, "%s needs a value", argv[optind - 1]);
        } else if (optopt > 0 && optopt < FIRST_FLAG_CODE) {
            ok = hss_fail(error, HSS_BAD_OPTION, "unknown option -%c", optopt);
        } else {
            ok = hss_fail(error, HSS_BAD_OPTION, "unknown option %s", argv[optind - 1]);
        }
        if (!ok)
            return false;
    }
    return true;
}

static bool check_usage(const struct invocation *call, const bool *given, struct hss_error *error)
{
    const struct command *command = call->command;
    for (size_t i = 0; i < HSS_COUNT(flags); i++)
        if (given[i] && !(flags[i].group & (command->flags | FLAGS_COMMON)))
            return hss_fail(error, HSS_BAD_OPTION, "%s takes no --%s", command->name,
                            flags[i].name);
    const char *option = json_object_iter_key(json_object_iter(call->given_options));
    if (option && !(command->flags & FLAGS_JOB))
        return hss_fail(error, HSS_BAD_OPTION, "%s takes no --%s", command->name, option);
    if (call->operand_count < command->fewest_operands ||
        call->operand_count > command->most_operands ||
        (command->flags & FLAGS_NEEDS_OUTPUT && call->output_count == 0))
        return hss_fail(error, HSS_BAD_OPTION, "usage: hssrecon %s %s", command->name,
                        command->synopsis);
    return true;
}

/* Sees to it that a new job makes the view that is to be saved, so that no work is in vain. */
static bool provide_view(struct invocation *call, struct hss_error *error)
{
    if (!hss_view_from_name(call->view_name, &call->view, error))
        return false;
    if (!(call->command->flags & FLAGS_JOB))
        return true;
    if (call->view == HSS_VIEW_COMPLEX || call->view == HSS_VIEW_KSPACE)
        return set_job_option(call, call->view_name, NULL, error);
    if ((call->view == HSS_VIEW_REFERENCE || call->view == HSS_VIEW_ERROR) &&
        call->options.undersample.acceleration == 0)
        return hss_fail(error, HSS_BAD_OPTION, "--view %s needs --undersample", call->view_name);
    return true;
}

static bool find_command(struct invocation *call, const struct command *commands, char **words,
                         size_t count, struct hss_error *error)
{
    if (count > 0 && strcmp(*words, "help") == 0) {
        call->help = true;
        words++;
        count--;
    }
    if (count == 0)
        return call->help || call->version || hss_fail(error, HSS_BAD_OPTION, "name a command");
    for (; commands->name; commands++) {
        if (strcmp(commands->name, *words) == 0) {
            call->command = commands;
            call->operands = words + 1;
            call->operand_count = count - 1;
            return true;
        }
    }
    return hss_fail(error, HSS_BAD_OPTION, "unknown command '%s'", *words);
}

bool invocation_parse(struct invocation *call, const struct command *commands, int argc,
                      char **argv, struct hss_error *error)
{
    *call = (struct invocation){.view_name = hss_view_name(HSS_VIEW_MAGNITUDE),
                                .methods = DEFAULT_METHODS,
                                .masks = DEFAULT_MASKS,
                                .accelerations = DEFAULT_ACCELERATIONS,
                                .retry_seconds = 60,
                                .limit = 100,
                                .size = 256,
                                .coils = 12,
                                .acceleration = 4,
                                .given_options = json_object()};
    hss_options_init(&call->options);
    bool given[HSS_COUNT(flags)] = {0};
    struct option *long_options =
        hss_alloc(HSS_COUNT(flags) + 2 * hss_option_count + 1, sizeof *long_options, error);
    char(*spellings)[LONGEST_NAME] = hss_alloc(hss_option_count, sizeof *spellings, error);
    bool ok = long_options && spellings;
    if (ok)
        list_long_options(long_options, spellings);
    ok = ok && read_flags(call, long_options, given, argc, argv, error) &&
         find_command(call, commands, argv + optind, (size_t)(argc - optind), error) &&
         (call->help || call->version ||
          (check_usage(call, given, error) && provide_view(call, error)));
    free(spellings);
    free(long_options);
    return ok;
}

void invocation_free(struct invocation *call)
{
    json_decref(call->given_options);
    json_decref(call->report);
}

bool invocation_check_path(const struct invocation *call, const char *path, struct hss_error *error)
{
    bool is_input = call->noise && input_is_at(call->noise, path);
    for (size_t i = 0; i < call->operand_count; i++)
        is_input |= input_is_at(call->operands[i], path);
    if (is_input)
        return hss_fail(error, HSS_BAD_OPTION, "writing %s would destroy the scan", path);
    return output_check(path, error);
}

bool invocation_check_outputs(const struct invocation *call, struct hss_error *error)
{
    bool ok = true;
    for (size_t i = 0; ok && i < call->output_count; i++)
        ok = hss_format_of(call->outputs[i], error) &&
             invocation_check_path(call, call->outputs[i], error);
    return ok;
}

void invocation_announce(const struct invocation *call, const char *path, size_t images)
{
    struct hss_error ignored;
    const struct hss_format *format = hss_format_of(path, &ignored);
    if (call->quiet)
        return;
    if (format && format->one_image && images > 1)
        terminal_line(stderr, "Wrote %s with image %zu; --image chooses from 0 to %zu", path,
                      call->image, images - 1);
    else
        terminal_line(stderr, "Wrote %s", path);
}

/* Continues a line that has `column` characters, and wraps the text under the indent. */
static void print_help_text(int column, const char *text)
{
    while (*text) {
        if (column >= HELP_INDENT) {
            putchar('\n');
            column = 0;
        }
        int length = (int)strlen(text);
        if (length > HELP_WIDTH - HELP_INDENT) {
            const char *space = memrchr(text, ' ', HELP_WIDTH - HELP_INDENT + 1);
            length = space ? (int)(space - text) : (int)strcspn(text, " ");
        }
        column += printf("%*s%.*s", HELP_INDENT - column, "", length, text);
        text += length + (text[length] == ' ');
    }
    putchar('\n');
}

static void print_job_option(const struct hss_option *option)
{
    char spelling[LONGEST_NAME], accepted[256], text[1024];
    spell_option(spelling, option);
    hss_option_describe(option, accepted, sizeof accepted);
    json_t *schema = hss_option_schema(option);
    char *fallback =
        json_dumps(json_object_get(schema, "default"), JSON_ENCODE_ANY | JSON_REAL_PRECISION(6));
    snprintf(text, sizeof text, "%s (%s; default %s)", option->help, accepted,
             fallback ? fallback : "none");
    const char *value = option->type == HSS_OPTION_BOOLEAN ? "[=VALUE]" : " VALUE";
    print_help_text(printf("      --%s%s ", spelling, value), text);
    free(fallback);
    json_decref(schema);
}

void flags_print_help(unsigned groups)
{
    puts("\nOptions:");
    for (const struct flag *flag = flags; flag < flags + HSS_COUNT(flags); flag++) {
        if (!(flag->group & (groups | FLAGS_COMMON)))
            continue;
        int column = flag->letter ? printf("  -%c, ", flag->letter) : printf("      ");
        column += printf("--%s %s", flag->name, flag->value_name ? flag->value_name : "");
        print_help_text(column, flag->help);
    }
    if (groups & FLAGS_JOB) {
        puts("\nJob options:");
        for (size_t i = 0; i < hss_option_count; i++)
            print_job_option(&hss_option_table[i]);
    }
}
