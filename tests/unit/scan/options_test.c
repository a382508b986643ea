#include "unit/unit.h"

#include <math.h>
#include <string.h>

#include "hssrecon/memory.h"
#include "hssrecon/options.h"

static void options_survive_json(void **state)
{
    (void)state;
    static const char *const settings[][2] = {
        {"method", "paper"},       {"priority", "urgent"}, {"label", "<b>\"Knie\"\n\xc3\xa9"},
        {"seed", "4294967295"},    {"complex", ""},        {"undersample", "radial:4.5"},
        {"learning_rate", "1e-3"}, {"whiten", "no"},       {"duplicates", "last"},
    };
    struct hss_error error;
    struct hss_options options, copy;
    hss_options_init(&options);
    hss_options_init(&copy);
    for (size_t i = 0; i < HSS_COUNT(settings); i++)
        require_ok(hss_options_set(&options, settings[i][0], settings[i][1], &error));
    json_t *first = hss_options_to_json(&options);
    require_ok(hss_options_from_json(&copy, first, &error));
    json_t *second = hss_options_to_json(&copy);
    assert_true(json_equal(first, second));
    assert_int_equal(copy.recon.method, HSS_METHOD_PAPER);
    assert_int_equal(copy.recon.seed, UINT32_MAX);
    assert_string_equal(copy.label, settings[2][1]);
    assert_true(copy.complex_images && !copy.whiten && copy.undersample.acceleration == 4.5);
    json_decref(first);
    json_decref(second);
}

static void a_bad_value_names_its_option_and_changes_nothing(void **state)
{
    (void)state;
    char long_text[HSS_OPTION_TEXT_LIMIT + 2] = "";
    memset(long_text, 'x', sizeof long_text - 1);
    const char *const settings[][2] = {
        {"method", "fastest"},
        {"method", ""},
        {"seed", "-1"},
        {"seed", "4294967296"},
        {"seed", "1.5"},
        {"updates", " 3"},
        {"alpha_max", "nan"},
        {"alpha_max", "0x1p-2"},
        {"label", "\xff"},
        {"label", long_text},
        {"kspace", "maybe"},
        {"undersample", "radial"},
        {"undersample", "none:2"},
        {"undersample", "uniform:0"},
        {"undersample", "spiral:4"},
        {"colour", "red"},
    };
    struct hss_error error;
    struct hss_options options;
    hss_options_init(&options);
    json_t *before = hss_options_to_json(&options);
    for (size_t i = 0; i < HSS_COUNT(settings); i++) {
        assert_false(hss_options_set(&options, settings[i][0], settings[i][1], &error));
        assert_int_equal(error.code, HSS_BAD_OPTION);
        assert_non_null(strstr(error.message, settings[i][0]));
    }
    json_t *after = hss_options_to_json(&options);
    assert_true(json_equal(before, after));
    json_decref(before);
    json_decref(after);
}

static void every_default_is_accepted(void **state)
{
    (void)state;
    struct hss_error error;
    struct hss_options options;
    hss_options_init(&options);
    for (size_t i = 0; i < hss_option_count; i++) {
        const struct hss_option *option = &hss_option_table[i];
        json_t *schema = hss_option_schema(option), *value = json_object_get(schema, "default");
        require_ok(hss_options_set_json(&options, option->name, value, &error));
        json_decref(schema);
    }
}

static void foreign_settings_are_held_to_the_ranges(void **state)
{
    (void)state;
    struct hss_error error;
    struct hss_recon_settings bad[] = {hss_recon_defaults, hss_recon_defaults, hss_recon_defaults};
    require_ok(hss_settings_check(&bad[0], &error));
    bad[0].method = HSS_METHOD_COUNT;
    bad[1].learning_rate = NAN;
    bad[2].train_steps = 0;
    for (size_t i = 0; i < HSS_COUNT(bad); i++)
        assert_false(hss_settings_check(&bad[i], &error));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(options_survive_json),
        cmocka_unit_test(a_bad_value_names_its_option_and_changes_nothing),
        cmocka_unit_test(every_default_is_accepted),
        cmocka_unit_test(foreign_settings_are_held_to_the_ranges),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
