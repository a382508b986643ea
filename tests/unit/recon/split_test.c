#include "recon/split.h"

#include "recon/spokes.h"
#include "unit/recon/blobs.h"

#define ROWS ((size_t)90)
#define COLUMNS ((size_t)71)
#define POSITIONS (ROWS * COLUMNS)

static uint8_t mask[POSITIONS];
static const struct hss_kspace kspace = {.rows = ROWS, .columns = COLUMNS, .mask = mask};

static size_t count_set(const uint8_t *flags)
{
    size_t count = 0;
    for (size_t i = 0; i < POSITIONS; i++)
        count += flags[i] == 1;
    return count;
}

static void make_mask(enum hss_pattern pattern, double acceleration, bool keep_columns)
{
    struct hss_error error;
    struct hss_undersampling undersampling = {pattern, acceleration, 0, keep_columns};
    require_ok(hss_undersampling_mask(&undersampling, ROWS, COLUMNS, mask, &error));
}

/* Returns the count of groups. */
static size_t expect_kind(enum hss_groups asked, enum hss_groups found)
{
    struct hss_error error;
    struct hss_split split;
    require_ok(hss_split_alloc(&split, &kspace, asked, &error));
    assert_int_equal(split.kind, found);
    for (size_t i = 0; i < POSITIONS; i++)
        assert_int_equal(split.labels[i] < split.group_count, mask[i] == HSS_SAMPLE_ACQUIRED);
    size_t groups = split.group_count;
    hss_split_free(&split);
    return groups;
}

static void uniform_masks_keep_every_rth_line_and_the_centre(void **state)
{
    (void)state;
    make_mask(HSS_PATTERN_UNIFORM, 4, false);
    for (size_t i = 0; i < POSITIONS; i++) {
        size_t row = i / COLUMNS;
        assert_int_equal(mask[i], row % 4 == ROWS / 2 % 4 || (row >= 33 && row < 57));
    }
}

static void radial_masks_have_the_fewest_spokes(void **state)
{
    (void)state;
    make_mask(HSS_PATTERN_RADIAL, 5, false);
    assert_true(5 * count_set(mask) >= POSITIONS);
    struct hss_spokes fewer;
    hss_spokes_even(&fewer, ROWS, COLUMNS, expect_kind(HSS_GROUPS_AUTO, HSS_GROUPS_SPOKES) - 1);
    assert_true(5 * hss_spokes_draw(&fewer, mask) < POSITIONS);
}

static void poisson_masks_hold_their_share_and_follow_their_seed(void **state)
{
    (void)state;
    struct hss_error error;
    static uint8_t other[POSITIONS];
    make_mask(HSS_PATTERN_POISSON, 6, false);
    assert_int_equal(count_set(mask), POSITIONS / 6);
    for (size_t i = 0; i < POSITIONS; i++)
        if (hss_is_central(i / COLUMNS, ROWS, 24) && hss_is_central(i % COLUMNS, COLUMNS, 24))
            assert_int_equal(mask[i], HSS_SAMPLE_ACQUIRED);
    for (size_t i = 1; i < COLUMNS; i++)
        assert_false(mask[i - 1] && mask[i]);
    struct hss_undersampling undersampling = {HSS_PATTERN_POISSON, 6, 0, false};
    for (; undersampling.seed < 2; undersampling.seed++) {
        require_ok(hss_undersampling_mask(&undersampling, ROWS, COLUMNS, other, &error));
        assert_int_equal(memcmp(mask, other, POSITIONS) != 0, undersampling.seed);
    }
    undersampling.acceleration = 12;
    assert_false(hss_undersampling_mask(&undersampling, ROWS, COLUMNS, other, &error));
    assert_int_equal(error.code, HSS_BAD_OPTION);
}

