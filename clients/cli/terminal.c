#include "terminal.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <wchar.h>
#include <wctype.h>

#include "hssrecon/clock.h"

#define BAR_CELLS 30
#define REDRAW_SECONDS 0.1
#define ERASE_LINE "\r\033[K"

static bool reorders_text(wchar_t character)
{
    return (character >= 0x202a && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

static void write_escaped(FILE *stream, const char *text)
{
    for (size_t left = strlen(text); left > 0;) {
        wchar_t character = 0;
        size_t length = mbrtowc(&character, text, left, &(mbstate_t){0});
        if (length <= left && iswprint((wint_t)character) && !reorders_text(character)) {
            fwrite(text, 1, length, stream);
        } else {
            fprintf(stream, "\\x%02x", (unsigned char)*text);
            length = 1;
        }
        text += length;
        left -= length;
    }
}

void terminal_line(FILE *stream, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        return;
    write_escaped(stream, text);
    fputc('\n', stream);
    free(text);
}

void terminal_json(const json_t *value)
{
    json_dumpf(value, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
    putchar('\n');
}

void terminal_warnings(const json_t *object)
{
    const json_t *warnings = json_object_get(object, "warnings");
    for (size_t i = 0; i < json_array_size(warnings); i++) {
        const char *warning = json_string_value(json_array_get(warnings, i));
        terminal_line(stderr, "hssrecon: warning: %s", warning ? warning : "");
    }
}

static void draw_bar(double fraction)
{
    char cells[BAR_CELLS + 1] = {0};
    memset(cells, '.', BAR_CELLS);
    memset(cells, '#', (size_t)(fraction * BAR_CELLS));
    fprintf(stderr, ERASE_LINE "[%s] ", cells);
}

void progress_show(struct progress_bar *bar, const char *stage, double fraction,
                   double seconds_left)
{
    fraction = fmin(fmax(fraction, 0), 1);
    bool on_terminal = isatty(STDERR_FILENO);
    double now = hss_clock_steady();
    int tenths = (int)(10 * fraction);
    bool is_stale = on_terminal ? now - bar->drawn_at >= REDRAW_SECONDS : tenths != bar->tenths;
    if (bar->hidden || (bar->drawn && !is_stale))
        return;
    *bar = (struct progress_bar){.drawn = true, .drawn_at = now, .tenths = tenths};

    if (on_terminal)
        draw_bar(fraction);
    fprintf(stderr, "%3d%% ", (int)(100 * fraction));
    write_escaped(stderr, stage);
    if (seconds_left >= 1)
        fprintf(stderr, ", %.0f s left", seconds_left);
    if (!on_terminal)
        fputc('\n', stderr);
    fflush(stderr);
}

void progress_clear(struct progress_bar *bar)
{
    if (bar->drawn && isatty(STDERR_FILENO)) {
        fputs(ERASE_LINE, stderr);
        fflush(stderr);
    }
    bar->drawn = false;
}
