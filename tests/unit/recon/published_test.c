/* The published method and its comparators, from a plane to a plane. */
#include "recon/factors.h"
#include "recon/leading.h"
#include "unit/recon/blobs.h"

#define COILS ((size_t)4)
#define ROWS ((size_t)30)
#define COLUMNS ((size_t)27)
#define VALUES (COILS * ROWS * COLUMNS)

static const enum hss_method methods[] = {HSS_METHOD_PAPER, HSS_METHOD_SAKE, HSS_METHOD_ALOHA};

struct job {
    struct hss_kspace truth;
    struct hss_plane plane;
    struct hss_recon_settings settings;
    struct hss_monitor monitor;
    struct hss_plane_report report;
    double first_error;
};

/* Settings that learn in a small share of the published time. */
static struct job job_make(enum hss_method method, size_t coils)
{
    struct job job = {.truth = blobs_make(coils, ROWS, COLUMNS),
                      .plane.data = blobs_make(coils, ROWS, COLUMNS),
                      .settings = hss_recon_defaults};
    thin_at_random(&job.plane.data, 0.5, &(struct hss_random){0});
    job.settings.method = method;
    job.settings.updates = 30;
    job.settings.learning_rate = 1e-2;
    job.settings.window = method == HSS_METHOD_PAPER ? 0 : 4;
    job.settings.rank = 16;
    job.settings.rounds = 30;
    return job;
}

static struct job brief_job(enum hss_method method)
{
    struct job job = job_make(method, COILS);
    job.settings.updates = job.settings.rounds = 2;
    return job;
}

static void job_free(struct job *job)
{
    hss_kspace_free(&job->truth);
    hss_kspace_free(&job->plane.data);
    hss_kspace_free(&job->plane.reference);
}

static double job_error(const struct job *job)
{
    return relative_error(job->plane.data.values, job->truth.values,
                          job->truth.coils * ROWS * COLUMNS);
}

static bool job_run(void *context, struct hss_error *error)
{
    struct job *job = context;
    job->first_error = job_error(job);
    return hss_recon_plane(&job->plane, &job->settings, &job->monitor, &job->report, error);
}

static void each_fills_in_what_is_missing_and_nothing_else(void **state)
{
    (void)state;
    struct hss_error error;
    for (size_t m = 0; m < HSS_COUNT(methods); m++) {
        struct job job = job_make(methods[m], COILS);
        struct hss_kspace *data = &job.plane.data;
        for (size_t i = 0; i < VALUES; i += COLUMNS) {
            data->mask[i % (ROWS * COLUMNS)] = HSS_SAMPLE_OUTSIDE;
            data->values[i] = job.truth.values[i] = 0;
        }
        require_ok(job_run(&job, &error));
        assert_true(job_error(&job) < 0.3 * job.first_error);
        for (size_t i = 0; i < VALUES; i++)
            if (data->mask[i % (ROWS * COLUMNS)] != HSS_SAMPLE_MISSING)
                assert_memory_equal(data->values + i, job.truth.values + i, sizeof *data->values);
        job_free(&job);
    }
}

static void separate_reference_lines_teach_each(void **state)
{
    (void)state;
    struct hss_error error;
    for (size_t m = 0; m < HSS_COUNT(methods); m++) {
        struct job job = job_make(methods[m], COILS);
        uint8_t mask[ROWS * COLUMNS];
        for (size_t i = 0; i < ROWS * COLUMNS; i++)
            mask[i] = i / COLUMNS % 2 == ROWS / 2 % 2;
        hss_kspace_free(&job.plane.data);
        job.plane.data = blobs_make(COILS, ROWS, COLUMNS);
        hss_kspace_thin(&job.plane.data, mask);
        assert_false(job_run(&job, &error));
        assert_int_equal(error.code, HSS_UNRECOVERABLE);

        job.plane.reference = blobs_make(COILS, 20, 24);
        for (size_t i = 0; i < COILS * 20 * 24; i++)
            job.plane.reference.values[i] *= 50 * I;
        require_ok(job_run(&job, &error));
        assert_true(job_error(&job) < 0.3 * job.first_error);
        job_free(&job);
    }
}

static void neither_workers_nor_units_change_the_result(void **state)
{
    (void)state;
    struct hss_error error;
    struct hss_pool *pool = hss_pool_create(3, &error);
    require_ok(pool);
    for (size_t m = 0; m < HSS_COUNT(methods); m++) {
        struct job first = brief_job(methods[m]);
        require_ok(job_run(&first, &error));
        const float scales[] = {1, 1e-15F, 1e12F};
        for (size_t s = 0; s < HSS_COUNT(scales); s++) {
            struct job job = brief_job(methods[m]);
            for (size_t i = 0; i < VALUES; i++)
                job.plane.data.values[i] *= scales[s];
            require_ok(hss_pool_run(pool, HSS_PRIORITY_NORMAL, NULL, job_run, &job, &error));
            for (size_t i = 0; i < VALUES; i++)
                job.plane.data.values[i] /= scales[s];
            assert_true(relative_error(job.plane.data.values, first.plane.data.values, VALUES) <=
                        (s ? 1e-3 : 0));
            job_free(&job);
        }
        job_free(&first);
    }
    hss_pool_destroy(pool);
}

