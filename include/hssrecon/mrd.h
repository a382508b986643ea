/* The MRD (ISMRMRD version 1) stream, in a file or on a socket. A message is a little-endian
 * 16-bit id, a head that gives its size, and a body. Nothing else marks where one ends. */
#ifndef HSSRECON_MRD_H
#define HSSRECON_MRD_H

#include <ismrmrd/ismrmrd.h>

#include "hssrecon/memory.h"

/* Of a header, a configuration, a text, a query or an image's attributes. */
#define HSS_MRD_MOST_TEXT ((size_t)16 << 20)
/* Of an acquisition's or a waveform's body. */
#define HSS_MRD_MOST_SAMPLE_BYTES ((size_t)256 << 20)
#define HSS_MRD_MOST_PIXEL_BYTES ((size_t)64 << 30)
#define HSS_MRD_MOST_CHANNELS 1024
/* This many bytes are always enough to frame a message. */
#define HSS_MRD_LONGEST_HEAD (2 + sizeof(ISMRMRD_AcquisitionHeader))

enum hss_mrd_id {
    HSS_MRD_CONFIG_NAME = 1,
    HSS_MRD_CONFIG_TEXT = 2,
    HSS_MRD_HEADER = 3,
    HSS_MRD_CLOSE = 4,
    HSS_MRD_TEXT = 5,
    HSS_MRD_QUERY = 6,
    HSS_MRD_RESPONSE = 7,
    HSS_MRD_ACQUISITION = 1008,
    HSS_MRD_DEPENDENCY_REPLY = 1019,
    HSS_MRD_IMAGE = 1022,
    HSS_MRD_WAVEFORM = 1026,
};

/* A message is its head, then its annex, then its body. Bodies are not aligned. */
struct hss_mrd_message {
    enum hss_mrd_id id;
    size_t head_size;  /* with the id */
    size_t annex_size; /* an acquisition's trajectory, or an image's attributes */
    size_t body_size;  /* text, which may end in NULs; samples [channel][sample]; or pixels */
    uint64_t offset;   /* of the id in its file; set by a reader */
    union {
        ISMRMRD_AcquisitionHeader acquisition;
        ISMRMRD_ImageHeader image;
        uint64_t correlation; /* of a query or a response */
    };
};

static inline size_t hss_mrd_size(const struct hss_mrd_message *message)
{
    return message->head_size + message->annex_size + message->body_size;
}

/* In the file; or, for a message that came from hss_mrd_frame, from the message's first byte. */
static inline uint64_t hss_mrd_body_offset(const struct hss_mrd_message *message)
{
    return message->offset + message->head_size + message->annex_size;
}

/* `flag` is one of ISMRMRD_AcquisitionFlags, which count from 1. */
static inline uint64_t hss_mrd_flag(int flag)
{
    return (uint64_t)1 << (flag - 1);
}

/* In bytes; 0 for an unknown data type. */
size_t hss_mrd_pixel_size(const ISMRMRD_ImageHeader *head);
/* Over all channels. */
size_t hss_mrd_pixel_count(const ISMRMRD_ImageHeader *head);

/* Reading */

/* Frames the message that starts at `bytes`. While `head_size` comes back above `available`, only
 * that is known: call again with at least so many bytes. The message is whole once hss_mrd_size is
 * at most `available`. Fails on an unknown id, compressed samples or a size past the limits. */
bool hss_mrd_frame(const void *bytes, size_t available, struct hss_mrd_message *message,
                   struct hss_error *error);

/* Walks a file's messages and passes over their bodies, which hss_read_at can fetch later. */
struct hss_mrd_reader;

enum hss_mrd_step {
    HSS_MRD_FAILED,
    HSS_MRD_MESSAGE,
    HSS_MRD_END, /* no further whole message lies within the length */
};

/* Starts at `offset`, where a message must begin. `fd` stays the caller's. */
struct hss_mrd_reader *hss_mrd_reader_create(int fd, uint64_t offset, struct hss_error *error);
void hss_mrd_reader_free(struct hss_mrd_reader *reader);
/* Looks at the file's first `length` bytes only. After HSS_MRD_END it may be called again with a
 * greater length. A close is a message like any other. */
enum hss_mrd_step hss_mrd_reader_next(struct hss_mrd_reader *reader, uint64_t length,
                                      struct hss_mrd_message *message, struct hss_error *error);
/* Where the next message begins. Short of a finished file's length, the file is truncated. */
uint64_t hss_mrd_reader_offset(const struct hss_mrd_reader *reader);

/* The body of a message in a file, with a NUL after it. The caller frees it. */
void *hss_mrd_read_body(int fd, const struct hss_mrd_message *message, struct hss_error *error);

/* Writing. Each call appends one message. After a failure the buffer may end in part of one. */

/* Attributes in a row that share a name become one attribute with several values. */
struct hss_mrd_attribute {
    const char *name, *value;
};

/* `id` is that of a config name, a config text, a header, a text or a dependency reply. */
bool hss_mrd_put_text(struct hss_buffer *stream, enum hss_mrd_id id, const char *text,
                      size_t length, struct hss_error *error);
bool hss_mrd_put_response(struct hss_buffer *stream, uint64_t correlation, const char *text,
                          size_t length, struct hss_error *error);
/* The head gives the counts. `trajectory` may be NULL when it has no dimensions. */
bool hss_mrd_put_acquisition(struct hss_buffer *stream, const ISMRMRD_AcquisitionHeader *head,
                             const float *trajectory, const float complex *samples,
                             struct hss_error *error);
/* All of an image message but its pixels, [channel][z][y][x], which the caller writes next.
 * Fills in the head's version and attribute_string_len. */
bool hss_mrd_put_image_head(struct hss_buffer *stream, const ISMRMRD_ImageHeader *head,
                            const struct hss_mrd_attribute *attributes, size_t count,
                            struct hss_error *error);
bool hss_mrd_put_close(struct hss_buffer *stream, struct hss_error *error);

/* Not a message: the XML in which images and dependency replies carry attributes. */
bool hss_mrd_format_attributes(struct hss_buffer *xml, const struct hss_mrd_attribute *attributes,
                               size_t count, struct hss_error *error);

#endif