static void lines_are_known_along_either_axis_and_when_cut_short(void **state)
{
    (void)state;
    make_mask(HSS_PATTERN_UNIFORM, 3, true);
    assert_int_equal(expect_kind(HSS_GROUPS_AUTO, HSS_GROUPS_LINES), count_set(mask) / ROWS);
    make_mask(HSS_PATTERN_UNIFORM, 3, false);
    size_t lines = count_set(mask) / COLUMNS;
    for (size_t i = 0; i < POSITIONS; i++) {
        if (i % COLUMNS < 22)
            mask[i] = HSS_SAMPLE_MISSING;
        if (i % COLUMNS < 5 || i % COLUMNS >= COLUMNS - 5)
            mask[i] = HSS_SAMPLE_OUTSIDE;
    }
    assert_int_equal(expect_kind(HSS_GROUPS_AUTO, HSS_GROUPS_LINES), lines);
    assert_int_equal(expect_kind(HSS_GROUPS_POINTS, HSS_GROUPS_POINTS), count_set(mask));
}

static void spokes_are_known_at_uneven_angles(void **state)
{
    (void)state;
    struct hss_spokes spokes = {ROWS, COLUMNS, 5, {0.01F, 0.5F, 0.8F, 1.9F, 2.6F}};
    hss_spokes_draw(&spokes, mask);
    assert_int_equal(expect_kind(HSS_GROUPS_AUTO, HSS_GROUPS_SPOKES), spokes.count);
}

static void discs_and_lattices_are_points(void **state)
{
    (void)state;
    const double accelerations[] = {1.1, 1.3, 2, 8};
    for (size_t i = 0; i < HSS_COUNT(accelerations); i++) {
        make_mask(HSS_PATTERN_POISSON, accelerations[i], false);
        assert_int_equal(expect_kind(HSS_GROUPS_AUTO, HSS_GROUPS_POINTS), count_set(mask));
    }
    assert_true(expect_kind(HSS_GROUPS_SPOKES, HSS_GROUPS_SPOKES) >= 3);
    for (size_t period = 2; period < 5; period++) {
        for (size_t i = 0; i < POSITIONS; i++)
            mask[i] = (i / COLUMNS + i % COLUMNS) % period == 0;
        expect_kind(HSS_GROUPS_AUTO, HSS_GROUPS_POINTS);
    }
}

static void check_draw(const struct hss_split *split, size_t side)
{
    struct hss_error error;
    static uint8_t chosen[POSITIONS], seen[POSITIONS];
    struct hss_draw draw = {.share = 0.25, .protected_rows = side, .protected_columns = side};
    struct hss_drawn drawn;
    require_ok(hss_split_draw(split, &draw, &(struct hss_random){side}, chosen, &drawn, &error));
    assert_int_equal(drawn.groups, drawn.candidates / 4);
    memset(seen, 0, sizeof seen);
    for (size_t i = 0; i < POSITIONS; i++)
        if (chosen[i])
            seen[split->labels[i]] = 1;
    assert_int_equal(count_set(seen), drawn.groups);
    for (size_t i = 0; i < POSITIONS; i++) {
        bool kept =
            hss_is_central(i / COLUMNS, ROWS, side) && hss_is_central(i % COLUMNS, COLUMNS, side);
        assert_int_equal(chosen[i], mask[i] && seen[split->labels[i]] && !kept);
    }
}

static void draws_take_whole_groups_and_spare_the_protected_block(void **state)
{
    (void)state;
    struct hss_error error;
    for (enum hss_pattern pattern = 0; pattern < HSS_PATTERN_COUNT; pattern++) {
        struct hss_split split;
        make_mask(pattern, 4, false);
        require_ok(hss_split_alloc(&split, &kspace, HSS_GROUPS_AUTO, &error));
        check_draw(&split, 0);
        check_draw(&split, 40);
        hss_split_free(&split);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(uniform_masks_keep_every_rth_line_and_the_centre),
        cmocka_unit_test(radial_masks_have_the_fewest_spokes),
        cmocka_unit_test(poisson_masks_hold_their_share_and_follow_their_seed),
        cmocka_unit_test(lines_are_known_along_either_axis_and_when_cut_short),
        cmocka_unit_test(spokes_are_known_at_uneven_angles),
        cmocka_unit_test(discs_and_lattices_are_points),
        cmocka_unit_test(draws_take_whole_groups_and_spare_the_protected_block),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
