/* Reads and writes the options of option_table.c. */
#include "hssrecon/options.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "hssrecon/memory.h"

/* Choices are stored through this type, which GCC and Clang give every such enum. */
_Static_assert(sizeof(enum hss_method) == sizeof(unsigned), "an enum is an unsigned int");

const struct hss_option *hss_option_find(const char *name)
{
    for (size_t i = 0; i < hss_option_count; i++)
        if (strcmp(hss_option_table[i].name, name) == 0)
            return &hss_option_table[i];
    return NULL;
}

void hss_option_describe(const struct hss_option *option, char *text, size_t size)
{
    char choices[128] = "";
    for (size_t i = 0; i < option->choice_count; i++) {
        size_t used = strlen(choices);
        const char *joint = i + 1 == option->choice_count ? " or " : ", ";
        bool has_ratio = option->type == HSS_OPTION_UNDERSAMPLE;
        snprintf(choices + used, sizeof choices - used, "%s%s%s", i > 0 ? joint : "",
                 option->choices[i], has_ratio ? ":R" : "");
    }
    switch (option->type) {
    case HSS_OPTION_CHOICE:
        snprintf(text, size, "%s", choices);
        break;
    case HSS_OPTION_BOOLEAN:
        snprintf(text, size, "true or false");
        break;
    case HSS_OPTION_INTEGER:
        snprintf(text, size, "an integer from %.0f to %.0f", option->minimum, option->maximum);
        break;
    case HSS_OPTION_REAL:
        snprintf(text, size, "a number from %g to %g", option->minimum, option->maximum);
        break;
    case HSS_OPTION_TEXT:
        snprintf(text, size, "UTF-8 text of at most %d bytes", HSS_OPTION_TEXT_LIMIT);
        break;
    case HSS_OPTION_UNDERSAMPLE:
        snprintf(text, size, "none, or %s with R from %g to %g", choices, option->minimum,
                 option->maximum);
        break;
    }
}

static bool parse_choice(const struct hss_option *option, const char *text, size_t length,
                         unsigned *choice)
{
    for (unsigned i = 0; i < option->choice_count; i++) {
        if (strlen(option->choices[i]) == length && !strncmp(option->choices[i], text, length)) {
            *choice = i;
            return true;
        }
    }
    return false;
}

static bool parse_boolean(const char *text, bool *value)
{
    static const char *const words[] = {"false", "true", "0", "1", "no", "yes", "off", "on"};
    for (size_t i = 0; i < HSS_COUNT(words); i++) {
        if (strcasecmp(words[i], *text ? text : "true") == 0) {
            *value = i % 2;
            return true;
        }
    }
    return false;
}

static bool parse_number(const struct hss_option *option, const char *text, double *value)
{
    /* strtod alone would also take spaces, hexadecimal and NaN. */
    const char *allowed = option->type == HSS_OPTION_INTEGER ? "0123456789" : "0123456789+-.eE";
    char *end;
    double number = strtod(text, &end);
    if (end == text || *end || text[strspn(text, allowed)] || number < option->minimum ||
        number > option->maximum)
        return false;
    *value = number;
    return true;
}

static bool parse_integer(const struct hss_option *option, const char *text, uint32_t *value)
{
    double number;
    if (!parse_number(option, text, &number))
        return false;
    *value = (uint32_t)number;
    return true;
}

static bool parse_text(const char *text, char *value)
{
    size_t length = strlen(text);
    json_t *valid_utf8 = length <= HSS_OPTION_TEXT_LIMIT ? json_string(text) : NULL;
    if (!valid_utf8)
        return false;
    json_decref(valid_utf8);
    memcpy(value, text, length + 1);
    return true;
}

static bool parse_undersample(const struct hss_option *option, const char *text,
                              struct hss_options *options)
{
    unsigned pattern = 0;
    double acceleration = 0;
    const char *colon = strchr(text, ':');
    if (colon ? !parse_choice(option, text, (size_t)(colon - text), &pattern) ||
                    !parse_number(option, colon + 1, &acceleration)
              : strcmp(text, "none") != 0)
        return false;
    options->undersample.pattern = pattern;
    options->undersample.acceleration = acceleration;
    return true;
}

static bool parse(const struct hss_option *option, const char *text, struct hss_options *options)
{
    void *member = (char *)options + option->offset;
    switch (option->type) {
    case HSS_OPTION_CHOICE:
        return parse_choice(option, text, strlen(text), member);
    case HSS_OPTION_BOOLEAN:
        return parse_boolean(text, member);
    case HSS_OPTION_INTEGER:
        return parse_integer(option, text, member);
    case HSS_OPTION_REAL:
        return parse_number(option, text, member);
    case HSS_OPTION_TEXT:
        return parse_text(text, member);
    case HSS_OPTION_UNDERSAMPLE:
        return parse_undersample(option, text, options);
    }
    return false;
}

static bool refuse_name(const char *name, struct hss_error *error)
{
    char shown[65];
    snprintf(shown, sizeof shown, "%s", name);
    for (char *c = shown; *c; c++)
        if (*c < ' ' || *c > '~')
            *c = '?';
    return hss_fail(error, HSS_BAD_OPTION, "there is no option named \"%s\"", shown);
}