static void the_report_tells_the_course_of_learning(void **state)
{
    (void)state;
    struct hss_error error;
    struct job job = job_make(HSS_METHOD_PAPER, COILS);
    job.settings.updates = 150;
    job.settings.train_steps = 1;
    require_ok(job_run(&job, &error));
    const struct hss_plane_report *report = &job.report;
    assert_int_equal(report->groups, HSS_GROUPS_POINTS);
    assert_int_equal(report->held_out_groups, report->group_count / 5);
    assert_int_equal(report->learning.update[report->learning.count - 1], 150);
    assert_int_equal(report->validation.count, 6);
    for (size_t i = 0; i < 6; i++)
        assert_true(report->validation.value[report->checkpoint / 25 - 1] <=
                    report->validation.value[i] + 1e-5);
    assert_true(report->alpha > 0 && report->alpha < 0.1 && report->held_out_error < 1);
    assert_true(report->residual > 0 && report->error_bound == report->residual / 1e-3);
    job_free(&job);

    job = job_make(HSS_METHOD_PAPER, COILS);
    job.settings.learning_rate = 0;
    job.settings.check_every = 2;
    require_ok(job_run(&job, &error));
    assert_int_equal(job.report.checkpoint, 2);
    assert_int_equal(job.report.updates, 2 + 6 * 2);
    job_free(&job);
}

static void expect_refusal(struct job *job, enum hss_code code, const char *cause)
{
    struct hss_error error;
    assert_false(job_run(job, &error));
    assert_int_equal(error.code, code);
    assert_non_null(strstr(error.message, cause));
    job_free(job);
}

static void what_cannot_work_is_refused_by_name(void **state)
{
    (void)state;
    struct job job = job_make(HSS_METHOD_PAPER, 2);
    expect_refusal(&job, HSS_UNSUPPORTED, "at least 3 coils");
    job = job_make(HSS_METHOD_SAKE, 1);
    expect_refusal(&job, HSS_UNSUPPORTED, "rank");
    job = job_make(HSS_METHOD_ALOHA, COILS);
    job.plane.data.mask[ROWS / 2 * COLUMNS + COLUMNS / 2] = HSS_SAMPLE_MISSING;
    expect_refusal(&job, HSS_UNRECOVERABLE, "centre");
    atomic_bool stop = true;
    for (size_t m = 0; m < HSS_COUNT(methods); m++) {
        job = job_make(methods[m], COILS);
        job.settings.window = 9;
        expect_refusal(&job, HSS_BAD_OPTION, "window");
        job = job_make(methods[m], COILS);
        job.monitor.stop = &stop;
        expect_refusal(&job, HSS_CANCELLED, "cancelled");
    }
}

static void subspace_iteration_finds_the_leading_eigenvectors(void **state)
{
    (void)state;
    struct hss_error error;
    struct hss_random random = {0};
    enum {
        SIZE = 60,
        RANK = 10
    };
    static float complex factor[SIZE * SIZE], matrix[SIZE * SIZE], found[SIZE * SIZE],
        wanted[SIZE * SIZE];
    float values[SIZE];
    for (size_t row = 0; row < SIZE; row++)
        for (size_t column = 0; column < SIZE; column++)
            factor[row * SIZE + column] = pow(0.8, row) * random_complex(&random);
    hss_matrix_multiply(SIZE, SIZE, SIZE, hss_adjoint(factor, SIZE), hss_as_is(factor, SIZE), 0,
                        matrix, SIZE);
    struct hss_leading leading;
    require_ok(hss_leading_alloc(&leading, SIZE, RANK, &error) &&
               hss_leading_refine(&leading, matrix, 3, &error));
    hss_leading_projector(&leading, found);
    require_ok(hss_matrix_eigen(matrix, SIZE, values, &error));
    hss_matrix_multiply(SIZE, SIZE, RANK, hss_adjoint(matrix, SIZE), hss_as_is(matrix, SIZE), 0,
                        wanted, SIZE);
    assert_true(relative_error(found, wanted, SIZE * SIZE) < 1e-4);
    hss_leading_free(&leading);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_fills_in_what_is_missing_and_nothing_else),
        cmocka_unit_test(separate_reference_lines_teach_each),
        cmocka_unit_test(neither_workers_nor_units_change_the_result),
        cmocka_unit_test(the_report_tells_the_course_of_learning),
        cmocka_unit_test(what_cannot_work_is_refused_by_name),
        cmocka_unit_test(subspace_iteration_finds_the_leading_eigenvectors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
