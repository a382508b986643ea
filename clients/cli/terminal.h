/* What the user sees. Text from a server or a file is shown, and never obeyed by the terminal. */
#ifndef HSSRECON_CLI_TERMINAL_H
#define HSSRECON_CLI_TERMINAL_H

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

/* Writes one line, with whatever is not printable UTF-8 escaped. */
void terminal_line(FILE *stream, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* To standard output, in ASCII. */
void terminal_json(const json_t *value);
/* Each of an object's `warnings`, to standard error. */
void terminal_warnings(const json_t *object);

/* On standard error: a bar on a terminal, and elsewhere a line for each tenth of the way.
 * Start from {.hidden = ...}. */
struct progress_bar {
    bool hidden, drawn;
    double drawn_at;
    int tenths;
};

/* `seconds_left` is NaN where it is unknown. */
void progress_show(struct progress_bar *bar, const char *stage, double fraction,
                   double seconds_left);
/* Call before any other output. The bar can be shown again. */
void progress_clear(struct progress_bar *bar);

#endif
