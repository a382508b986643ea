#include "daemon/configuration.h"

#include <string.h>

#include "hssrecon/memory.h"
#include "unit/unit.h"

static struct hss_configuration parsed(const char *text)
{
    struct hss_configuration configuration;
    struct hss_error error;
    hss_configuration_init(&configuration);
    require_ok(hss_configuration_parse(&configuration, text, strlen(text), &error));
    return configuration;
}

static void a_file_reads_the_same_however_it_was_saved(void **state)
{
    (void)state;
    static const char *const forms[] = {
        "state-dir = /a b\nworkers = 3\n",
        "\xEF\xBB\xBFstate-dir = /a b\r\nworkers = 3",
        "state-dir = /a b\rworkers = 3\r",
        "[any]\n  State_Dir=/a b  \n\tworkers: 3\n\n",
        "; one\n# two\nstate-dir = /a b # three\nworkers = 3 ; four\n",
        "state-dir = \"/a b\" # quoted\nworkers = '3'\n",
    };
    for (size_t i = 0; i < HSS_COUNT(forms); i++) {
        struct hss_configuration configuration = parsed(forms[i]);
        assert_string_equal(configuration.state_dir, "/a b");
        assert_int_equal(configuration.workers, 3);
    }
}

static void comment_marks_within_a_value_stay(void **state)
{
    (void)state;
    assert_string_equal(parsed("nats-password = a#b;c").nats_password, "a#b;c");
    assert_string_equal(parsed("nats-password = \"#a ;b\"").nats_password, "#a ;b");
}

static void a_long_value_is_read_whole(void **state)
{
    (void)state;
    char text[3100];
    snprintf(text, sizeof text, "mrd-allow = %03000d", 1);
    assert_int_equal(strlen(parsed(text).mrd_allow), 3000);
}

static void units_scale(void **state)
{
    (void)state;
    assert_int_equal(parsed("memory-budget = 2G").memory_budget, 2147483648);
    assert_int_equal(parsed("memory-budget = 1.5 gib").memory_budget, 1610612736);
    assert_int_equal(parsed("memory-budget = 2GB").memory_budget, 2000000000);
    assert_int_equal(parsed("retention = 30d").retention, 2592000);
    assert_int_equal(parsed("http-idle-timeout = 2min").http_idle_timeout, 120);
}

static void mistakes_name_their_line_and_never_a_value(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"\nwrokers = 2", "line 2: unknown setting 'wrokers'"},
        {"workers 2\nwrokers = 2", "line 1: expected"},
        {"workers = 2\r\nworkers = 3", "line 2: workers is also set on line 1"},
        {"workers = -1", "workers must be"},
        {"workers = 0x10", "workers must be"},
        {"workers = 1.5", "workers must be"},
        {"workers =", "workers must be"},
        {"max-queue = 1.000", "max-queue must be"},
        {"memory-budget = 2048", "memory-budget must be"},
        {"memory-budget = 1,5G", "memory-budget must be"},
        {"retention = 30", "with a unit"},
        {"retention = 6m", "with a unit"},
        {"state-dir =\xC2\xA0/var", "no-break space"},
        {"log-level = loud", "log-level must be"},
        {"nats-password = \"hunter2", "quotes"},
        {"nats-password hunter2=", "unknown setting"},
    };
    for (size_t i = 0; i < HSS_COUNT(cases); i++) {
        struct hss_configuration configuration;
        struct hss_error error;
        require(!hss_configuration_parse(&configuration, cases[i][0], strlen(cases[i][0]), &error));
        if (!strstr(error.message, cases[i][1]) || strstr(error.message, "hunter2"))
            fail_msg("%s: %s", cases[i][0], error.message);
    }
}

static void utf16_is_refused_by_name(void **state)
{
    (void)state;
    struct hss_configuration configuration;
    struct hss_error error;
    require(!hss_configuration_parse(&configuration, "\xFF\xFE#\0\n\0", 6, &error));
    assert_non_null(strstr(error.message, "UTF-8"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_reads_the_same_however_it_was_saved),
        cmocka_unit_test(comment_marks_within_a_value_stay),
        cmocka_unit_test(a_long_value_is_read_whole),
        cmocka_unit_test(units_scale),
        cmocka_unit_test(mistakes_name_their_line_and_never_a_value),
        cmocka_unit_test(utf16_is_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
