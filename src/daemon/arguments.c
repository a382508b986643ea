/* The command line. */
#include <getopt.h>
#include <string.h>

#include "daemon/settings.h"
#include "hssrecon/file.h"

#define FILE_LIMIT ((size_t)1 << 20)

/* What getopt_long returns: past every character, and a setting's index past FLAG_SETTING. */
enum flag {
    FLAG_CONFIG = 256,
    FLAG_PRINT,
    FLAG_HELP,
    FLAG_VERSION,
    FLAG_SETTING
};

static bool read_file(struct hss_configuration *configuration, const char *path,
                      struct hss_error *error)
{
    struct hss_buffer contents = {.limit = FILE_LIMIT};
    bool ok = hss_file_read(path, &contents, error) &&
              (hss_configuration_parse(configuration, (const char *)contents.data, contents.length,
                                       error) ||
               hss_fail(error, error->code, "%s, %s", path, error->message));
    hss_buffer_free(&contents);
    return ok;
}

static bool fail_argument(const char *problem, const char *argument, struct hss_error *error)
{
    return hss_fail(error, HSS_BAD_OPTION, "%s '%.*s'; see --help", problem,
                    (int)strcspn(argument, "="), argument);
}

bool hss_configuration_from_arguments(struct hss_configuration *configuration,
                                      enum hss_command *command, int argc, char **argv,
                                      struct hss_error *error)
{
    struct option flags[SETTINGS + 5] = {
        [SETTINGS] = {"config", required_argument, NULL, FLAG_CONFIG},
        {"print-config", no_argument, NULL, FLAG_PRINT},
        {"help", no_argument, NULL, FLAG_HELP},
        {"version", no_argument, NULL, FLAG_VERSION},
    };
    for (int i = 0; i < SETTINGS; i++)
        flags[i] = (struct option){hss_settings[i].key, required_argument, NULL, FLAG_SETTING + i};

    const char *file = NULL, *values[SETTINGS] = {0};
    *command = HSS_COMMAND_SERVE;
    optind = 0;
    for (int flag; (flag = getopt_long(argc, argv, "+:h", flags, NULL)) != -1;) {
        if (flag >= FLAG_SETTING)
            values[flag - FLAG_SETTING] = optarg;
        else if (flag == FLAG_CONFIG)
            file = optarg;
        else if (flag == FLAG_PRINT)
            *command = HSS_COMMAND_PRINT_CONFIGURATION;
        else if (flag == FLAG_HELP || flag == 'h')
            *command = HSS_COMMAND_HELP;
        else if (flag == FLAG_VERSION)
            *command = HSS_COMMAND_VERSION;
        else
            return fail_argument(flag == ':' ? "no value for" : "unknown flag", argv[optind - 1],
                                 error);
    }
    if (optind < argc)
        return fail_argument("unexpected argument", argv[optind], error);

    hss_configuration_init(configuration);
    bool ok = !file || read_file(configuration, file, error);
    for (size_t i = 0; ok && i < SETTINGS; i++)
        ok = !values[i] ||
             hss_configuration_set(configuration, hss_settings[i].key, values[i], error);
    return ok;
}

static void print_flag(FILE *stream, const char *name, const char *placeholder, const char *help)
{
    fprintf(stream, "  --%s %-*s %s\n", name, 25 - (int)strlen(name), placeholder, help);
}

void hss_configuration_help(FILE *stream)
{
    fputs("Usage: hssrecond --state-dir DIR [FLAG]...\n"
          "Reconstructs MRI scans that are sent to it over HTTP or the MRD protocol.\n\n",
          stream);
    print_flag(stream, "config", "FILE", "an INI file; flags override it");
    print_flag(stream, "print-config", "", "show the settings as resolved, and exit");
    print_flag(stream, "help", "", "show this, and exit");
    print_flag(stream, "version", "", "show the version, and exit");
    fputs("\nEach of these is also a key of the INI file. Defaults are in brackets.\n", stream);
    for (size_t i = 0; i < SETTINGS; i++)
        print_flag(stream, hss_settings[i].key, hss_settings[i].placeholder, hss_settings[i].help);
}
