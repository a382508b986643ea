#include <string.h>

#include "mrd/wire.h"

static bool put_number(struct hss_buffer *stream, uint64_t number, size_t size,
                       struct hss_error *error)
{
    return hss_buffer_append(stream, &number, size, error);
}

static bool put_id(struct hss_buffer *stream, enum hss_mrd_id id, struct hss_error *error)
{
    return put_number(stream, id, MRD_ID_SIZE, error);
}

static bool put_counted(struct hss_buffer *stream, const void *text, size_t length,
                        size_t count_size, struct hss_error *error)
{
    if (length > HSS_MRD_MOST_TEXT)
        return hss_fail(error, HSS_TOO_LARGE, "a text of %zu bytes is past the limit of %zu MiB",
                        length, HSS_MRD_MOST_TEXT >> 20);
    return put_number(stream, length, count_size, error) &&
           hss_buffer_append(stream, text, length, error);
}

bool hss_mrd_put_text(struct hss_buffer *stream, enum hss_mrd_id id, const char *text,
                      size_t length, struct hss_error *error)
{
    if (!put_id(stream, id, error))
        return false;
    if (id == HSS_MRD_CONFIG_NAME) {
        char name[MRD_CONFIG_NAME_SIZE] = {0};
        memcpy(name, text, hss_size_min(length, sizeof name - 1));
        return hss_buffer_append(stream, name, sizeof name, error);
    }
    size_t count_size = id == HSS_MRD_DEPENDENCY_REPLY ? sizeof(uint64_t) : sizeof(uint32_t);
    return put_counted(stream, text, length, count_size, error);
}

bool hss_mrd_put_response(struct hss_buffer *stream, uint64_t correlation, const char *text,
                          size_t length, struct hss_error *error)
{
    return put_id(stream, HSS_MRD_RESPONSE, error) &&
           put_number(stream, correlation, sizeof correlation, error) &&
           put_counted(stream, text, length, sizeof(uint64_t), error);
}

bool hss_mrd_put_acquisition(struct hss_buffer *stream, const ISMRMRD_AcquisitionHeader *head,
                             const float *trajectory, const float complex *samples,
                             struct hss_error *error)
{
    return put_id(stream, HSS_MRD_ACQUISITION, error) &&
           hss_buffer_append(stream, head, sizeof *head, error) &&
           hss_buffer_append(stream, trajectory, hss_mrd_trajectory_size(head), error) &&
           hss_buffer_append(stream, samples, hss_mrd_samples_size(head), error);
}

bool hss_mrd_put_close(struct hss_buffer *stream, struct hss_error *error)
{
    return put_id(stream, HSS_MRD_CLOSE, error);
}

static bool put_string(struct hss_buffer *xml, const char *text, struct hss_error *error)
{
    return hss_buffer_append(xml, text, strlen(text), error);
}

/* NULL for a character that stands for itself. */
static const char *escape_of(unsigned char character)
{
    switch (character) {
    case '&':
        return "&amp;";
    case '<':
        return "&lt;";
    case '>':
        return "&gt;";
    case '\t':
    case '\n':
        return NULL;
    default:
        return character < ' ' ? " " : NULL; /* XML has no way to write the other controls */
    }
}

static bool put_element(struct hss_buffer *xml, const char *name, const char *text,
                        struct hss_error *error)
{
    bool ok = hss_buffer_printf(xml, error, "<%s>", name);
    for (; ok && *text; text++) {
        const char *escape = escape_of((unsigned char)*text);
        ok = escape ? put_string(xml, escape, error) : hss_buffer_append(xml, text, 1, error);
    }
    return ok && hss_buffer_printf(xml, error, "</%s>", name);
}

bool hss_mrd_format_attributes(struct hss_buffer *xml, const struct hss_mrd_attribute *attributes,
                               size_t count, struct hss_error *error)
{
    bool ok = put_string(xml, "<?xml version=\"1.0\"?>\n<ismrmrdMeta>", error);
    for (size_t i = 0; ok && i < count;) {
        const char *name = attributes[i].name;
        ok = put_string(xml, "<meta>", error) && put_element(xml, "name", name, error);
        for (; ok && i < count && strcmp(attributes[i].name, name) == 0; i++)
            ok = put_element(xml, "value", attributes[i].value, error);
        ok = ok && put_string(xml, "</meta>", error);
    }
    return ok && put_string(xml, "</ismrmrdMeta>\n", error);
}

bool hss_mrd_put_image_head(struct hss_buffer *stream, const ISMRMRD_ImageHeader *head,
                            const struct hss_mrd_attribute *attributes, size_t count,
                            struct hss_error *error)
{
    struct hss_buffer xml = {.limit = HSS_MRD_MOST_TEXT};
    bool ok = hss_mrd_format_attributes(&xml, attributes, count, error);
    ISMRMRD_ImageHeader filled = *head;
    filled.version = 1;
    filled.attribute_string_len = (uint32_t)xml.length;
    ok = ok && put_id(stream, HSS_MRD_IMAGE, error) &&
         hss_buffer_append(stream, &filled, sizeof filled, error) &&
         put_counted(stream, xml.data, xml.length, sizeof(uint64_t), error);
    hss_buffer_free(&xml);
    return ok;
}
