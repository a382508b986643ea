#include "num/kernels.h"
#include "unit/recon/fast/head.h"

static const struct head usual = {.coils = 8, .rows = 72, .columns = 60, .noise = 0.005};

struct attempt {
    struct hss_plane plane;
    struct hss_plane_report report;
};

static bool reconstruct(void *context, struct hss_error *error)
{
    struct attempt *attempt = context;
    return hss_recon_plane(&attempt->plane, &hss_recon_defaults, NULL, &attempt->report, error);
}

/* Returns the error over that of zero filling, and frees the plane. */
static double error_share(struct attempt *attempt, struct head head)
{
    struct hss_error error;
    struct hss_kspace truth = head_make(head), *data = &attempt->plane.data;
    size_t count = count_values(data), positions = data->rows * data->columns;
    float complex *before = copy_of(data->values, count * sizeof *before);
    require_ok(reconstruct(attempt, &error));
    for (size_t i = 0; i < count; i++)
        if (data->mask[i % positions] != HSS_SAMPLE_MISSING)
            assert_memory_equal(&data->values[i], &before[i], sizeof *before);
    double share = relative_error(data->values, truth.values, count) /
                   relative_error(before, truth.values, count);
    free(before);
    hss_kspace_free(&truth);
    hss_kspace_free(data);
    hss_kspace_free(&attempt->plane.reference);
    return share;
}

static struct attempt with_rows(struct head head, size_t period, size_t central)
{
    struct attempt attempt = {.plane.data = head_make(head)};
    thin_rows(&attempt.plane.data, period, central);
    return attempt;
}

static void every_kind_of_mask_is_unaliased_and_keeps_its_samples(void **state)
{
    (void)state;
    static const enum hss_groups kinds[] = {HSS_GROUPS_LINES, HSS_GROUPS_SPOKES, HSS_GROUPS_POINTS};
    for (enum hss_pattern pattern = 0; pattern < HSS_PATTERN_COUNT; pattern++) {
        struct attempt attempt = {.plane.data = head_make(usual)};
        thin_by(&attempt.plane.data, (struct hss_undersampling){pattern, 3, 1, false});
        assert_true(error_share(&attempt, usual) < 0.2);
        assert_int_equal(attempt.report.groups, kinds[pattern]);
        assert_true(attempt.report.held_out_groups > 0 && attempt.report.held_out_error < 0.8);
    }
}

static void unusual_planes_are_unaliased(void **state)
{
    (void)state;
    static const struct {
        struct head head;
        size_t period, central;
    } cases[] = {
        {{8, 67, 53, 0.005, false}, 3, 16},  /* prime sides */
        {{8, 64, 48, 0, false}, 3, 16},      /* no noise */
        {{8, 64, 48, 0.005, true}, 2, 16},   /* fold-over */
        {{8, 64, 48, 0.005, false}, 2, 2},   /* hardly any calibration */
        {{40, 48, 32, 0.005, false}, 4, 16}, /* compressed coils */
        {{6, 20, 14, 0.005, false}, 2, 8},   /* nothing to hold out */
    };
    for (size_t i = 0; i < HSS_COUNT(cases); i++) {
        struct attempt attempt = with_rows(cases[i].head, cases[i].period, cases[i].central);
        double share = error_share(&attempt, cases[i].head);
        if (!(share < 0.3))
            fail_msg("case %zu keeps %.2f of the error", i, share);
    }
}

static void tiny_planes_come_to_no_harm(void **state)
{
    (void)state;
    static const struct head heads[] = {
        {4, 24, 1, 0.01, false}, {2, 6, 3, 0.01, false}, {4, 9, 9, 0.01, false}};
    for (size_t i = 0; i < HSS_COUNT(heads); i++) {
        struct attempt attempt = with_rows(heads[i], 2, 4);
        assert_true(error_share(&attempt, heads[i]) < 1.1);
    }
}

