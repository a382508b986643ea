/* The real queue and store, over a stand-in for the pipeline that holds its memory until told to
 * stop. A job's `updates` is its planes, and its `seed` the bytes that it reserves. */
#include <string.h>
#include <time.h>

#include "hssrecon/activity.h"
#include "hssrecon/clock.h"
#include "hssrecon/file.h"
#include "hssrecon/log.h"
#include "hssrecon/options.h"
#include "unit/unit.h"

#define BUDGET 100
#define PATIENCE_SECONDS 60

static void pause_briefly(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

bool hss_pipeline_run(const struct hss_pipeline *pipeline, json_t *summary, struct hss_error *error)
{
    (void)summary;
    struct hss_progress progress = {.stage = "read", .planes = pipeline->options->recon.updates};
    pipeline->progress(pipeline->context, &progress);
    if (!pipeline->reserve(pipeline->context, pipeline->options->recon.seed, error))
        return false;
    progress.stage = "solve";
    pipeline->progress(pipeline->context, &progress);
    while (!*pipeline->stop)
        pause_briefly();
    return hss_fail(error, HSS_CANCELLED, "stopped");
}

struct fixture {
    char directory[32];
    struct hss_pool *pool;
    struct hss_jobs *jobs;
};

static int set_up(void **state)
{
    struct hss_error error;
    struct fixture *fixture = *state = hss_alloc(1, sizeof *fixture, &error);
    require(fixture);
    *fixture = (struct fixture){.directory = "scheduler-test-XXXXXX"};
    struct hss_jobs_settings settings = {.directory = mkdtemp(fixture->directory),
                                         .memory_budget = BUDGET,
                                         .max_upload = 1000,
                                         .max_queue = 100,
                                         .min_free_disk = 1};
    require(settings.directory);
    require_ok(fixture->pool = hss_pool_create(2, &error));
    require_ok(fixture->jobs = hss_jobs_open(&settings, &error));
    require_ok(hss_jobs_start(fixture->jobs, fixture->pool, NULL, &error));
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    struct hss_error error;
    hss_jobs_stop(fixture->jobs);
    hss_jobs_close(fixture->jobs);
    hss_pool_destroy(fixture->pool);
    require_ok(hss_path_remove(fixture->directory, &error));
    free(fixture);
    return 0;
}

static struct hss_upload *begin(struct hss_jobs *jobs, enum hss_priority priority, uint32_t planes,
                                uint32_t bytes)
{
    static const char header[] = "\3\0\20\0\0\0<ismrmrdHeader/>";
    struct hss_options options;
    struct hss_error error;
    hss_options_init(&options);
    options.priority = priority;
    options.recon.updates = planes;
    options.recon.seed = bytes;
    struct hss_upload *upload = hss_upload_begin(
        jobs, &(struct hss_submission){.options = &options, .source = "mrd"}, &error);
    require_ok(upload && hss_upload_write(upload, header, sizeof header - 1, &error));
    return upload;
}

static hss_job_id commit(struct hss_upload *upload)
{
    struct hss_error error;
    require_ok(hss_upload_commit(upload, &error));
    hss_job_id id = hss_upload_id(upload);
    hss_upload_close(upload);
    return id;
}

static void await_stage(struct hss_jobs *jobs, hss_job_id id, const char *wanted)
{
    double deadline = hss_clock_steady() + PATIENCE_SECONDS;
    for (bool reached = false; !reached; pause_briefly()) {
        struct hss_error error;
        struct hss_statistics figures;
        require_ok(hss_jobs_statistics(jobs, &figures, &error));
        require(figures.memory_reserved <= BUDGET);
        json_t *job = hss_jobs_describe(jobs, id, &error);
        const char *stage;
        require(json_unpack(job, "{s:{s:s}}", "progress", "stage", &stage) == 0);
        reached = strcmp(stage, wanted) == 0;
        if (hss_clock_steady() > deadline)
            fail_msg("the stage is %s, not %s", stage, wanted);
        json_decref(job);
    }
}

static hss_job_id submit(struct hss_jobs *jobs, enum hss_priority priority, uint32_t planes,
                         uint32_t bytes, const char *stage)
{
    hss_job_id id = commit(begin(jobs, priority, planes, bytes));
    await_stage(jobs, id, stage);
    return id;
}

static void cancel(struct hss_jobs *jobs, hss_job_id id)
{
    struct hss_error error;
    require_ok(hss_jobs_cancel(jobs, id, &error));
}

static void a_job_starts_only_for_idle_workers_or_by_urgency(void **state)
{
    struct hss_jobs *jobs = ((struct fixture *)*state)->jobs;
    hss_job_id wide = submit(jobs, HSS_PRIORITY_NORMAL, 8, 1, "solve");
    hss_job_id first = submit(jobs, HSS_PRIORITY_NORMAL, 1, 1, "queued");
    hss_job_id second = submit(jobs, HSS_PRIORITY_BATCH, 1, 1, "queued");
    cancel(jobs, submit(jobs, HSS_PRIORITY_URGENT, 1, 1, "solve"));
    await_stage(jobs, first, "queued");
    cancel(jobs, wide);
    await_stage(jobs, first, "solve");
    await_stage(jobs, second, "solve");
}

static void equals_wait_for_memory(void **state)
{
    struct hss_jobs *jobs = ((struct fixture *)*state)->jobs;
    hss_job_id first = submit(jobs, HSS_PRIORITY_NORMAL, 1, 60, "solve");
    hss_job_id second = submit(jobs, HSS_PRIORITY_NORMAL, 1, 60, "waiting for memory");
    cancel(jobs, first);
    await_stage(jobs, second, "solve");
}

static void an_urgent_job_takes_memory_from_no_more_jobs_than_it_must(void **state)
{
    struct hss_jobs *jobs = ((struct fixture *)*state)->jobs;
    hss_job_id older = submit(jobs, HSS_PRIORITY_BATCH, 1, 40, "solve");
    hss_job_id newer = submit(jobs, HSS_PRIORITY_BATCH, 1, 40, "solve");
    hss_job_id urgent = submit(jobs, HSS_PRIORITY_URGENT, 1, 60, "solve");
    await_stage(jobs, older, "solve");
    await_stage(jobs, newer, "queued");
    cancel(jobs, urgent);
    await_stage(jobs, newer, "solve");
}

static void silent_senders_hold_neither_workers_nor_memory(void **state)
{
    struct hss_jobs *jobs = ((struct fixture *)*state)->jobs;
    struct hss_upload *silent[3];
    for (size_t i = 0; i < HSS_COUNT(silent); i++) {
        silent[i] = begin(jobs, HSS_PRIORITY_URGENT, 8, 30);
        hss_upload_publish(silent[i], 0);
        await_stage(jobs, hss_upload_id(silent[i]), "solve");
    }
    cancel(jobs, submit(jobs, HSS_PRIORITY_BATCH, 1, BUDGET, "solve"));
    await_stage(jobs, commit(silent[0]), "solve");

    hss_job_id cut_off = hss_upload_id(silent[1]);
    hss_upload_close(silent[1]);
    hss_upload_close(silent[2]);
    struct hss_error error;
    assert_null(hss_jobs_describe(jobs, cut_off, &error));
}

int main(void)
{
    hss_log_set_level(HSS_LOG_ERROR);
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(a_job_starts_only_for_idle_workers_or_by_urgency),
        TEST(equals_wait_for_memory),
        TEST(an_urgent_job_takes_memory_from_no_more_jobs_than_it_must),
        TEST(silent_senders_hold_neither_workers_nor_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
