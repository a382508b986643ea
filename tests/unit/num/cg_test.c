#include "num/cg.h"

#include <math.h>
#include <string.h>

#include "hssrecon/memory.h"
#include "num/kernels.h"
#include "unit/unit.h"

/* Several chunks, and no whole number of vectors. */
#define LENGTH ((size_t)70005)
/* The system is diagonal, with so many distinct values: CG needs as many steps. */
#define VALUES ((size_t)5)

static float wanted[LENGTH], right_side[LENGTH], x[LENGTH];

static float diagonal(size_t i)
{
    return (float)(1 + i % VALUES);
}

static double apply(void *context, const float *in, float *out)
{
    (void)context;
    for (size_t i = 0; i < LENGTH; i++)
        out[i] = diagonal(i) * in[i];
    return hss_cg_dot(in, out, LENGTH);
}

static double invert(void *context, const float *in, float *out)
{
    (void)context;
    for (size_t i = 0; i < LENGTH; i++)
        out[i] = in[i] / diagonal(i);
    return hss_cg_dot(in, out, LENGTH);
}

static double largest_error(void)
{
    double largest = 0;
    for (size_t i = 0; i < LENGTH; i++)
        largest = fmax(largest, fabsf(x[i] - wanted[i]));
    return largest;
}

static const struct hss_cg_problem plain = {
    .apply = apply, .right_side = right_side, .steps = 50, .tolerance = 1e-5};

static struct hss_cg cg;

static int set_up(void **state)
{
    (void)state;
    for (size_t i = 0; i < LENGTH; i++) {
        wanted[i] = sinf((float)i);
        right_side[i] = diagonal(i) * wanted[i];
    }
    struct hss_error error;
    return hss_cg_alloc(&cg, LENGTH, &error) ? 0 : -1;
}

static int tear_down(void **state)
{
    (void)state;
    hss_cg_free(&cg);
    return 0;
}

static bool solve_from_zero(void *problem, struct hss_error *error)
{
    memset(x, 0, sizeof x);
    return hss_cg_solve(&cg, problem, x, error);
}

static void it_takes_a_step_for_each_eigenvalue(void **state)
{
    (void)state;
    struct hss_error error;
    struct hss_cg_problem problem = plain;
    for (enum hss_isa isa = HSS_ISA_PLAIN; isa <= HSS_ISA_AVX512; isa++) {
        hss_isa_limit(isa);
        cg.layers = isa == HSS_ISA_AVX2 ? 3 : 1;
        require_ok(solve_from_zero(&problem, &error));
        assert_int_equal(cg.steps, VALUES);
        assert_true(largest_error() < 1e-5);
    }
    problem.precondition = invert;
    require_ok(solve_from_zero(&problem, &error));
    assert_int_equal(cg.steps, 1);
    assert_true(largest_error() < 1e-5);
}

static void a_solve_goes_on_from_an_earlier_one(void **state)
{
    (void)state;
    struct hss_error error;
    struct hss_cg_problem problem = plain;
    for (int known = 0; known < 2; known++) {
        problem.steps = 2;
        require_ok(solve_from_zero(&problem, &error));
        double residual = cg.last_residual;
        assert_true(largest_error() > 1e-2);
        struct hss_cg_problem rest = plain;
        rest.residual_known = known;
        require_ok(hss_cg_solve(&cg, &rest, x, &error));
        assert_true(fabs(cg.first_residual / residual - 1) < 1e-4);
        assert_true(largest_error() < 1e-5);
    }
}

static void a_solved_system_takes_no_step(void **state)
{
    (void)state;
    struct hss_error error;
    require_ok(solve_from_zero(&(struct hss_cg_problem){.apply = apply, .steps = 5}, &error));
    assert_int_equal(cg.steps, 0);
    assert_true(x[0] == 0);
}

static void a_record_sums_to_the_solution(void **state)
{
    (void)state;
    struct hss_error error;
    static float directions[VALUES][LENGTH];
    double lengths[VALUES], turns[VALUES];
    struct hss_cg_problem problem = plain;
    problem.steps = VALUES;
    problem.record = &(struct hss_cg_record){directions[0], lengths, turns, false};
    require_ok(solve_from_zero(&problem, &error));
    for (size_t step = 0; step < VALUES; step++)
        for (size_t i = 0; i < LENGTH; i++)
            x[i] += lengths[step] * directions[step][i];
    assert_true(largest_error() < 1e-5);
}

static void workers_change_no_bit(void **state)
{
    (void)state;
    struct hss_error error;
    static float alone[LENGTH];
    struct hss_cg_problem problem = plain;
    require_ok(solve_from_zero(&problem, &error));
    memcpy(alone, x, sizeof x);
    struct hss_pool *pool = hss_pool_create(3, &error);
    require_ok(pool &&
               hss_pool_run(pool, HSS_PRIORITY_NORMAL, NULL, solve_from_zero, &problem, &error));
    hss_pool_destroy(pool);
    assert_memory_equal(alone, x, sizeof x);
}

static void the_monitor_stops_it(void **state)
{
    (void)state;
    struct hss_error error;
    atomic_bool stop = true;
    struct hss_cg_problem problem = plain;
    problem.monitor = &(struct hss_monitor){.stop = &stop};
    assert_false(solve_from_zero(&problem, &error));
    assert_int_equal(error.code, HSS_CANCELLED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_takes_a_step_for_each_eigenvalue),
        cmocka_unit_test(a_solve_goes_on_from_an_earlier_one),
        cmocka_unit_test(a_solved_system_takes_no_step),
        cmocka_unit_test(a_record_sums_to_the_solution),
        cmocka_unit_test(workers_change_no_bit),
        cmocka_unit_test(the_monitor_stops_it),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
