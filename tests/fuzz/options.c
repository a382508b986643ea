/* Job options, as name=value lines and as the MRD port's config and JSON parameters. Whatever is
 * accepted must survive being stored with the job. */
#include "fuzz/fuzz.h"
#include "server/mrd/request.h"

static void check_storable(const struct hss_options *options)
{
    struct hss_error error;
    struct hss_options restored;
    hss_options_init(&restored);
    json_t *stored = hss_options_to_json(options);
    expect(stored && hss_options_from_json(&restored, stored, &error));
    json_t *again = hss_options_to_json(&restored);
    expect(json_equal(stored, again));
    json_decref(again);
    json_decref(stored);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = text_of(data, size);
    struct hss_error error = {0};
    struct hss_mrd_request request;
    hss_mrd_request_init(&request);
    for (enum hss_mrd_id id = HSS_MRD_CONFIG_NAME; id <= HSS_MRD_CONFIG_TEXT; id++)
        if (!hss_mrd_request_read(&request, id, text, &error))
            expect_explained(&error);

    for (char *rest = text, *value; (value = strsep(&rest, "\n"));) {
        const char *name = strsep(&value, "=");
        if (!hss_options_set(&request.options, name, value, &error))
            expect(error.code == HSS_BAD_OPTION);
    }
    check_storable(&request.options);
    free(text);
    return 0;
}
