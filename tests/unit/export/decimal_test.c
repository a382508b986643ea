#include "export/decimal.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "unit/unit.h"

static void expect_text(float value, const char *expected)
{
    char text[HSS_LONGEST_DECIMAL + 1];
    *hss_put_decimal(text, value) = '\0';
    assert_string_equal(text, expected);
}

static void writes_json_numbers(void **state)
{
    (void)state;
    expect_text(0, "0");
    expect_text(1, "1");
    expect_text(-2.5F, "-2.5");
    expect_text(1000, "1e3");
    expect_text(0.125F, "1.25e-1");
    expect_text(FLT_MAX, "3.40282347e38");
    expect_text(-FLT_TRUE_MIN, "-1.40129846e-45");
    expect_text(NAN, "null");
    expect_text(INFINITY, "null");
}

static void floats_of_every_size_read_back(void **state)
{
    (void)state;
    for (uint32_t bits = 1; bits < 0x7f800000; bits += 9973) {
        float value;
        char text[HSS_LONGEST_DECIMAL + 1];
        memcpy(&value, &bits, sizeof value);
        *hss_put_decimal(text, value) = '\0';
        if (strtof(text, NULL) != value || text[0] == '0')
            fail_msg("%.9g became %s", value, text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(writes_json_numbers),
        cmocka_unit_test(floats_of_every_size_read_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
