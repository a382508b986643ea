/* What the paper proves of its split, loss and operator, on seeded examples. */
#include "recon/factors.h"
#include "recon/paper/training.h"
#include "unit/recon/paper/bench.h"

#define SEEDS 3

static const struct hss_hankel shape = {4, 24, 21, 3};

static void spoil(struct bench *bench, const uint8_t *positions)
{
    size_t depth = hss_hankel_depth(&bench->shape);
    for (size_t i = 0; i < bench->values; i++)
        if (positions[i / depth] && i % depth < bench->shape.coils)
            bench->measured[i] = 100 * random_complex(&bench->random);
}

static void no_lifted_copy_of_a_target_reaches_the_input(void **state)
{
    (void)state;
    for (enum hss_groups groups = HSS_GROUPS_LINES; groups < HSS_GROUPS_COUNT; groups++) {
        struct bench bench;
        bench_make(&bench, shape, groups, groups);
        const struct hss_view *view = &bench.learner.views[0];
        struct lift lift = lift_make(&shape, HSS_HANKEL_EXACT);
        bench_solve(&bench, 0, 0);
        for (size_t i = 0; i < lift.windows * lift.features; i++)
            if (view->targets[lift.source[i] / hss_hankel_depth(&shape)])
                assert_true(bench.learner.solver.solution[lift.source[i]] == 0);

        size_t bytes = bench.values * sizeof(float complex);
        bench_solve(&bench, 0, 8);
        float complex *prediction = copy_of(bench.learner.solver.solution, bytes);
        spoil(&bench, view->targets);
        bench_solve(&bench, 0, 8);
        assert_memory_equal(prediction, bench.learner.solver.solution, bytes);
        free(prediction);
        free(lift.source);
        bench_free(&bench);
    }
}

static void validation_samples_never_reach_the_learning(void **state)
{
    (void)state;
    struct hss_error error;
    struct bench bench;
    bench_make(&bench, shape, HSS_GROUPS_POINTS, 0);
    struct hss_recon_settings settings = hss_recon_defaults;
    settings.updates = 4;
    struct hss_training training = {&bench.kspace, &shape, bench.measured, &settings, NULL, 1};
    struct hss_plane_report before = {0}, after = {0};
    require_ok(hss_train(&training, bench.learner.matrix_gradient, &before, &error));

    /* The validation groups are the seed's first draw. */
    struct hss_split split;
    struct hss_drawn drawn;
    uint8_t *validation = bench.learner.views[0].targets;
    require_ok(hss_split_alloc(&split, &bench.kspace, settings.groups, &error) &&
               hss_split_draw(&split, &(struct hss_draw){.share = settings.validation_share},
                              &(struct hss_random){settings.seed}, validation, &drawn, &error));
    spoil(&bench, validation);
    require_ok(hss_train(&training, bench.learner.matrix_gradient, &after, &error));
    assert_memory_equal(&before.learning, &after.learning, sizeof before.learning);
    assert_true(after.validation.value[0] > 100 * before.validation.value[0]);
    hss_split_free(&split);
    bench_free(&bench);
}

/* The paper's ablation, at its size: hold out a quarter of the lifted entries instead of groups. */
static void splitting_lifted_entries_leaks_nearly_all(void **state)
{
    (void)state;
    struct hss_error error;
    struct hss_random random = {0};
    const struct hss_hankel large = {1, 640, 320, 3};
    uint8_t *mask = cleared(large.rows, large.columns);
    struct hss_undersampling undersampling = {.pattern = HSS_PATTERN_POISSON, .acceleration = 6};
    require_ok(hss_undersampling_mask(&undersampling, large.rows, large.columns, mask, &error));
    size_t held_out = 0, leaked = 0;
    for (size_t i = 0; i < large.rows * large.columns; i++) {
        size_t copies = hss_hankel_multiplicity(&large, i / large.columns, i % large.columns);
        size_t hidden = 0;
        for (size_t copy = 0; mask[i] && copy < copies; copy++)
            hidden += hss_random_uniform(&random) < hss_recon_defaults.target_share;
        held_out += hidden > 0;
        leaked += hidden > 0 && hidden < copies;
    }
    print_message("%zu of %zu held-out samples leak: %.3f %%\n", leaked, held_out,
                  100.0 * leaked / held_out);
    assert_true(leaked > 0.999 * held_out);
    free(mask);
}

