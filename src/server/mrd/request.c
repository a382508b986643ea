#include "server/mrd/request.h"

#include <ismrmrd/version.h>
#include <stdio.h>
#include <string.h>

#include "config.h"

#define QUOTE(number) #number
#define VERSION_TEXT(major, minor, patch) QUOTE(major) "." QUOTE(minor) "." QUOTE(patch)

/* Parsed JSON takes many times the space of its text. */
#define MOST_PARAMETER_BYTES ((size_t)1 << 20)

void hss_mrd_request_init(struct hss_mrd_request *request)
{
    *request = (struct hss_mrd_request){0};
    hss_options_init(&request->options);
}

static void choose_method(struct hss_mrd_request *request, const char *name)
{
    for (enum hss_method method = 0; name && method < HSS_METHOD_COUNT; method++)
        if (strcmp(name, hss_method_names[method]) == 0)
            request->options.recon.method = method;
}

/* Past a byte-order mark and white space. */
static const char *skip_preamble(const char *text)
{
    static const char mark[] = "\xef\xbb\xbf";
    if (strncmp(text, mark, strlen(mark)) == 0)
        text += strlen(mark);
    return text + strspn(text, " \t\r\n");
}

bool hss_mrd_is_parameters(const char *text)
{
    return *skip_preamble(text) == '{';
}

static void note_ignored(struct hss_mrd_request *request, const char *name)
{
    size_t length = strlen(request->ignored);
    snprintf(request->ignored + length, sizeof request->ignored - length, "%s%s",
             length > 0 ? ", " : "", name);
    /* It goes back to the client, which may not survive half a character. */
    for (char *c = request->ignored + length; *c; c++)
        if ((unsigned char)*c < ' ' || (unsigned char)*c > '~')
            *c = '?';
}

/* A scanner sends a field that was left blank as an empty string. */
static bool is_blank(const json_t *value)
{
    return json_is_null(value) || (json_is_string(value) && json_string_length(value) == 0);
}

static bool set_parameters(struct hss_mrd_request *request, json_t *parameters,
                           struct hss_error *error)
{
    static const char *const config_keys[] = {"config", "customconfig"};
    for (size_t i = 0; i < HSS_COUNT(config_keys); i++) {
        choose_method(request, json_string_value(json_object_get(parameters, config_keys[i])));
        json_object_del(parameters, config_keys[i]);
    }
    const char *name;
    json_t *value;
    json_object_foreach(parameters, name, value)
    {
        if (is_blank(value) || strcmp(name, "version") == 0)
            continue;
        if (!hss_option_find(name))
            note_ignored(request, name);
        else if (!hss_options_set_json(&request->options, name, value, error))
            return false;
    }
    return true;
}

static bool read_parameters(struct hss_mrd_request *request, const char *text,
                            struct hss_error *error)
{
    if (strlen(text) > MOST_PARAMETER_BYTES)
        return hss_fail(error, HSS_TOO_LARGE, "the JSON parameters are longer than 1 MiB");
    json_error_t fault;
    json_t *root = json_loads(skip_preamble(text), 0, &fault);
    /* jansson's own message quotes the text, which may hold patient details. */
    if (!root)
        return hss_fail(error, HSS_BAD_OPTION,
                        "the JSON parameters are broken at line %d, column %d", fault.line,
                        fault.column);
    json_t *nested = json_incref(json_object_get(root, "parameters"));
    json_object_del(root, "parameters");
    bool ok = set_parameters(request, root, error) && set_parameters(request, nested, error);
    json_decref(nested);
    json_decref(root);
    return ok;
}

bool hss_mrd_request_read(struct hss_mrd_request *request, enum hss_mrd_id id, const char *text,
                          struct hss_error *error)
{
    if (id != HSS_MRD_CONFIG_NAME && hss_mrd_is_parameters(text))
        return read_parameters(request, text, error);
    if (id != HSS_MRD_TEXT) {
        choose_method(request, text);
        request->asks_for_noise = strstr(text, "NoiseSummaryGadget") != NULL;
    }
    return true;
}

const char *hss_mrd_answer_query(const char *query)
{
    static const struct {
        const char *query, *answer;
    } answers[] = {
        {"gadgetron::version", PACKAGE_VERSION},
        {"gadgetron::info", PACKAGE_STRING},
        {"ismrmrd::version",
         VERSION_TEXT(ISMRMRD_VERSION_MAJOR, ISMRMRD_VERSION_MINOR, ISMRMRD_VERSION_PATCH)},
    };
    for (size_t i = 0; i < HSS_COUNT(answers); i++)
        if (strcmp(query, answers[i].query) == 0)
            return answers[i].answer;
    return "Unknown query";
}