static void separate_reference_lines_teach_at_any_scale(void **state)
{
    (void)state;
    static const float scales[] = {1e-3F, 1, 1e3F};
    for (size_t s = 0; s < HSS_COUNT(scales); s++) {
        struct attempt attempt = with_rows(usual, 3, 0);
        attempt.plane.reference = head_make(usual);
        thin_rows(&attempt.plane.reference, usual.rows, 20);
        for (size_t i = 0; i < count_values(&attempt.plane.reference); i++)
            attempt.plane.reference.values[i] *= scales[s];
        assert_true(error_share(&attempt, usual) < 0.1);
    }
}

static void positions_outside_the_scanned_extent_stay_zero(void **state)
{
    (void)state;
    struct attempt attempt = with_rows(usual, 2, 16);
    memset(attempt.plane.data.mask + usual.columns, HSS_SAMPLE_OUTSIDE, usual.columns);
    assert_true(error_share(&attempt, usual) < 0.5);
}

static void the_noise_is_found_beneath_the_signal(void **state)
{
    (void)state;
    struct attempt attempt = with_rows(usual, 2, 16);
    assert_true(error_share(&attempt, usual) < 0.2);
    double ratio = attempt.report.noise_variance / (2 * usual.noise * usual.noise);
    if (!(ratio > 0.5 && ratio < 2))
        fail_msg("the estimate is %.2f of the noise", ratio);
}

static void assert_refused(struct attempt attempt, const char *cause)
{
    struct hss_error error;
    require(!reconstruct(&attempt, &error));
    assert_int_equal(error.code, HSS_UNRECOVERABLE);
    assert_non_null(strstr(error.message, cause));
    hss_kspace_free(&attempt.plane.data);
}

static void what_cannot_be_unaliased_is_refused(void **state)
{
    (void)state;
    assert_refused(with_rows(usual, 2, 0), "no reference lines");
    assert_refused(with_rows((struct head){1, 96, 32, 0.005, false}, 2, 16), "one coil");

    struct attempt thin = {.plane.data = head_make((struct head){3, 48, 48, 0.005, true})};
    thin_at_random(&thin.plane.data, 0.15, &(struct hss_random){2});
    assert_refused(thin, "thinly sampled");
}

static void one_coil_gains_under_an_irregular_mask(void **state)
{
    (void)state;
    struct head head = {1, 64, 64, 0.005, false};
    struct attempt attempt = {.plane.data = head_make(head)};
    thin_by(&attempt.plane.data, (struct hss_undersampling){HSS_PATTERN_POISSON, 2, 1, false});
    assert_true(error_share(&attempt, head) < 0.5);
}

static struct hss_kspace solved_by(size_t workers, enum hss_isa isa)
{
    struct hss_error error;
    struct attempt attempt = with_rows((struct head){8, 72, 80, 0.005, true}, 2, 20);
    struct hss_pool *pool = hss_pool_create(workers, &error);
    hss_isa_limit(isa);
    require_ok(pool &&
               hss_pool_run(pool, HSS_PRIORITY_NORMAL, NULL, reconstruct, &attempt, &error));
    hss_pool_destroy(pool);
    return attempt.plane.data;
}

static void workers_change_nothing_and_instruction_sets_only_round(void **state)
{
    (void)state;
    struct hss_kspace plain = solved_by(1, HSS_ISA_PLAIN);
    for (enum hss_isa isa = HSS_ISA_PLAIN; isa <= HSS_ISA_AVX512; isa++) {
        struct hss_kspace other = solved_by(3, isa);
        double difference = relative_error(other.values, plain.values, count_values(&plain));
        assert_true(isa == HSS_ISA_PLAIN ? difference == 0 : difference < 3e-4);
        hss_kspace_free(&other);
    }
    hss_kspace_free(&plain);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_of_mask_is_unaliased_and_keeps_its_samples),
        cmocka_unit_test(unusual_planes_are_unaliased),
        cmocka_unit_test(tiny_planes_come_to_no_harm),
        cmocka_unit_test(separate_reference_lines_teach_at_any_scale),
        cmocka_unit_test(positions_outside_the_scanned_extent_stay_zero),
        cmocka_unit_test(the_noise_is_found_beneath_the_signal),
        cmocka_unit_test(what_cannot_be_unaliased_is_refused),
        cmocka_unit_test(one_coil_gains_under_an_irregular_mask),
        cmocka_unit_test(workers_change_nothing_and_instruction_sets_only_round),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
