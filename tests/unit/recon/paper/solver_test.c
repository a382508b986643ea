/* What the paper proves of its solve, on seeded examples small enough to write out. */
#include "num/linalg.h"
#include "unit/recon/paper/bench.h"

#define SEEDS 3
#define RIDGE (hss_recon_defaults.lambda_ridge)

static const struct hss_hankel small = {3, 7, 8, 3};

/* The system of a bench's first view, written out. */
struct dense {
    struct bench bench;
    size_t size, *free_values; /* the unknowns, and where each is in packed k-space */
    float complex *matrix, *exact, *scratch;
    double least, largest; /* eigenvalues */
};

/* A x on the free values, through the explicit lift. */
static float complex *dense_apply(const struct dense *dense, const float complex *x)
{
    const struct bench *bench = &dense->bench;
    const struct hss_view *view = &bench->learner.views[0];
    struct lift lift = lift_make(&small, HSS_HANKEL_EXACT);
    float complex *scaled = cleared(bench->values, sizeof *x);
    float *roots = cleared(bench->values, sizeof *roots);
    for (size_t i = 0; i < lift.windows * lift.features; i++)
        roots[lift.source[i]]++;
    for (size_t i = 0; i < bench->values; i++) {
        roots[i] = roots[i] > 0 ? 1 / sqrtf(roots[i]) : 0;
        scaled[i] = roots[i] * x[i];
    }
    float complex *out = memset(dense->scratch, 0, bench->values * sizeof *x);
    lift_normal(&lift, view->subspace.matrix, scaled, out);
    for (size_t i = 0; i < bench->values; i++)
        out[i] =
            view->visible[i / hss_hankel_depth(&small)] ? 0 : roots[i] * out[i] / 9 + RIDGE * x[i];
    free(roots);
    free(scaled);
    free(lift.source);
    return out;
}

static void dense_solve(struct dense *dense)
{
    struct hss_error error;
    size_t size = dense->size;
    float complex *work = copy_of(dense->matrix, size * size * sizeof *work);
    float *eigenvalues = cleared(size, sizeof *eigenvalues);
    require_ok(hss_matrix_eigen(work, size, eigenvalues, &error));
    dense->largest = eigenvalues[0];
    dense->least = eigenvalues[size - 1];
    memcpy(work, dense->matrix, size * size * sizeof *work);
    require_ok(hss_matrix_invert(work, size, &error));
    dense->exact =
        copy_of(dense->bench.learner.solver.solution, dense->bench.values * sizeof *work);
    const float complex *pull = dense_apply(dense, dense->exact);
    for (size_t i = 0; i < size * size; i++)
        dense->exact[dense->free_values[i / size]] -= work[i] * pull[dense->free_values[i % size]];
    free(eigenvalues);
    free(work);
}

/* The matrix comes from the solver's own operator, which must be the explicit one. */
static void dense_make(struct dense *dense, uint64_t seed)
{
    struct bench *bench = &dense->bench;
    bench_make(bench, small, HSS_GROUPS_POINTS, seed);
    bench_solve(bench, 0, 0);
    size_t depth = hss_hankel_depth(&small), size = 0;
    dense->free_values = cleared(bench->values, sizeof *dense->free_values);
    for (size_t i = 0; i < bench->values; i++)
        if (i % depth < small.coils && !bench->learner.views[0].visible[i / depth])
            dense->free_values[size++] = i;
    dense->size = size;
    dense->matrix = cleared(size * size, sizeof *dense->matrix);
    dense->scratch = cleared(2 * bench->values, sizeof *dense->scratch);
    float complex *unit = cleared(bench->values, sizeof *unit),
                  *column = dense->scratch + bench->values;
    const struct hss_cg_problem *problem = &bench->learner.solver.problem;
    for (size_t j = 0; j < size; j++) {
        unit[dense->free_values[j]] = 1;
        problem->apply(problem->context, (float *)unit, (float *)column);
        assert_true(relative_error(column, dense_apply(dense, unit), bench->values) < 1e-5);
        unit[dense->free_values[j]] = 0;
        for (size_t i = 0; i < size; i++)
            dense->matrix[i * size + j] = column[dense->free_values[i]];
    }
    free(unit);
    dense_solve(dense);
}

static struct dense systems[SEEDS];

static int make_systems(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < SEEDS; seed++)
        dense_make(&systems[seed], seed);
    return 0;
}

static int free_systems(void **state)
{
    (void)state;
    for (struct dense *dense = systems; dense < systems + SEEDS; dense++) {
        free(dense->free_values);
        free(dense->matrix);
        free(dense->exact);
        free(dense->scratch);
        bench_free(&dense->bench);
    }
    return 0;
}

