#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "export/decimal.h"
#include "export/writers.h"
#include "hssrecon/file.h"
#include "mrd/xml.h"

#define STYLE (JSON_COMPACT | JSON_REAL_PRECISION(9))
#define NUMBERS_AT_ONCE ((size_t)16384)

static bool out_of_memory(struct hss_error *error)
{
    return hss_fail(error, HSS_OUT_OF_MEMORY, "cannot describe an image");
}

/* Takes over `value`, and appends it: its members alone if `flags` has JSON_EMBED. */
static bool put_json(struct hss_buffer *text, json_t *value, size_t flags, struct hss_error *error)
{
    char *dumped = json_dumps(value, STYLE | flags);
    bool ok =
        dumped ? hss_buffer_append(text, dumped, strlen(dumped), error) : out_of_memory(error);
    free(dumped);
    json_decref(value);
    return ok;
}

/* `stored` is in a packed struct. JSON has no NaN. */
static json_t *triple(const void *stored)
{
    float values[3];
    memcpy(values, stored, sizeof values);
    for (size_t i = 0; i < HSS_COUNT(values); i++)
        if (!isfinite(values[i]))
            values[i] = 0;
    return json_pack("[fff]", values[0], values[1], values[2]);
}

static json_t *describe(const struct hss_results *results, size_t index)
{
    const ISMRMRD_ImageHeader *head = &results->images[index].image;
    /* clang-format off */
    return json_pack("{sI si si si si si si si s[iii] si ss so so so so so so}",
        "index", (json_int_t)index,
        "series", head->image_series_index,
        "slice", head->slice,
        "contrast", head->contrast,
        "phase", head->phase,
        "repetition", head->repetition,
        "set", head->set,
        "average", head->average,
        "size", head->matrix_size[0], head->matrix_size[1], head->matrix_size[2],
        "channels", head->channels,
        "type", head->data_type == ISMRMRD_CXFLOAT ? "complex" : "real",
        "field_of_view", triple(head->field_of_view),
        "position", triple(head->position),
        "read_dir", triple(head->read_dir),
        "phase_dir", triple(head->phase_dir),
        "slice_dir", triple(head->slice_dir),
        "table_position", triple(head->patient_table_position));
    /* clang-format on */
}

static bool put_views(struct hss_buffer *text, const char *directory, struct hss_error *error)
{
    const char *comma = "";
    for (enum hss_view view = 0; view < HSS_VIEW_COUNT; view++) {
        char path[PATH_MAX];
        if (!hss_path_join(path, directory, hss_view_file_name(view), error))
            return false;
        if (access(path, F_OK) != 0)
            continue;
        if (!hss_buffer_printf(text, error, "%s\"%s\"", comma, hss_view_name(view)))
            return false;
        comma = ",";
    }
    return true;
}

/* An image at a time: as one tree, a long list would take many times its text in memory. */
bool hss_export_list(const struct hss_export *request, const struct hss_results *results, int fd,
                     struct hss_error *error)
{
    struct hss_buffer text = {.limit = SIZE_MAX};
    bool ok = hss_buffer_printf(&text, error, "{\"images\":[");
    for (size_t i = 0; ok && i < results->count; i++)
        ok = hss_buffer_append(&text, ",", i > 0, error) &&
             put_json(&text, describe(results, i), 0, error);
    ok = ok && hss_buffer_printf(&text, error, "],\"views\":[") &&
         put_views(&text, request->directory, error) && hss_buffer_printf(&text, error, "]}\n") &&
         hss_write_all(fd, text.data, text.length, error);
    hss_buffer_free(&text);
    return ok;
}

/* NULL if memory runs out. */
static json_t *attributes_of(const struct hss_xml_element *root)
{
    json_t *attributes = json_object();
    int failed = 0;
    for (const struct hss_xml_element *meta = hss_xml_child(root, "meta"); meta;
         meta = hss_xml_next(meta)) {
        json_t *values = json_array();
        for (const struct hss_xml_element *value = hss_xml_child(meta, "value"); value;
             value = hss_xml_next(value))
            failed |= json_array_append_new(values, json_string(value->text));
        failed |= json_object_set_new(attributes, hss_xml_text(meta, "name"), values);
    }
    if (failed)
        json_decref(attributes);
    return failed ? NULL : attributes;
}

