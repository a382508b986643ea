#include "scan/line_reader.h"

#include <stdlib.h>
#include <string.h>

#include "hssrecon/file.h"

#define WINDOW_SIZE ((size_t)64 << 10)
/* Copying so many bytes costs about as much as one more system call. */
#define SMALL ((size_t)4 << 10)

static size_t size_of(const struct hss_line *line)
{
    return (size_t)line->channels * line->samples * sizeof(float complex);
}

static bool move_window(struct hss_line_reader *reader, const struct hss_line *line,
                        const struct hss_line *end, struct hss_error *error)
{
    if (!reader->window && !(reader->window = hss_alloc_uncleared(WINDOW_SIZE, 1, error)))
        return false;
    uint64_t start = line->offset, stop = start + size_of(line);
    for (line++; line < end && line->offset >= stop && line->offset - stop < SMALL &&
                 line->offset + size_of(line) - start <= WINDOW_SIZE;
         line++)
        stop = line->offset + size_of(line);
    reader->window_start = reader->window_end = start;
    if (!hss_read_at(reader->fd, reader->window, stop - start, start, error))
        return false;
    reader->window_end = stop;
    return true;
}

static void flip(const struct hss_line *line, float complex *values)
{
    for (size_t channel = 0; channel < line->channels; channel++, values += line->samples) {
        for (size_t low = 0, high = line->samples - 1u; low < high; low++, high--) {
            float complex swapped = values[low];
            values[low] = values[high];
            values[high] = swapped;
        }
    }
}

float complex *hss_line_reader_get(struct hss_line_reader *reader, const struct hss_line *line,
                                   const struct hss_line *end, struct hss_error *error)
{
    size_t size = size_of(line);
    float complex *values = hss_grow(reader->values, &reader->capacity, size, 1, error);
    if (!values)
        return NULL;
    reader->values = values;
    if (size >= SMALL) {
        if (!hss_read_at(reader->fd, values, size, line->offset, error))
            return NULL;
    } else {
        if ((line->offset < reader->window_start || line->offset + size > reader->window_end) &&
            !move_window(reader, line, end, error))
            return NULL;
        memcpy(values, reader->window + (line->offset - reader->window_start), size);
    }
    if (line->reversed)
        flip(line, values);
    return values;
}

void hss_line_reader_free(struct hss_line_reader *reader)
{
    free(reader->values);
    free(reader->window);
}

double hss_energy(const float complex *values, size_t count)
{
    /* Several sums, so that they vectorise and do not wait for each other. */
    const float *parts = (const float *)values;
    double sums[8] = {0}, total = 0;
    size_t i = 0;
    for (; i + 8 <= 2 * count; i += 8)
#pragma GCC unroll 8
        for (size_t j = 0; j < 8; j++)
            sums[j] += (double)parts[i + j] * parts[i + j];
    for (size_t j = 0; i > 0 && j < 8; j++)
        total += sums[j];
    for (; i < 2 * count; i++)
        total += (double)parts[i] * parts[i];
    return total;
}
