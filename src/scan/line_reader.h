/* Fetches lines' samples from the file. */
#ifndef HSSRECON_SCAN_LINE_READER_H
#define HSSRECON_SCAN_LINE_READER_H

#include "scan/scan.h"

/* Start from {.fd = ...}. For one thread at a time. */
struct hss_line_reader {
    int fd;
    float complex *values;
    size_t capacity;
    uint8_t *window;
    uint64_t window_start, window_end;
};

/* Returns [channel][sample], flipped if the line is reversed, and valid until the next call. Small
 * lines up to `end` that follow this one in the file are read along with it. */
float complex *hss_line_reader_get(struct hss_line_reader *reader, const struct hss_line *line,
                                   const struct hss_line *end, struct hss_error *error);
void hss_line_reader_free(struct hss_line_reader *reader);

/* Whether a sample is other than zero in any channel. */
static inline bool hss_sample_is_acquired(const struct hss_line *line, const float complex *values,
                                          size_t sample)
{
    for (size_t channel = 0; channel < line->channels; channel++)
        if (values[channel * line->samples + sample] != 0)
            return true;
    return false;
}

/* The sum of squares, which is finite unless a value is not. */
double hss_energy(const float complex *values, size_t count);

#endif