static void a_is_hermitian_and_no_less_than_the_ridge(void **state)
{
    (void)state;
    for (struct dense *dense = systems; dense < systems + SEEDS; dense++) {
        size_t size = dense->size;
        for (size_t i = 0; i < size; i++)
            for (size_t j = 0; j <= i; j++)
                assert_true(
                    cabsf(dense->matrix[i * size + j] - conjf(dense->matrix[j * size + i])) < 1e-6);
        assert_true(dense->least >= 0.999 * RIDGE && dense->largest <= 1 / 9.0 + RIDGE);
    }
}

static void every_iterate_keeps_the_measurements(void **state)
{
    (void)state;
    size_t depth = hss_hankel_depth(&small);
    for (struct dense *dense = systems; dense < systems + SEEDS; dense++) {
        struct bench *bench = &dense->bench;
        for (size_t steps = 0; steps <= 24; steps++) {
            bench_solve(bench, 0, steps);
            for (size_t i = 0; i < bench->positions; i++)
                if (bench->learner.views[0].visible[i])
                    assert_memory_equal(bench->learner.solver.solution + i * depth,
                                        bench->measured + i * depth, depth * sizeof(float complex));
        }
    }
}

/* Between x and y, or from x to zero. */
static double distance(const struct dense *dense, const float complex *x, const float complex *y)
{
    double sum = 0;
    for (size_t i = 0; i < dense->bench.values; i++)
        sum += hss_power(y ? x[i] - y[i] : x[i]);
    return sqrt(sum);
}

static double energy_error(const struct dense *dense)
{
    const float complex *x = dense->bench.learner.solver.solution;
    double sum = 0;
    for (size_t i = 0; i < dense->size * dense->size; i++) {
        size_t row = dense->free_values[i / dense->size],
               column = dense->free_values[i % dense->size];
        sum += creal(conj(x[row] - dense->exact[row]) * dense->matrix[i] *
                     (x[column] - dense->exact[column]));
    }
    return sqrt(sum);
}

/* What a job reports as its error bound. */
static double solver_bound(struct dense *dense, size_t steps)
{
    struct hss_error error;
    bench_solve(&dense->bench, 0, steps);
    require_ok(hss_solver_run(&dense->bench.learner.solver, 0, &error));
    return dense->bench.learner.solver.cg.last_residual / RIDGE;
}

static void the_solver_error_is_within_its_bounds(void **state)
{
    (void)state;
    for (struct dense *dense = systems; dense < systems + SEEDS; dense++) {
        double root = sqrt(dense->largest / dense->least), first = 0;
        for (size_t steps = 0; steps <= 12; steps++) {
            double bound = solver_bound(dense, steps), energy = energy_error(dense);
            first = steps == 0 ? energy : first;
            assert_true(distance(dense, dense->bench.learner.solver.solution, dense->exact) <=
                        bound);
            assert_true(energy <= 2 * pow((root - 1) / (root + 1), steps) * first);
        }
        bench_solve(&dense->bench, 0, 100);
        assert_true(relative_error(dense->bench.learner.solver.solution, dense->exact,
                                   dense->bench.values) < 1e-4);
    }
}

static void the_error_against_any_reference_is_within_its_bound(void **state)
{
    (void)state;
    for (struct dense *dense = systems; dense < systems + SEEDS; dense++) {
        struct bench *bench = &dense->bench;
        /* The truth, and references around the exact solution, where the bound is tightest. */
        const float noises[] = {0, 1e-3F, 1};
        for (size_t n = 0; n < HSS_COUNT(noises); n++) {
            float complex *reference = random_packed(&small, &bench->random);
            float complex *matched = cleared(bench->values, sizeof *matched);
            for (size_t i = 0; i < bench->values; i++) {
                bool fixed = bench->learner.views[0].visible[i / hss_hankel_depth(&small)];
                reference[i] = n == 0 ? bench->full[i] : dense->exact[i] + noises[n] * reference[i];
                matched[i] = fixed ? bench->measured[i] : reference[i];
            }
            double bound = distance(dense, reference, matched) +
                           distance(dense, dense_apply(dense, matched), NULL) / RIDGE +
                           solver_bound(dense, 8);
            assert_true(distance(dense, bench->learner.solver.solution, reference) <= bound);
            free(matched);
            free(reference);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_is_hermitian_and_no_less_than_the_ridge),
        cmocka_unit_test(every_iterate_keeps_the_measurements),
        cmocka_unit_test(the_solver_error_is_within_its_bounds),
        cmocka_unit_test(the_error_against_any_reference_is_within_its_bound),
    };
    return cmocka_run_group_tests(tests, make_systems, free_systems);
}
