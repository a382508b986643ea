#include "num/kernels.h"
#include "recon/fast/fast.h"
#include "unit/recon/fast/head.h"

struct trial {
    struct hss_plane plane;
    struct hss_plane_report report;
    struct hss_fast fast;
};

static void make_plane(struct trial *trial, enum hss_pattern pattern, bool folded)
{
    *trial = (struct trial){.plane.data = head_make((struct head){6, 62, 70, 0.005, folded})};
    trial->fast = (struct hss_fast){.plane = &trial->plane, .report = &trial->report};
    thin_by(&trial->plane.data, (struct hss_undersampling){pattern, 2, 1, false});
}

static void predict(struct trial *trial)
{
    struct hss_error error;
    require_ok(hss_fast_predict(&trial->fast, &hss_recon_defaults, &error));
}

static void trial_free(struct trial *trial)
{
    hss_fast_free(&trial->fast);
    hss_kspace_free(&trial->plane.data);
}

static void held_out_values_reach_neither_noise_nor_operator_nor_predictions(void **state)
{
    (void)state;
    for (enum hss_pattern pattern = 0; pattern < HSS_PATTERN_COUNT; pattern++) {
        struct trial clean, spoilt;
        make_plane(&clean, pattern, false);
        make_plane(&spoilt, pattern, false);
        predict(&clean);
        const struct hss_samples *samples = &clean.fast.samples;
        struct hss_kspace *data = &spoilt.plane.data;
        struct hss_random random = {5};
        for (size_t i = 0; i < samples->count; i++)
            for (size_t coil = 0; samples->held_out[i] && coil < data->coils; coil++)
                data->values[coil * data->rows * data->columns + samples->positions[i]] =
                    1000 * random_complex(&random);
        predict(&spoilt);

        const struct hss_maps *maps = &clean.fast.maps;
        size_t map_values = maps->coils * maps->count * maps->knots * maps->grid.width;
        assert_true(clean.report.held_out_groups > 0);
        assert_true(clean.report.noise_variance == spoilt.report.noise_variance);
        require(maps->count == spoilt.fast.maps.count && maps->coils == spoilt.fast.maps.coils);
        assert_true(relative_error(spoilt.fast.maps.values, maps->values, map_values) == 0);
        assert_true(relative_error(spoilt.fast.system.images, clean.fast.system.images,
                                   clean.fast.system.length) == 0);
        trial_free(&spoilt);
        trial_free(&clean);
    }
}

static float complex *random_images(const struct hss_system *system, struct hss_random *random)
{
    float complex *images = cleared(system->length, sizeof *images);
    for (size_t i = 0; i < system->length; i++)
        images[i] = random_complex(random);
    return images;
}

static void check_symmetric_and_positive(struct hss_system *system, struct hss_random *random)
{
    size_t length = 2 * system->length;
    float *x = (float *)random_images(system, random), *y = (float *)random_images(system, random);
    float *applied = cleared(length, sizeof *applied);
    double xx = hss_system_apply(system, x, applied), yx = hss_cg_dot(y, applied, length);
    assert_true(xx > 0 && fabs(xx - hss_cg_dot(x, applied, length)) < 1e-5 * xx);
    hss_system_apply(system, y, applied);
    assert_true(fabs(hss_cg_dot(x, applied, length) - yx) < 1e-6 * xx);
    free(applied);
    free(y);
    free(x);
}

static void the_system_is_symmetric_and_positive_in_the_real_inner_product(void **state)
{
    (void)state;
    struct hss_random random = {11};
    for (enum hss_isa isa = HSS_ISA_PLAIN; isa <= HSS_ISA_AVX512; isa++) {
        struct trial trial;
        hss_isa_limit(isa);
        make_plane(&trial, (enum hss_pattern)isa, isa != HSS_ISA_AVX2);
        predict(&trial);
        check_symmetric_and_positive(&trial.fast.system, &random);
        /* The ridge alone, which the samples would otherwise outweigh. */
        memset(trial.fast.samples.held_out, 1, trial.fast.samples.count);
        hss_system_use(&trial.fast.system, false);
        check_symmetric_and_positive(&trial.fast.system, &random);
        trial_free(&trial);
    }
}

static void the_normal_map_is_the_adjoint_of_the_forward_map(void **state)
{
    (void)state;
    struct hss_random random = {13};
    for (enum hss_pattern pattern = 0; pattern < HSS_PATTERN_COUNT; pattern++) {
        struct trial trial;
        make_plane(&trial, pattern, true);
        predict(&trial);
        struct hss_system *system = &trial.fast.system;
        float complex *images = random_images(system, &random);
        hss_encoding_forward(system->encoding, images, system->predicted);
        hss_encoding_adjoint(system->encoding, system->predicted, system->pull);
        hss_encoding_normal(system->encoding, images, system->slope);
        assert_true(relative_error(system->slope, system->pull, system->length) < 1e-5);
        free(images);
        trial_free(&trial);
    }
}

/* Such lines skip their transforms, and if all are such, the whole pass over the lines. */
static void so_it_is_where_lines_span_the_grid(void **state)
{
    (void)state;
    struct hss_error error;
    enum {
        SIDE = 16,
        PIXELS = SIDE * SIDE,
        COUNT = 3 * SIDE
    };
    float complex gains[PIXELS], images[PIXELS], samples[COUNT], two_passes[PIXELS], one[PIXELS];
    float penalty[PIXELS] = {0};
    uint32_t positions[COUNT];
    uint8_t marked[COUNT] = {0};
    struct hss_random random = {17};
    for (size_t i = 0; i < PIXELS; i++) {
        gains[i] = random_complex(&random);
        images[i] = random_complex(&random);
    }
    for (uint32_t i = 0; i < COUNT; i++)
        positions[i] = i / SIDE * 5 * SIDE + i % SIDE;
    memset(marked + SIDE, 1, SIDE);
    struct hss_maps maps = {{SIDE, SIDE}, 1, 1, false, 1, SIDE, gains, penalty};
    struct hss_encoding *encoding =
        hss_encoding_create(&maps, SIDE, SIDE, positions, COUNT, &error);
    require_ok(encoding);
    for (uint8_t one_is_broken = 0; one_is_broken <= 1; one_is_broken++) {
        marked[1] = one_is_broken;
        hss_encoding_leave_out(encoding, marked);
        hss_encoding_forward(encoding, images, samples);
        hss_encoding_adjoint(encoding, samples, two_passes);
        hss_encoding_normal(encoding, images, one);
        assert_true(relative_error(one, two_passes, PIXELS) < 1e-5);
    }
    hss_encoding_destroy(encoding);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(held_out_values_reach_neither_noise_nor_operator_nor_predictions),
        cmocka_unit_test(the_system_is_symmetric_and_positive_in_the_real_inner_product),
        cmocka_unit_test(the_normal_map_is_the_adjoint_of_the_forward_map),
        cmocka_unit_test(so_it_is_where_lines_span_the_grid),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
