#include <pthread.h>
#include <unistd.h>

#include "hssrecon/pool.h"
#include "unit/unit.h"

enum {
    INDICES = 1000,
    WORKERS = 3,
    LOOPS = 50
};

struct tally {
    int visits[INDICES];
    atomic_int in_lane[WORKERS], clashes;
};

static void visit(void *context, size_t index, size_t lane)
{
    struct tally *tally = context;
    tally->clashes += tally->in_lane[lane]++;
    tally->visits[index]++;
    tally->in_lane[lane]--;
}

static bool loop_often(void *context, struct hss_error *error)
{
    (void)error;
    for (int i = 0; i < LOOPS; i++)
        hss_parallel(INDICES, visit, context);
    return true;
}

static void a_loop_visits_each_index_once_and_shares_no_lane(void **state)
{
    (void)state;
    struct hss_error error;
    struct hss_pool *pool = hss_pool_create(WORKERS, &error);
    struct tally tally = {0};
    require_ok(pool && hss_pool_run(pool, HSS_PRIORITY_NORMAL, NULL, loop_often, &tally, &error));
    for (size_t i = 0; i < INDICES; i++)
        assert_int_equal(tally.visits[i], LOOPS);
    assert_int_equal(tally.clashes, 0);
    hss_pool_destroy(pool);
}

/* A normal task that holds a pool's only worker until it is stopped. */
struct hog {
    struct hss_pool *pool;
    atomic_bool stop;
    struct hss_error error;
};

static bool step_until_stopped(void *context, struct hss_error *error)
{
    struct hss_monitor monitor = {.stop = &((struct hog *)context)->stop};
    while (hss_monitor_step(&monitor, "hog", 0, error))
        usleep(1000);
    return false;
}

static void *run_hog(void *context)
{
    struct hog *hog = context;
    hss_pool_run(hog->pool, HSS_PRIORITY_NORMAL, NULL, step_until_stopped, hog, &hog->error);
    return NULL;
}

static bool count_run(void *context, struct hss_error *error)
{
    (void)error;
    ++*(int *)context;
    return true;
}

static void an_urgent_task_passes_a_running_one_and_a_stopped_one_never_runs(void **state)
{
    (void)state;
    struct hss_error error;
    struct hog hog = {.pool = hss_pool_create(1, &error)};
    pthread_t thread;
    require(hog.pool && pthread_create(&thread, NULL, run_hog, &hog) == 0);
    while (hss_pool_busy(hog.pool) == 0)
        usleep(1000);

    int runs = 0;
    require_ok(hss_pool_run(hog.pool, HSS_PRIORITY_URGENT, NULL, count_run, &runs, &error));
    atomic_bool stop = true;
    struct hss_monitor stopped = {.stop = &stop};
    assert_false(hss_pool_run(hog.pool, HSS_PRIORITY_NORMAL, &stopped, count_run, &runs, &error));
    assert_int_equal(error.code, HSS_CANCELLED);

    hog.stop = true;
    pthread_join(thread, NULL);
    hss_pool_destroy(hog.pool);
    assert_int_equal(hog.error.code, HSS_CANCELLED);
    assert_int_equal(runs, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_loop_visits_each_index_once_and_shares_no_lane),
        cmocka_unit_test(an_urgent_task_passes_a_running_one_and_a_stopped_one_never_runs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
