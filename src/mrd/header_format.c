#include "hssrecon/header.h"

#include <string.h>

#include "mrd/xml.h"

#define OPENING "<?xml version=\"1.0\"?>\n<ismrmrdHeader xmlns=\"http://www.ismrm.org/ISMRMRD\">"
#define CLOSING "</ismrmrdHeader>\n"

const char *hss_counter_name(enum hss_counter counter)
{
    static const char *const names[HSS_COUNTER_COUNT] = {
        [HSS_STEP_0] = "kspace_encoding_step_0",
        [HSS_STEP_1] = "kspace_encoding_step_1",
        [HSS_STEP_2] = "kspace_encoding_step_2",
        [HSS_AVERAGE] = "average",
        [HSS_SLICE] = "slice",
        [HSS_CONTRAST] = "contrast",
        [HSS_PHASE] = "phase",
        [HSS_REPETITION] = "repetition",
        [HSS_SET] = "set",
        [HSS_SEGMENT] = "segment",
    };
    return names[counter];
}

static bool format_space(struct hss_buffer *xml, const char *name, const struct hss_space *space,
                         struct hss_error *error)
{
    return hss_buffer_printf(
        xml, error,
        "<%s><matrixSize><x>%zu</x><y>%zu</y><z>%zu</z></matrixSize>"
        "<fieldOfView_mm><x>%.9g</x><y>%.9g</y><z>%.9g</z></fieldOfView_mm></%s>",
        name, space->matrix[0], space->matrix[1], space->matrix[2], space->field_of_view[0],
        space->field_of_view[1], space->field_of_view[2], name);
}

static bool format_limit(struct hss_buffer *xml, const char *name, const struct hss_limit *limit,
                         struct hss_error *error)
{
    return hss_buffer_printf(
        xml, error, "<%s><minimum>%zu</minimum><maximum>%zu</maximum><center>%zu</center></%s>",
        name, limit->minimum, limit->maximum, limit->center, name);
}

static bool format_encoding(struct hss_buffer *xml, const struct hss_encoding *encoding,
                            const char *trajectory, struct hss_error *error)
{
    bool ok = hss_buffer_printf(xml, error, "<encoding>") &&
              format_space(xml, "encodedSpace", &encoding->encoded, error) &&
              format_space(xml, "reconSpace", &encoding->recon, error) &&
              hss_buffer_printf(xml, error, "<encodingLimits>");
    for (enum hss_counter counter = 0; ok && counter < HSS_COUNTER_COUNT; counter++)
        if (encoding->limits[counter].present)
            ok = format_limit(xml, hss_counter_name(counter), &encoding->limits[counter], error);
    return ok &&
           hss_buffer_printf(xml, error, "</encodingLimits><trajectory>%s</trajectory></encoding>",
                             trajectory);
}

static bool format_channels(struct hss_buffer *xml, size_t channels, struct hss_error *error)
{
    return hss_buffer_printf(xml, error, "<receiverChannels>%zu</receiverChannels>", channels);
}

bool hss_header_format(struct hss_buffer *xml, const struct hss_encoding *encoding, size_t channels,
                       struct hss_error *error)
{
    return hss_buffer_printf(xml, error, OPENING "<acquisitionSystemInformation>") &&
           format_channels(xml, channels, error) &&
           hss_buffer_printf(xml, error,
                             "</acquisitionSystemInformation><experimentalConditions>"
                             "<H1resonanceFrequency_Hz>0</H1resonanceFrequency_Hz>"
                             "</experimentalConditions>") &&
           format_encoding(xml, encoding, "cartesian", error) &&
           hss_buffer_printf(xml, error, CLOSING);
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than HSS_XML_MOST_DEPTH */
static bool copy_element(struct hss_buffer *xml, const struct hss_xml_element *element,
                         const struct hss_header *original, size_t channels,
                         struct hss_error *error)
{
    bool recounted = channels != original->system.channels;
    if (recounted && strcmp(element->name, "receiverChannels") == 0)
        return format_channels(xml, channels, error);
    if (recounted && strcmp(element->name, "coilLabel") == 0)
        return true;
    if (!element->first_child)
        return hss_xml_put_leaf(xml, element->name, element->text, error);
    bool ok = hss_buffer_printf(xml, error, "<%s>", element->name);
    for (const struct hss_xml_element *child = element->first_child; ok && child;
         child = child->next_sibling)
        ok = copy_element(xml, child, original, channels, error);
    return ok && hss_buffer_printf(xml, error, "</%s>", element->name);
}

bool hss_header_reformat(struct hss_buffer *xml, const struct hss_header *original,
                         const struct hss_encoding *encoding, size_t channels,
                         struct hss_error *error)
{
    const struct hss_xml_element *root = hss_xml_root(original->document);
    const struct hss_xml_element *first_encoding = hss_xml_child(root, "encoding");
    bool ok = hss_buffer_printf(xml, error, OPENING);
    for (const struct hss_xml_element *child = root->first_child; ok && child;
         child = child->next_sibling)
        if (encoding && child == first_encoding)
            ok = format_encoding(xml, encoding, original->encodings[0].trajectory, error);
        else if (!encoding || strcmp(child->name, "encoding") != 0)
            ok = copy_element(xml, child, original, channels, error);
    return ok && hss_buffer_printf(xml, error, CLOSING);
}
