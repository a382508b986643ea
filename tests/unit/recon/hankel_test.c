#include <string.h>

#include "num/cg.h"
#include "num/kernels.h"
#include "unit/recon/lift.h"

#define TOLERANCE 1e-5

/* Coils, rows, columns, window: one window, inner tiles, odd sizes, and every depth of product. */
static const struct hss_hankel shapes[] = {
    {1, 3, 3, 3},   {3, 41, 38, 3}, {9, 13, 26, 3}, {17, 7, 5, 2},
    {2, 19, 23, 5}, {2, 7, 20, 6},  {1, 11, 9, 8},  {5, 18, 17, 1},
};

static float complex *random_matrix(size_t features, struct hss_random *random)
{
    float complex *matrix = cleared(features * features, sizeof *matrix);
    for (size_t i = 0; i < features * features; i++)
        matrix[i] = random_complex(random);
    return matrix;
}

static float *random_weights(const struct hss_hankel *shape, struct hss_random *random)
{
    float *weights = cleared(shape->rows * shape->columns, sizeof *weights);
    for (size_t i = 0; i < shape->rows * shape->columns; i++)
        weights[i] = hss_random_uniform(random);
    return weights;
}

static float complex *weighted(const struct hss_hankel *shape, const float *weights,
                               const float complex *packed)
{
    float complex *result = cleared(hss_hankel_values(shape), sizeof *result);
    for (size_t i = 0; i < hss_hankel_values(shape); i++)
        result[i] = weights[i / hss_hankel_depth(shape)] * packed[i];
    return result;
}

static void check_map(const struct hss_hankel *shape, enum hss_hankel_border border)
{
    struct hss_error error;
    struct hss_random random = {shape->rows};
    struct lift lift = lift_make(shape, border);
    size_t values = hss_hankel_values(shape), depth = hss_hankel_depth(shape);
    size_t entries = lift.features * lift.features;
    float *before = random_weights(shape, &random), *after = random_weights(shape, &random);
    struct hss_hankel_weights weights = {before, after, before};
    float complex *matrix = random_matrix(lift.features, &random);
    float complex *in = random_packed(shape, &random), *other = random_packed(shape, &random);
    float complex *left = weighted(shape, before, other), *right = weighted(shape, before, in);
    float complex *wanted = cleared(values, sizeof *in), *found = cleared(values, sizeof *in);
    float complex *cross = cleared(entries, sizeof *in), *sum = cleared(entries, sizeof *in);
    lift_normal(&lift, matrix, right, wanted);
    for (size_t i = 0; i < values; i++)
        wanted[i] = after[i / depth] * wanted[i] + right[i];
    lift_cross(&lift, left, right, cross);

    struct hss_hankel_map *map = hss_hankel_map_create(shape, border, &error);
    require_ok(map);
    for (enum hss_isa isa = HSS_ISA_PLAIN; isa <= HSS_ISA_AVX512; isa++) {
        hss_isa_limit(isa);
        hss_hankel_map_set(map, matrix);
        double product = hss_hankel_map_apply(map, &weights, in, found);
        assert_true(relative_error(found, wanted, values) < TOLERANCE);
        assert_true(fabs(product - hss_cg_dot((float *)in, (float *)found, 2 * values)) < 1e-2);

        /* 2 map + in - map, and then 2 map + in - that: the map again. */
        require_ok(hss_hankel_map_begin_sum(map, &error));
        hss_hankel_map_add(map, &weights, &(struct hss_hankel_step){2, 1, -1, 3}, other, in, found);
        hss_hankel_map_add(map, &weights, &(struct hss_hankel_step){2, 1, -1, 0}, other, in, found);
        hss_hankel_map_add(map, &weights, &(struct hss_hankel_step){.cross = -2}, other, in, NULL);
        hss_hankel_map_end_sum(map, sum);
        assert_true(relative_error(found, wanted, values) < TOLERANCE);
        assert_true(relative_error(sum, cross, entries) < TOLERANCE);
    }
    hss_hankel_map_destroy(map);
    void *owned[] = {lift.source, before, after,  matrix, in,    other,
                     left,        right,  wanted, found,  cross, sum};
    for (size_t i = 0; i < HSS_COUNT(owned); i++)
        free(owned[i]);
}

static void the_map_and_its_gradient_equal_the_explicit_lift(void **state)
{
    (void)state;
    for (size_t i = 0; i < HSS_COUNT(shapes); i++) {
        check_map(&shapes[i], HSS_HANKEL_EXACT);
        check_map(&shapes[i], HSS_HANKEL_CIRCULAR);
    }
}

