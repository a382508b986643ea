#include "server/mrd/request.h"

#include <string.h>

#include "unit/unit.h"

static struct hss_mrd_request read_both(const char *config_name, const char *text)
{
    struct hss_mrd_request request;
    struct hss_error error;
    hss_mrd_request_init(&request);
    require_ok(hss_mrd_request_read(&request, HSS_MRD_CONFIG_NAME, config_name, &error));
    require_ok(hss_mrd_request_read(&request, HSS_MRD_TEXT, text, &error));
    return request;
}

static void the_most_specific_choice_of_method_wins(void **state)
{
    (void)state;
    static const struct {
        const char *config_name, *text;
        enum hss_method method;
    } cases[] = {
        {"default.xml", "", HSS_METHOD_FAST},
        {"{", "paper", HSS_METHOD_FAST},
        {"zero-filled", "INFO scan started", HSS_METHOD_ZERO_FILLED},
        {"sake", "{\"parameters\": {\"config\": \"invertcontrast\"}}", HSS_METHOD_SAKE},
        {"sake", "{\"parameters\": {\"config\": \"paper\", \"customconfig\": \"\"}}",
         HSS_METHOD_PAPER},
        {"", "{\"parameters\": {\"customconfig\": \"aloha\", \"config\": \"paper\"}}",
         HSS_METHOD_ALOHA},
        {"", "{\"parameters\": {\"method\": \"sake\", \"config\": \"paper\"}}", HSS_METHOD_SAKE},
        {"", "\xef\xbb\xbf\r\n{\"method\": \"paper\"}", HSS_METHOD_PAPER},
    };
    for (size_t i = 0; i < HSS_COUNT(cases); i++)
        assert_int_equal(read_both(cases[i].config_name, cases[i].text).options.recon.method,
                         cases[i].method);
}

static void our_options_are_set_and_others_are_listed(void **state)
{
    (void)state;
    struct hss_mrd_request request =
        read_both("", "{\"version\": \"1.1.0\", \"parameters\": {\"updates\": \"50\", \"seed\": 3,"
                      "\"label\": \"\", \"sendOriginal\": \"False\", \"a\\nb\": 1}}");
    assert_int_equal(request.options.recon.updates, 50);
    assert_int_equal(request.options.recon.seed, 3);
    assert_string_equal(request.ignored, "sendOriginal, a?b");
}

static void broken_parameters_are_refused_without_being_quoted(void **state)
{
    (void)state;
    const char *texts[] = {"{\"patient\": Doe}", "{\"parameters\": {\"method\": \"Doe\"}}"};
    for (size_t i = 0; i < HSS_COUNT(texts); i++) {
        struct hss_mrd_request request = read_both("", "");
        struct hss_error error;
        assert_false(hss_mrd_request_read(&request, HSS_MRD_CONFIG_TEXT, texts[i], &error));
        assert_int_equal(error.code, HSS_BAD_OPTION);
        assert_null(strstr(error.message, "Doe"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_most_specific_choice_of_method_wins),
        cmocka_unit_test(our_options_are_set_and_others_are_listed),
        cmocka_unit_test(broken_parameters_are_refused_without_being_quoted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