static void the_lifted_loss_over_multiplicity_is_the_physical_loss(void **state)
{
    (void)state;
    struct hss_error error;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct bench bench;
        bench_make(&bench, shape, HSS_GROUPS_LINES + seed % 3, seed);
        struct hss_learner *learner = &bench.learner;
        struct lift lift = lift_make(&shape, HSS_HANKEL_EXACT);
        double lifted = 0, targets = 0, loss;
        for (size_t view = 0; view < HSS_VIEWS; view++) {
            bench_solve(&bench, view, hss_recon_defaults.train_steps);
            for (size_t i = 0; i < lift.windows * lift.features; i++) {
                size_t at = lift.source[i], position = at / hss_hankel_depth(&shape);
                double share = (double)learner->views[view].targets[position] /
                               hss_hankel_multiplicity(&shape, position / shape.columns,
                                                       position % shape.columns);
                lifted += share * hss_power(learner->solver.solution[at] - bench.measured[at]);
                targets += view == 0 ? share : 0;
            }
        }
        double difference = 0, entries = lift.features * lift.features;
        for (size_t i = 0; i < lift.features * lift.features; i++)
            difference += hss_power(learner->views[0].subspace.matrix[i] -
                                    learner->views[1].subspace.matrix[i]);
        double wanted = lifted / bench.probability / (2 * targets) + 0.1 * difference / entries;
        require_ok(hss_learner_differentiate(learner, bench.probability, &loss, &error));
        assert_true(fabs(loss / wanted - 1) < 1e-5);
        free(lift.source);
        bench_free(&bench);
    }
}

/* Turns each factor's columns by a random invertible matrix. The stabiliser is added afterwards, so
 * the factors are made large enough for it not to count. */
static void change_basis(const struct hss_subspace *subspace, const float *outputs, float *changed,
                         struct hss_random *random)
{
    const size_t ranks[] = {subspace->structural.rank, subspace->innovation.rank};
    for (size_t i = 0, at = 0; i < HSS_COUNT(ranks); at += 2 * subspace->features * ranks[i++]) {
        float complex *turn = cleared(ranks[i] * ranks[i], sizeof *turn);
        for (size_t j = 0; j < ranks[i] * ranks[i]; j++)
            turn[j] = 0.1F * random_complex(random) + 2 * I * (j % (ranks[i] + 1) == 0);
        hss_matrix_multiply(subspace->features, ranks[i], ranks[i],
                            hss_as_is((const float complex *)(outputs + at), ranks[i]),
                            hss_as_is(turn, ranks[i]), 0, (float complex *)(changed + at),
                            ranks[i]);
        free(turn);
    }
}

static void check_operator(uint64_t seed, bool jitter)
{
    struct hss_error error;
    struct hss_random random = {seed};
    struct hss_subspace subspace;
    enum {
        FEATURES = 45,
        FACTORS = 2 * FEATURES * 24
    };
    require_ok(hss_subspace_alloc(&subspace, FEATURES, &hss_recon_defaults, &error));
    subspace.jitter_share *= jitter;
    double tolerance = jitter ? 1e-3 : 1e-5;
    float *outputs = random_floats(FACTORS + 2, &random), eigenvalues[FEATURES];
    for (size_t i = 0; i < FACTORS; i++)
        outputs[i] *= 1e4F;
    float *changed = copy_of(outputs, (FACTORS + 2) * sizeof *outputs);
    change_basis(&subspace, outputs, changed, &random);
    require_ok(hss_subspace_forward(&subspace, outputs, &error));
    float complex *matrix = copy_of(subspace.matrix, sizeof *matrix * FEATURES * FEATURES);
    require_ok(hss_subspace_forward(&subspace, changed, &error));
    assert_true(relative_error(subspace.matrix, matrix, FEATURES * FEATURES) < tolerance);

    require_ok(hss_matrix_eigen(matrix, FEATURES, eigenvalues, &error));
    assert_true(subspace.alpha > 0 && subspace.alpha < 0.1);
    for (size_t i = 0; i < FEATURES; i++)
        assert_true(fabs(eigenvalues[i] - (i < 16 ? 1 : i < 24 ? subspace.alpha : 0)) < tolerance);
    free(matrix);
    free(changed);
    free(outputs);
    hss_subspace_free(&subspace);
}

static void w_has_three_eigenvalues_and_no_basis(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        check_operator(seed, false);
        check_operator(seed, true);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_lifted_copy_of_a_target_reaches_the_input),
        cmocka_unit_test(validation_samples_never_reach_the_learning),
        cmocka_unit_test(splitting_lifted_entries_leaks_nearly_all),
        cmocka_unit_test(the_lifted_loss_over_multiplicity_is_the_physical_loss),
        cmocka_unit_test(w_has_three_eigenvalues_and_no_basis),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
