#include "hssrecon/memory.h"
#include "unit/unit.h"

static void sizes_that_overflow_are_refused(void **state)
{
    (void)state;
    struct hss_error error;
    assert_int_equal(hss_size_add(hss_size_multiply(SIZE_MAX / 2, 3), 1), SIZE_MAX);
    require(!hss_alloc(SIZE_MAX / 2, 4, &error));
    assert_int_equal(error.code, HSS_OUT_OF_MEMORY);
}

static void a_buffer_stops_at_its_limit_and_keeps_what_it_has(void **state)
{
    (void)state;
    struct hss_error error;
    struct hss_buffer buffer = {.limit = 40};
    for (int i = 0; i < 10; i++)
        require_ok(hss_buffer_printf(&buffer, &error, "%03d,", i));
    assert_false(hss_buffer_append(&buffer, "x", 1, &error));
    assert_int_equal(error.code, HSS_TOO_LARGE);
    assert_string_equal((char *)buffer.data, "000,001,002,003,004,005,006,007,008,009,");
    hss_buffer_free(&buffer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_that_overflow_are_refused),
        cmocka_unit_test(a_buffer_stops_at_its_limit_and_keeps_what_it_has),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
