/* Capitals, digits and some signs, for labelling pictures. */
#ifndef HSSRECON_CLI_FONT_H
#define HSSRECON_CLI_FONT_H

#include <stdbool.h>
#include <stddef.h>

#define FONT_WIDTH ((size_t)5)
#define FONT_HEIGHT ((size_t)7)

/* Small letters are drawn as capitals, and a character with no glyph as a question mark. */
bool font_is_inked(char character, size_t row, size_t column);

#endif
