/* Apart from the parser, so that the HDF5 helper can write a header without linking expat. */
#include "hssrecon/header.h"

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

bool hss_header_format(struct hss_buffer *xml, const struct hss_encoding *encoding, size_t channels,
                       struct hss_error *error)
{
    bool ok = hss_buffer_printf(
                  xml, error,
                  "<?xml version=\"1.0\"?>\n<ismrmrdHeader xmlns=\"http://www.ismrm.org/ISMRMRD\">"
                  "<acquisitionSystemInformation><receiverChannels>%zu</receiverChannels>"
                  "</acquisitionSystemInformation><experimentalConditions>"
                  "<H1resonanceFrequency_Hz>0</H1resonanceFrequency_Hz>"
                  "</experimentalConditions><encoding>",
                  channels) &&
              format_space(xml, "encodedSpace", &encoding->encoded, error) &&
              format_space(xml, "reconSpace", &encoding->recon, error) &&
              hss_buffer_printf(xml, error, "<encodingLimits>");
    for (enum hss_counter counter = 0; ok && counter < HSS_COUNTER_COUNT; counter++)
        if (encoding->limits[counter].present)
            ok = format_limit(xml, hss_counter_name(counter), &encoding->limits[counter], error);
    return ok && hss_buffer_printf(xml, error,
                                   "</encodingLimits><trajectory>cartesian</trajectory>"
                                   "</encoding></ismrmrdHeader>\n");
}
