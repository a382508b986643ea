#include <string.h>

#include "mrd/wire.h"
#include "mrd/xml.h"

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

bool hss_mrd_format_attributes(struct hss_buffer *xml, const struct hss_mrd_attribute *attributes,
                               size_t count, struct hss_error *error)
{
    bool ok = hss_buffer_printf(xml, error, "<?xml version=\"1.0\"?>\n<ismrmrdMeta>");
    for (size_t i = 0; ok && i < count;) {
        const char *name = attributes[i].name;
        ok = hss_buffer_printf(xml, error, "<meta>") && hss_xml_put_leaf(xml, "name", name, error);
        for (; ok && i < count && strcmp(attributes[i].name, name) == 0; i++)
            ok = hss_xml_put_leaf(xml, "value", attributes[i].value, error);
        ok = ok && hss_buffer_printf(xml, error, "</meta>");
    }
    return ok && hss_buffer_printf(xml, error, "</ismrmrdMeta>\n");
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
