/* The INI file. Sections may group the keys, and mean nothing. */
#include <ini.h>
#include <string.h>

#include "daemon/settings.h"

#define LONGEST_LINE 8192

struct parse {
    struct hss_configuration *configuration;
    const char *next, *end;
    int line, failed_line;
    int set_on_line[SETTINGS];
    struct hss_error *error;
};

static bool is_among(char c, const char *set)
{
    return c && strchr(set, c);
}

static const char *fault_of(const char *line, size_t length, size_t room)
{
    if (memchr(line, '\0', length))
        return "the file is not text; save it as UTF-8";
    if (length >= room)
        return "the line is too long";
    /* Pasted from a web page, it would be an unseen part of a path. */
    const char *no_break_space = memmem(line, length, "\xC2\xA0", 2);
    if (no_break_space && !memchr(line, '#', (size_t)(no_break_space - line)))
        return "the line holds a no-break space; use a plain one";
    return NULL;
}

/* inih's own reader would cut a long line in two, and stop at a NUL, without a word. */
static char *read_line(char *line, int size, void *context)
{
    struct parse *parse = context;
    if (parse->next == parse->end || parse->failed_line)
        return NULL;
    parse->line++;
    const char *start = parse->next, *stop = start;
    while (stop < parse->end && !is_among(*stop, "\r\n"))
        stop++;
    bool is_crlf = parse->end - stop >= 2 && stop[0] == '\r' && stop[1] == '\n';
    parse->next = stop + (stop < parse->end) + is_crlf;

    size_t length = (size_t)(stop - start);
    const char *fault = fault_of(start, length, (size_t)size);
    if (fault) {
        hss_error_set(parse->error, HSS_BAD_OPTION, "%s", fault);
        parse->failed_line = parse->line;
        return NULL;
    }
    snprintf(line, (size_t)size, "%.*s", (int)length, start);
    return line;
}

/* Takes away quotes, or else a comment, which starts with # or ; after a space. */
static bool bare_value(const char *value, char bare[LONGEST_LINE], struct hss_error *error)
{
    size_t length = 0;
    if (is_among(*value, "\"'")) {
        const char *close = strchr(value + 1, *value);
        const char *rest = close ? close + 1 + strspn(close + 1, " \t") : NULL;
        if (!rest || (*rest && !is_among(*rest, "#;")))
            return hss_fail(error, HSS_BAD_OPTION, "the quotes do not enclose the value");
        length = (size_t)(close - ++value);
    } else {
        for (size_t i = 0; value[i]; i++) {
            if (is_among(value[i], "#;") && (i == 0 || is_among(value[i - 1], " \t")))
                break;
            length = is_among(value[i], " \t") ? length : i + 1;
        }
    }
    snprintf(bare, LONGEST_LINE, "%.*s", (int)length, value);
    return true;
}

static bool set(struct parse *parse, const char *key, const char *value, struct hss_error *error)
{
    const struct setting *setting = hss_setting_find(key, error);
    if (!setting)
        return false;
    int *earlier = &parse->set_on_line[setting - hss_settings];
    if (*earlier)
        return hss_fail(error, HSS_BAD_OPTION, "%s is also set on line %d", setting->key, *earlier);
    *earlier = parse->line;
    char bare[LONGEST_LINE];
    return bare_value(value, bare, error) &&
           hss_configuration_set(parse->configuration, key, bare, error);
}

static int take_pair(void *context, const char *section, const char *key, const char *value)
{
    (void)section;
    struct parse *parse = context;
    if (!set(parse, key, value, parse->error))
        parse->failed_line = parse->line;
    return !parse->failed_line;
}

bool hss_configuration_parse(struct hss_configuration *configuration, const char *text,
                             size_t length, struct hss_error *error)
{
    ini_max_line = LONGEST_LINE;
    ini_allow_multiline = false;
    ini_allow_inline_comments = false;
    struct parse parse = {
        .configuration = configuration, .next = text, .end = text + length, .error = error};
    int line = ini_parse_stream(read_line, &parse, take_pair, &parse);
    if (line != 0 && line != parse.failed_line)
        return hss_fail(error, HSS_BAD_OPTION, "line %d: expected 'key = value'", line);
    return !parse.failed_line ||
           hss_fail(error, HSS_BAD_OPTION, "line %d: %s", parse.failed_line, error->message);
}
