/* The XML header: whatever is accepted keeps header.h's promises, and can be written again. */
#include "hssrecon/header.h"

#include "fuzz/fuzz.h"

static void check_space(const struct hss_space *space)
{
    for (size_t axis = 0; axis < 3; axis++) {
        expect(space->matrix[axis] >= 1 && space->matrix[axis] <= UINT16_MAX);
        expect(space->field_of_view[axis] >= 0);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct hss_error error = {0};
    struct hss_header *header = hss_header_parse(data, size, &error);
    if (!header) {
        expect_explained(&error);
        return 0;
    }
    expect(header->encoding_count > 0);
    for (size_t i = 0; i < header->encoding_count; i++) {
        check_space(&header->encodings[i].encoded);
        check_space(&header->encodings[i].recon);
    }

    struct hss_buffer xml = {.limit = SIZE_MAX};
    expect(hss_header_reformat(&xml, header, header->encodings, header->system.channels, &error));
    /* This may fail: without its prefix, an element's name need not be a name. */
    struct hss_header *again = hss_header_parse(xml.data, xml.length, &error);
    expect(!again || again->encodings->encoded.matrix[0] == header->encodings->encoded.matrix[0]);
    hss_header_free(again);
    hss_buffer_free(&xml);
    hss_header_free(header);
    return 0;
}
