/* Where a message ends. Every size in a stream passes through here and is held to its limit. */
#include <string.h>

#include "mrd/wire.h"

#define WAVEFORM_HEAD_SIZE 40
#define WAVEFORM_SAMPLES_AT 28
#define WAVEFORM_CHANNELS_AT 30

static uint64_t number_at(const uint8_t *bytes, size_t size)
{
    uint64_t number = 0;
    memcpy(&number, bytes, size);
    return number;
}

/* Without the id. SIZE_MAX for an id that we do not know. */
static size_t head_size_of(enum hss_mrd_id id)
{
    switch (id) {
    case HSS_MRD_CONFIG_NAME:
    case HSS_MRD_CLOSE:
        return 0;
    case HSS_MRD_CONFIG_TEXT:
    case HSS_MRD_HEADER:
    case HSS_MRD_TEXT:
        return sizeof(uint32_t);
    case HSS_MRD_QUERY:
        return 3 * sizeof(uint64_t);
    case HSS_MRD_RESPONSE:
        return 2 * sizeof(uint64_t);
    case HSS_MRD_DEPENDENCY_REPLY:
        return sizeof(uint64_t);
    case HSS_MRD_ACQUISITION:
        return sizeof(ISMRMRD_AcquisitionHeader);
    case HSS_MRD_IMAGE:
        return sizeof(ISMRMRD_ImageHeader) + sizeof(uint64_t);
    case HSS_MRD_WAVEFORM:
        return WAVEFORM_HEAD_SIZE;
    }
    return SIZE_MAX;
}

static bool check_size(size_t size, size_t limit, const char *what, struct hss_error *error)
{
    return size <= limit ||
           hss_fail(error, HSS_TOO_LARGE, "%s declares %zu bytes, past the limit of %zu MiB", what,
                    size, limit >> 20);
}

static bool frame_text(struct hss_mrd_message *message, uint64_t length, struct hss_error *error)
{
    message->body_size = length;
    return check_size(length, HSS_MRD_MOST_TEXT,
                      message->id == HSS_MRD_HEADER ? "the XML header" : "a text message", error);
}

bool hss_mrd_check_acquisition(const ISMRMRD_AcquisitionHeader *head, struct hss_error *error)
{
    if (head->flags & hss_mrd_flag(ISMRMRD_ACQ_COMPRESSION1))
        return hss_fail(error, HSS_UNSUPPORTED,
                        "the samples are compressed with ZFP (flag 53); send them uncompressed");
    if (head->flags & hss_mrd_flag(ISMRMRD_ACQ_COMPRESSION2))
        return hss_fail(error, HSS_UNSUPPORTED,
                        "the samples are compressed by bit-packing (flag 54); send them "
                        "uncompressed");
    if (head->active_channels > HSS_MRD_MOST_CHANNELS)
        return hss_fail(error, HSS_TOO_LARGE,
                        "an acquisition has %u channels, past the limit of %d",
                        head->active_channels, HSS_MRD_MOST_CHANNELS);
    return check_size(hss_mrd_trajectory_size(head) + hss_mrd_samples_size(head),
                      HSS_MRD_MOST_SAMPLE_BYTES, "an acquisition", error);
}

static bool frame_acquisition(struct hss_mrd_message *message, const uint8_t *bytes,
                              struct hss_error *error)
{
    memcpy(&message->acquisition, bytes, sizeof message->acquisition);
    message->annex_size = hss_mrd_trajectory_size(&message->acquisition);
    message->body_size = hss_mrd_samples_size(&message->acquisition);
    return hss_mrd_check_acquisition(&message->acquisition, error);
}