static void gram_and_multiplicity_equal_the_explicit_lift(void **state)
{
    (void)state;
    struct hss_error error;
    for (const struct hss_hankel *shape = shapes; shape < shapes + HSS_COUNT(shapes); shape++) {
        struct hss_random random = {shape->columns};
        struct lift lift = lift_make(shape, HSS_HANKEL_EXACT);
        size_t entries = lift.features * lift.features, depth = hss_hankel_depth(shape);
        struct hss_hankel wider = *shape;
        wider.columns += 3;
        float complex *around = random_packed(&wider, &random), *in = random_packed(shape, &random);
        for (size_t row = 0; row < shape->rows; row++)
            memcpy(around + row * wider.columns * depth, in + row * shape->columns * depth,
                   shape->columns * depth * sizeof *in);
        float complex *wanted = cleared(entries, sizeof *in), *found = cleared(entries, sizeof *in);
        lift_cross(&lift, in, in, wanted);
        for (enum hss_isa isa = HSS_ISA_PLAIN; isa <= HSS_ISA_AVX512; isa++) {
            hss_isa_limit(isa);
            require_ok(hss_hankel_gram(shape, around, wider.columns, found, &error));
            assert_true(relative_error(found, wanted, entries) < TOLERANCE);
        }

        size_t *copies = cleared(hss_hankel_values(shape), sizeof *copies);
        for (size_t i = 0; i < lift.windows * lift.features; i++)
            copies[lift.source[i]]++;
        for (size_t i = 0; i < shape->rows * shape->columns; i++)
            assert_int_equal(copies[i * depth], hss_hankel_multiplicity(shape, i / shape->columns,
                                                                        i % shape->columns));
        free(copies);
        free(found);
        free(wanted);
        free(in);
        free(around);
        free(lift.source);
    }
}

static void a_hermitian_matrix_gives_a_hermitian_map(void **state)
{
    (void)state;
    struct hss_error error;
    struct hss_random random = {1};
    const struct hss_hankel shape = {4, 30, 27, 3};
    size_t features = hss_hankel_features(&shape), values = hss_hankel_values(&shape);
    float complex *matrix = cleared(features * features, sizeof *matrix);
    float complex *x = random_packed(&shape, &random), *y = random_packed(&shape, &random);
    float complex *mapped = cleared(2 * values, sizeof *mapped);
    require_ok(hss_hankel_gram(&shape, x, shape.columns, matrix, &error));
    for (enum hss_hankel_border border = 0; border <= HSS_HANKEL_CIRCULAR; border++) {
        struct hss_hankel_map *map = hss_hankel_map_create(&shape, border, &error);
        require_ok(map);
        hss_hankel_map_set(map, matrix);
        double energy = hss_hankel_map_apply(map, &(struct hss_hankel_weights){0}, x, mapped);
        hss_hankel_map_apply(map, &(struct hss_hankel_weights){0}, y, mapped + values);
        double complex difference = 0;
        for (size_t i = 0; i < values; i++)
            difference += conj(y[i]) * mapped[i] - conj(mapped[values + i]) * x[i];
        assert_true(cabs(difference) < 1e-7 * energy);
        hss_hankel_map_destroy(map);
    }
    free(mapped);
    free(y);
    free(x);
    free(matrix);
}

static void unpacking_fills_only_missing_positions(void **state)
{
    (void)state;
    const struct hss_hankel shape = {2, 1, 3, 1};
    const uint8_t mask[] = {HSS_SAMPLE_ACQUIRED, HSS_SAMPLE_MISSING, HSS_SAMPLE_OUTSIDE};
    float complex planar[] = {1, 2, 3, 4, 5 * I, 6}, packed[3 * 8];
    const float complex wanted[] = {1, 12, 3, 4, 30 * I, 6};
    hss_hankel_pack(&shape, planar, 2, packed);
    assert_true(packed[8] == 4 && packed[9] == 10 * I && packed[10] == 0);
    hss_hankel_unpack(&shape, packed, 3, mask, planar);
    assert_true(relative_error(planar, wanted, HSS_COUNT(wanted)) == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_map_and_its_gradient_equal_the_explicit_lift),
        cmocka_unit_test(gram_and_multiplicity_equal_the_explicit_lift),
        cmocka_unit_test(a_hermitian_matrix_gives_a_hermitian_map),
        cmocka_unit_test(unpacking_fills_only_missing_positions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