static bool put_description(struct hss_buffer *text, const struct hss_export *request,
                            const struct hss_results *results, struct hss_error *error)
{
    char *xml = hss_results_attributes(results, request->image, error);
    struct hss_xml *meta =
        xml ? hss_xml_parse(xml, strlen(xml), "an image's meta XML", error) : NULL;
    struct hss_picture picture = {0};
    bool ok = meta && hss_picture_read(&picture, request, results, error) &&
              hss_buffer_printf(text, error, "{") &&
              put_json(text, describe(results, request->image), JSON_EMBED, error) &&
              hss_buffer_printf(text, error, ",\"attributes\":") &&
              put_json(text, attributes_of(hss_xml_root(meta)), 0, error) &&
              (!request->has_z || hss_buffer_printf(text, error, ",\"z\":%zu", request->z)) &&
              hss_buffer_printf(text, error, ",\"window\":%.9g,\"pixels\":[",
                                hss_window_top(picture.pixels, picture.width * picture.height));
    free(picture.pixels);
    hss_xml_free(meta);
    free(xml);
    return ok;
}

struct pixel_writer {
    const struct hss_export *request;
    const struct hss_results *results;
    int fd;
    bool has_begun;
    float numbers[NUMBERS_AT_ONCE];
    char text[NUMBERS_AT_ONCE * (1 + HSS_LONGEST_DECIMAL)];
};

/* Counts in numbers, of which a complex pixel has two. */
static bool write_numbers(struct pixel_writer *writer, size_t first, size_t count,
                          struct hss_error *error)
{
    const struct hss_mrd_message *image = &writer->results->images[writer->request->image];
    bool ok = image->image.data_type == ISMRMRD_CXFLOAT
                  ? hss_read_at(writer->results->fd, writer->numbers, count * sizeof(float),
                                hss_mrd_body_offset(image) + first * sizeof(float), error)
                  : hss_results_magnitudes(writer->results, writer->request->image, first, count,
                                           writer->numbers, error);
    char *end = writer->text;
    for (size_t i = 0; ok && i < count; i++, writer->has_begun = true) {
        if (writer->has_begun)
            *end++ = ',';
        end = hss_put_decimal(end, writer->numbers[i]);
    }
    return ok && hss_write_all(writer->fd, writer->text, (size_t)(end - writer->text), error);
}

static bool write_pixels(const struct hss_export *request, const struct hss_results *results,
                         int fd, struct hss_error *error)
{
    struct pixel_writer *writer = hss_alloc(1, sizeof *writer, error);
    if (!writer)
        return false;
    writer->request = request;
    writer->results = results;
    writer->fd = fd;
    const ISMRMRD_ImageHeader *head = &results->images[request->image].image;
    size_t plane = (size_t)head->matrix_size[0] * head->matrix_size[1] *
                   (head->data_type == ISMRMRD_CXFLOAT ? 2 : 1);
    size_t volume = plane * head->matrix_size[2], length = request->has_z ? plane : volume;
    bool ok = true;
    for (size_t channel = 0; channel < head->channels; channel++) {
        size_t first = channel * volume + (request->has_z ? request->z * plane : 0);
        for (size_t done = 0; ok && done < length; done += NUMBERS_AT_ONCE)
            ok = hss_export_goes_on(request, error) &&
                 write_numbers(writer, first + done, hss_size_min(NUMBERS_AT_ONCE, length - done),
                               error);
    }
    free(writer);
    return ok;
}

bool hss_export_json(const struct hss_export *request, const struct hss_results *results, int fd,
                     struct hss_error *error)
{
    static const char closing[] = "]}\n";
    struct hss_buffer text = {.limit = SIZE_MAX};
    bool ok = put_description(&text, request, results, error) &&
              hss_write_all(fd, text.data, text.length, error) &&
              write_pixels(request, results, fd, error) &&
              hss_write_all(fd, closing, strlen(closing), error);
    hss_buffer_free(&text);
    return ok;
}
