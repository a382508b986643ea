#include <stdlib.h>

#include "hssrecon/file.h"
#include "hssrecon/mrd.h"

#define WINDOW_SIZE ((size_t)64 << 10)
/* Copying a message of this size costs about as much as one more system call. */
#define SMALL_MESSAGE ((size_t)4 << 10)

struct hss_mrd_reader {
    int fd;
    uint64_t offset;
    size_t last_size;
    uint64_t window_offset;
    size_t window_length;
    uint8_t window[WINDOW_SIZE];
};

struct hss_mrd_reader *hss_mrd_reader_create(int fd, uint64_t offset, struct hss_error *error)
{
    struct hss_mrd_reader *reader = hss_alloc_uncleared(1, sizeof *reader, error);
    if (reader) {
        reader->fd = fd;
        reader->offset = reader->window_offset = offset;
        reader->last_size = reader->window_length = 0;
    }
    return reader;
}

void hss_mrd_reader_free(struct hss_mrd_reader *reader)
{
    free(reader);
}

uint64_t hss_mrd_reader_offset(const struct hss_mrd_reader *reader)
{
    return reader->offset;
}

/* Small messages are read many at a time; of large ones, only the heads. */
static bool move_window(struct hss_mrd_reader *reader, uint64_t remaining, struct hss_error *error)
{
    size_t wanted = reader->last_size < SMALL_MESSAGE ? WINDOW_SIZE : HSS_MRD_LONGEST_HEAD;
    reader->window_offset = reader->offset;
    reader->window_length = hss_size_min(wanted, remaining);
    if (hss_read_at(reader->fd, reader->window, reader->window_length, reader->offset, error))
        return true;
    reader->window_length = 0;
    return false;
}

enum hss_mrd_step hss_mrd_reader_next(struct hss_mrd_reader *reader, uint64_t length,
                                      struct hss_mrd_message *message, struct hss_error *error)
{
    if (length <= reader->offset)
        return HSS_MRD_END;
    uint64_t remaining = length - reader->offset;
    size_t available = hss_size_min(remaining, HSS_MRD_LONGEST_HEAD);
    if (reader->offset + available > reader->window_offset + reader->window_length &&
        !move_window(reader, remaining, error))
        return HSS_MRD_FAILED;
    const uint8_t *bytes = reader->window + (reader->offset - reader->window_offset);
    if (!hss_mrd_frame(bytes, available, message, error))
        return HSS_MRD_FAILED;
    if (hss_mrd_size(message) > remaining)
        return HSS_MRD_END;
    message->offset = reader->offset;
    reader->last_size = hss_mrd_size(message);
    reader->offset += reader->last_size;
    return HSS_MRD_MESSAGE;
}

void *hss_mrd_read_body(int fd, const struct hss_mrd_message *message, struct hss_error *error)
{
    char *body = hss_alloc_uncleared(message->body_size + 1, 1, error);
    if (!body || !hss_read_at(fd, body, message->body_size, hss_mrd_body_offset(message), error)) {
        free(body);
        return NULL;
    }
    body[message->body_size] = '\0';
    return body;
}