static bool frame_image(struct hss_mrd_message *message, const uint8_t *bytes,
                        struct hss_error *error)
{
    ISMRMRD_ImageHeader *head = &message->image;
    memcpy(head, bytes, sizeof *head);
    size_t pixel_size = hss_mrd_pixel_size(head);
    if (pixel_size == 0)
        return hss_fail(error, HSS_MALFORMED, "an image has the unknown data type %u",
                        head->data_type);
    message->annex_size = number_at(bytes + sizeof *head, sizeof(uint64_t));
    message->body_size = hss_size_multiply(hss_mrd_pixel_count(head), pixel_size);
    return check_size(message->annex_size, HSS_MRD_MOST_TEXT, "an image's attribute text", error) &&
           check_size(message->body_size, HSS_MRD_MOST_PIXEL_BYTES, "an image", error);
}

static bool frame_waveform(struct hss_mrd_message *message, const uint8_t *bytes,
                           struct hss_error *error)
{
    message->body_size = sizeof(uint32_t) *
                         number_at(bytes + WAVEFORM_SAMPLES_AT, sizeof(uint16_t)) *
                         number_at(bytes + WAVEFORM_CHANNELS_AT, sizeof(uint16_t));
    return check_size(message->body_size, HSS_MRD_MOST_SAMPLE_BYTES, "a waveform", error);
}

static bool frame_head(struct hss_mrd_message *message, const uint8_t *head, size_t size,
                       struct hss_error *error)
{
    const size_t word = sizeof(uint64_t);
    switch (message->id) {
    case HSS_MRD_CLOSE:
        break;
    case HSS_MRD_CONFIG_NAME:
        message->body_size = MRD_CONFIG_NAME_SIZE;
        break;
    case HSS_MRD_CONFIG_TEXT:
    case HSS_MRD_HEADER:
    case HSS_MRD_TEXT:
    case HSS_MRD_DEPENDENCY_REPLY:
        return frame_text(message, number_at(head, size), error);
    case HSS_MRD_QUERY:
    case HSS_MRD_RESPONSE:
        message->correlation = number_at(head + size - 2 * word, word);
        return frame_text(message, number_at(head + size - word, word), error);
    case HSS_MRD_ACQUISITION:
        return frame_acquisition(message, head, error);
    case HSS_MRD_IMAGE:
        return frame_image(message, head, error);
    case HSS_MRD_WAVEFORM:
        return frame_waveform(message, head, error);
    }
    return true;
}

bool hss_mrd_frame(const void *bytes, size_t available, struct hss_mrd_message *message,
                   struct hss_error *error)
{
    message->head_size = MRD_ID_SIZE;
    message->annex_size = message->body_size = message->offset = 0;
    if (available < MRD_ID_SIZE)
        return true;
    message->id = (enum hss_mrd_id)number_at(bytes, MRD_ID_SIZE);
    size_t size = head_size_of(message->id);
    if (size == SIZE_MAX && memcmp(bytes, "yardl", MRD_ID_SIZE) == 0)
        return hss_fail(error, HSS_UNSUPPORTED,
                        "this is MRD version 2 (yardl); convert it to ISMRMRD version 1");
    if (size == SIZE_MAX)
        return hss_fail(error, HSS_MALFORMED,
                        "the MRD stream holds the unknown message id %u, or the counts in the "
                        "message before it contradict its data",
                        (unsigned)message->id);
    message->head_size += size;
    return available < message->head_size ||
           frame_head(message, (const uint8_t *)bytes + MRD_ID_SIZE, size, error);
}

size_t hss_mrd_pixel_size(const ISMRMRD_ImageHeader *head)
{
    static const uint8_t sizes[] = {
        [ISMRMRD_USHORT] = 2, [ISMRMRD_SHORT] = 2,  [ISMRMRD_UINT] = 4,    [ISMRMRD_INT] = 4,
        [ISMRMRD_FLOAT] = 4,  [ISMRMRD_DOUBLE] = 8, [ISMRMRD_CXFLOAT] = 8, [ISMRMRD_CXDOUBLE] = 16,
    };
    return head->data_type < HSS_COUNT(sizes) ? sizes[head->data_type] : 0;
}

size_t hss_mrd_pixel_count(const ISMRMRD_ImageHeader *head)
{
    return (size_t)head->matrix_size[0] * head->matrix_size[1] * head->matrix_size[2] *
           head->channels;
}