static bool refuse_value(const struct hss_option *option, struct hss_error *error)
{
    char accepted[192];
    hss_option_describe(option, accepted, sizeof accepted);
    return hss_fail(error, HSS_BAD_OPTION, "option %s must be %s", option->name, accepted);
}

/* `text` is NULL for a value that has no such form. */
static bool set(struct hss_options *options, const char *name, const char *text,
                struct hss_error *error)
{
    const struct hss_option *option = hss_option_find(name);
    if (!option)
        return refuse_name(name, error);
    return (text && parse(option, text, options)) || refuse_value(option, error);
}

bool hss_options_set(struct hss_options *options, const char *name, const char *value,
                     struct hss_error *error)
{
    return set(options, name, value ? value : "", error);
}

bool hss_options_set_json(struct hss_options *options, const char *name, const json_t *value,
                          struct hss_error *error)
{
    char number[32];
    const char *text = NULL;
    if (json_is_string(value) && strlen(json_string_value(value)) == json_string_length(value)) {
        text = json_string_value(value);
    } else if (json_is_boolean(value)) {
        text = json_is_true(value) ? "true" : "false";
    } else if (json_is_number(value)) {
        snprintf(number, sizeof number, "%.17g", json_number_value(value));
        text = number;
    }
    return set(options, name, text, error);
}

bool hss_options_from_json(struct hss_options *options, const json_t *object,
                           struct hss_error *error)
{
    if (!json_is_object(object))
        return hss_fail(error, HSS_BAD_OPTION, "options must be a JSON object");
    const char *name;
    json_t *value;
    json_object_foreach((json_t *)object, name, value)
    {
        if (!hss_options_set_json(options, name, value, error))
            return false;
    }
    return true;
}

static bool is_in_range(const struct hss_option *option, const struct hss_options *options)
{
    const void *member = (const char *)options + option->offset;
    if (option->type == HSS_OPTION_CHOICE)
        return *(const unsigned *)member < option->choice_count;
    if (option->type != HSS_OPTION_INTEGER && option->type != HSS_OPTION_REAL)
        return true;
    double number =
        option->type == HSS_OPTION_REAL ? *(const double *)member : *(const uint32_t *)member;
    return number >= option->minimum && number <= option->maximum;
}

bool hss_settings_check(const struct hss_recon_settings *settings, struct hss_error *error)
{
    struct hss_options options = {.recon = *settings};
    for (size_t i = 0; i < hss_option_count; i++)
        if (!is_in_range(&hss_option_table[i], &options))
            return refuse_value(&hss_option_table[i], error);
    return true;
}

static json_t *value_to_json(const struct hss_option *option, const struct hss_options *options)
{
    const void *member = (const char *)options + option->offset;
    switch (option->type) {
    case HSS_OPTION_CHOICE:
        return json_string(option->choices[*(const unsigned *)member]);
    case HSS_OPTION_BOOLEAN:
        return json_boolean(*(const bool *)member);
    case HSS_OPTION_INTEGER:
        return json_integer(*(const uint32_t *)member);
    case HSS_OPTION_REAL:
        return json_real(*(const double *)member);
    case HSS_OPTION_TEXT:
        return json_string(member);
    case HSS_OPTION_UNDERSAMPLE:
        if (options->undersample.acceleration == 0)
            return json_string("none");
        return json_sprintf("%s:%.15g", option->choices[options->undersample.pattern],
                            options->undersample.acceleration);
    }
    return NULL;
}

json_t *hss_options_to_json(const struct hss_options *options)
{
    json_t *object = json_object();
    for (size_t i = 0; i < hss_option_count; i++) {
        const struct hss_option *option = &hss_option_table[i];
        if (json_object_set_new(object, option->name, value_to_json(option, options)) != 0) {
            json_decref(object);
            return NULL;
        }
    }
    return object;
}

static json_t *type_schema(const struct hss_option *option)
{
    switch (option->type) {
    case HSS_OPTION_CHOICE: {
        json_t *choices = json_array();
        for (size_t i = 0; i < option->choice_count; i++)
            json_array_append_new(choices, json_string(option->choices[i]));
        return json_pack("{ss so}", "type", "string", "enum", choices);
    }
    case HSS_OPTION_BOOLEAN:
        return json_pack("{ss}", "type", "boolean");
    case HSS_OPTION_INTEGER:
        return json_pack("{ss sI sI}", "type", "integer", "minimum", (json_int_t)option->minimum,
                         "maximum", (json_int_t)option->maximum);
    case HSS_OPTION_REAL:
        return json_pack("{ss sf sf}", "type", "number", "minimum", option->minimum, "maximum",
                         option->maximum);
    case HSS_OPTION_TEXT:
        return json_pack("{ss si}", "type", "string", "maxLength", HSS_OPTION_TEXT_LIMIT);
    case HSS_OPTION_UNDERSAMPLE:
        return json_pack("{ss ss}", "type", "string", "pattern", "^(none|[a-z]+:[-+.0-9eE]+)$");
    }
    return NULL;
}

json_t *hss_option_schema(const struct hss_option *option)
{
    struct hss_options defaults;
    hss_options_init(&defaults);
    json_t *schema = type_schema(option);
    if (json_object_set_new(schema, "default", value_to_json(option, &defaults)) == 0 &&
        json_object_set_new(schema, "description", json_string(option->help)) == 0)
        return schema;
    json_decref(schema);
    return NULL;
}
