#include "unit/unit.h"

#include <string.h>

#include "scan/extent.h"

enum {
    SIDE = 64,
    SIZE = SIDE * SIDE
};

static const struct hss_axis whole = {.encoded = SIDE, .last = SIDE - 1};

static void ordinary_masks_are_estimated_to_their_corners(void **state)
{
    (void)state;
    struct hss_error error;
    uint8_t mask[SIZE];
    for (enum hss_pattern pattern = 0; pattern < HSS_PATTERN_COUNT; pattern++) {
        for (uint32_t acceleration = 2; acceleration <= 6; acceleration++) {
            struct hss_undersampling undersampling = {pattern, acceleration, acceleration, false};
            require_ok(hss_undersampling_mask(&undersampling, SIDE, SIDE, mask, &error));
            require_ok(hss_extent_mark(mask, &(struct hss_plane_axes){whole, whole}, &error));
            assert_null(memchr(mask, HSS_SAMPLE_OUTSIDE, SIZE));
        }
    }
}

static void an_extent_is_the_limits_and_their_mirror_image(void **state)
{
    (void)state;
    static const struct {
        size_t first, last, step; /* acquired, and the limits */
        size_t inside_first, inside_last;
    } cases[] = {
        {24, 63, 3, 1, 63},  {0, 39, 3, 0, 63},   {20, 50, 2, 14, 50},
        {16, 47, 1, 16, 47}, {17, 48, 1, 17, 48},
    };
    struct hss_error error;
    for (size_t i = 0; i < HSS_COUNT(cases); i++) {
        uint8_t mask[SIZE] = {0};
        for (size_t row = cases[i].first; row <= cases[i].last; row += cases[i].step)
            memset(mask + row * SIDE, HSS_SAMPLE_ACQUIRED, SIDE);
        struct hss_axis rows = {.encoded = SIDE, .first = cases[i].first, .last = cases[i].last};
        require_ok(hss_extent_mark(mask, &(struct hss_plane_axes){rows, whole}, &error));
        for (size_t row = 0; row < SIDE; row++) {
            bool inside = row >= cases[i].inside_first && row <= cases[i].inside_last;
            assert_int_equal(hss_mask_count(mask + row * SIDE, SIDE, HSS_SAMPLE_OUTSIDE),
                             inside ? 0 : SIDE);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ordinary_masks_are_estimated_to_their_corners),
        cmocka_unit_test(an_extent_is_the_limits_and_their_mirror_image),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
