/* Checked sizes and allocation. Everything allocated here is released with free(). */
#ifndef HSSRECON_MEMORY_H
#define HSSRECON_MEMORY_H

#include <stddef.h>
#include <stdint.h>

#include "hssrecon/error.h"

#define HSS_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* These saturate at SIZE_MAX, which every limit and every allocation refuses. */
static inline size_t hss_size_multiply(size_t a, size_t b)
{
    size_t product;
    return __builtin_mul_overflow(a, b, &product) ? SIZE_MAX : product;
}

static inline size_t hss_size_add(size_t a, size_t b)
{
    size_t sum;
    return __builtin_add_overflow(a, b, &sum) ? SIZE_MAX : sum;
}

static inline size_t hss_size_min(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t hss_size_max(size_t a, size_t b)
{
    return a > b ? a : b;
}

static inline size_t hss_size_round_up(size_t size, size_t multiple)
{
    return (size + multiple - 1) / multiple * multiple;
}

/* The machine's bytes, or the limit of this process's control group where that is lower. */
size_t hss_usable_memory(void);

/* Zeroed, and aligned for any vector. A count of zero is allowed. */
void *hss_alloc(size_t count, size_t size, struct hss_error *error);
/* The same, for arrays that are about to be overwritten. */
void *hss_alloc_uncleared(size_t count, size_t size, struct hss_error *error);

/* Returns `array` with room for at least `needed` elements, and updates `capacity`.
 * On failure returns NULL, and `array` is still the caller's. */
void *hss_grow(void *array, size_t *capacity, size_t needed, size_t size, struct hss_error *error);

/* Bytes that grow up to a limit. Start from {.limit = ...}; `data` is kept NUL-terminated. */
struct hss_buffer {
    uint8_t *data;
    size_t length, capacity, limit;
};

bool hss_buffer_append(struct hss_buffer *buffer, const void *bytes, size_t length,
                       struct hss_error *error);
bool hss_buffer_printf(struct hss_buffer *buffer, struct hss_error *error, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Leaves the buffer empty and usable. */
void hss_buffer_free(struct hss_buffer *buffer);

#endif
