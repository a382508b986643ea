#include "hssrecon/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define VECTOR_ALIGNMENT ((size_t)64)
#define HUGE_PAGE ((size_t)2 << 20)

/* The rest of the file's first line that starts with `prefix`; empty if there is none. */
static void read_line(const char *path, const char *prefix, char *line, int size)
{
    FILE *file = fopen(path, "re");
    bool found = false;
    while (file && !found && fgets(line, size, file))
        found = strncmp(line, prefix, strlen(prefix)) == 0;
    if (file)
        fclose(file);
    size_t length = found ? strcspn(line, "\n") - strlen(prefix) : 0;
    memmove(line, line + strlen(prefix), length);
    line[length] = '\0';
}

size_t hss_usable_memory(void)
{
    size_t physical = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    char group[512], path[sizeof group + 32], limit[32];
    read_line("/proc/self/cgroup", "0::", group, sizeof group);
    snprintf(path, sizeof path, "/sys/fs/cgroup%s/memory.max", group);
    read_line(path, "", limit, sizeof limit);
    size_t allowed = strtoull(limit, NULL, 10); /* 0 for "max" */
    return allowed > 0 ? hss_size_min(allowed, physical) : physical;
}

static void *refuse(size_t bytes, struct hss_error *error)
{
    hss_error_set(error, HSS_OUT_OF_MEMORY, "cannot allocate %zu bytes", bytes);
    return NULL;
}

void *hss_alloc_uncleared(size_t count, size_t size, struct hss_error *error)
{
    size_t bytes = hss_size_max(hss_size_multiply(count, size), 1);
    bool huge = bytes >= HUGE_PAGE;
    void *memory;
    if (bytes > PTRDIFF_MAX || posix_memalign(&memory, huge ? HUGE_PAGE : VECTOR_ALIGNMENT, bytes))
        return refuse(bytes, error);
    /* Faulting a plane in by small pages costs more than transforming it. */
    if (huge)
        madvise(memory, bytes, MADV_HUGEPAGE);
    return memory;
}

void *hss_alloc(size_t count, size_t size, struct hss_error *error)
{
    void *memory = hss_alloc_uncleared(count, size, error);
    return memory ? memset(memory, 0, count * size) : NULL;
}

void *hss_grow(void *array, size_t *capacity, size_t needed, size_t size, struct hss_error *error)
{
    if (array && needed <= *capacity)
        return array;
    size_t count = hss_size_max(hss_size_max(needed, 16), hss_size_multiply(*capacity, 2));
    size_t bytes = hss_size_multiply(count, size);
    void *grown = bytes > PTRDIFF_MAX ? NULL : realloc(array, bytes);
    if (!grown)
        return refuse(bytes, error);
    *capacity = count;
    return grown;
}

bool hss_buffer_append(struct hss_buffer *buffer, const void *bytes, size_t length,
                       struct hss_error *error)
{
    size_t total = hss_size_add(buffer->length, length);
    if (total > buffer->limit)
        return hss_fail(error, HSS_TOO_LARGE, "more than the limit of %zu bytes", buffer->limit);
    uint8_t *data = hss_grow(buffer->data, &buffer->capacity, hss_size_add(total, 1), 1, error);
    if (!data)
        return false;
    if (length > 0)
        memcpy(data + buffer->length, bytes, length);
    data[total] = '\0';
    buffer->data = data;
    buffer->length = total;
    return true;
}

bool hss_buffer_printf(struct hss_buffer *buffer, struct hss_error *error, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        return hss_fail_errno(error, "cannot format text");
    bool ok = hss_buffer_append(buffer, text, (size_t)length, error);
    free(text);
    return ok;
}

void hss_buffer_free(struct hss_buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct hss_buffer){.limit = buffer->limit};
}
