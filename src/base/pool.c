#include "hssrecon/pool.h"

#include <sched.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <sys/resource.h>

#include "hssrecon/clock.h"
#include "hssrecon/memory.h"

/* Past this, a plane's loops gain little and their scratch space still grows. */
#define MOST_LANES ((size_t)16)
/* A plane's loops follow each other more quickly than a sleeping thread wakes, and yielding the
 * core can lose it for a whole time slice. */
#define SPIN_SECONDS 300e-6
#define STOP_POLL_SECONDS 0.05

struct task {
    TAILQ_ENTRY(task) link;
    hss_task *run;
    void *context;
    struct hss_error *error;
    enum hss_priority priority;
    bool started, finished, ok;
    pthread_cond_t changed;
};

/* A lane works through its own run of indices from the front, and then takes from the back of the
 * others. So neighbouring indices, and the same index of the next loop, tend to meet in one core's
 * cache. */
struct run {
    _Alignas(64) atomic_size_t claims; /* from both ends */
    atomic_size_t from_back;
    size_t first, length;
};

struct loop {
    LIST_ENTRY(loop) link;
    hss_loop_body *body;
    void *context;
    size_t lanes, lanes_taken;
    atomic_size_t helpers;
    struct run runs[MOST_LANES];
};

struct hss_pool {
    pthread_mutex_t lock;
    pthread_cond_t work_offered;
    TAILQ_HEAD(, task) waiting[HSS_PRIORITY_COUNT];
    LIST_HEAD(, loop) loops;
    atomic_size_t offers; /* counts tasks and loops, for workers that spin without the lock */
    size_t busy, workers;
    bool closing;
    pthread_t threads[];
};

static _Thread_local struct {
    struct hss_pool *pool;      /* NULL unless this thread is a worker */
    enum hss_priority priority; /* of the task that it is running */
    bool in_loop;
} self;

size_t hss_usable_cores(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? (size_t)CPU_COUNT(&cores) : 1;
}

static size_t lanes(const struct hss_pool *pool)
{
    return hss_size_min(pool->workers, MOST_LANES);
}

static void announce_work(struct hss_pool *pool)
{
    pool->offers++;
    pthread_cond_broadcast(&pool->work_offered);
}

/* Runs one task that is more urgent than `limit`, if any waits. Called with the lock. */
static bool run_task_above(struct hss_pool *pool, enum hss_priority limit)
{
    struct task *task = NULL;
    for (enum hss_priority priority = 0; priority < limit && !task; priority++)
        task = TAILQ_FIRST(&pool->waiting[priority]);
    if (!task)
        return false;
    TAILQ_REMOVE(&pool->waiting[task->priority], task, link);
    task->started = true;
    bool was_idle = limit == HSS_PRIORITY_COUNT;
    pool->busy += was_idle;
    pthread_mutex_unlock(&pool->lock);

    self.priority = task->priority;
    bool ok = task->run(task->context, task->error);
    self.priority = limit;

    pthread_mutex_lock(&pool->lock);
    pool->busy -= was_idle;
    task->ok = ok;
    task->finished = true;
    pthread_cond_signal(&task->changed);
    return true;
}

static void run_bodies(struct loop *loop, size_t lane)
{
    self.in_loop = true;
    for (size_t i = 0; i < loop->lanes; i++) {
        struct run *run = &loop->runs[(lane + i) % loop->lanes];
        for (size_t from_front = 0; run->claims++ < run->length; from_front++) {
            size_t place = i == 0 ? from_front : run->length - ++run->from_back;
            loop->body(loop->context, run->first + place, lane);
        }
    }
    self.in_loop = false;
}

/* Joins a loop that has a lane free, if there is one. Called with the lock. */
static bool join_loop(struct hss_pool *pool)
{
    struct loop *loop = LIST_FIRST(&pool->loops);
    while (loop && loop->lanes_taken == loop->lanes)
        loop = LIST_NEXT(loop, link);
    if (!loop)
        return false;
    size_t lane = loop->lanes_taken++;
    loop->helpers++;
    pthread_mutex_unlock(&pool->lock);
    run_bodies(loop, lane);
    loop->helpers--;
    pthread_mutex_lock(&pool->lock);
    return true;
}

/* Called with the lock. */
static void await_work(struct hss_pool *pool)
{
    size_t seen = pool->offers;
    if (pool->busy > 0) {
        pthread_mutex_unlock(&pool->lock);
        double deadline = hss_clock_steady() + SPIN_SECONDS;
        while (pool->offers == seen && hss_clock_steady() < deadline)
            continue;
        pthread_mutex_lock(&pool->lock);
    }
    if (pool->offers == seen)
        pthread_cond_wait(&pool->work_offered, &pool->lock);
}

static void *work(void *argument)
{
    struct hss_pool *pool = self.pool = argument;
    pthread_setname_np(pthread_self(), "worker");
    /* Requests and uploads go before planes. On Linux this is the thread's own priority. */
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + 5);
    pthread_mutex_lock(&pool->lock);
    while (!pool->closing)
        if (!run_task_above(pool, HSS_PRIORITY_COUNT) && !join_loop(pool))
            await_work(pool);
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

struct hss_pool *hss_pool_create(size_t workers, struct hss_error *error)
{
    size_t bytes = hss_size_multiply(workers, sizeof(pthread_t));
    struct hss_pool *pool = hss_alloc(1, hss_size_add(sizeof *pool, bytes), error);
    if (!pool)
        return NULL;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->work_offered, NULL);
    for (size_t priority = 0; priority < HSS_PRIORITY_COUNT; priority++)
        TAILQ_INIT(&pool->waiting[priority]);
    for (; pool->workers < workers; pool->workers++) {
        if (pthread_create(&pool->threads[pool->workers], NULL, work, pool) != 0) {
            hss_error_set(error, HSS_OUT_OF_MEMORY, "cannot start %zu workers", workers);
            hss_pool_destroy(pool);
            return NULL;
        }
    }
    return pool;
}

void hss_pool_destroy(struct hss_pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    announce_work(pool);
    pthread_mutex_unlock(&pool->lock);
    for (size_t i = 0; i < pool->workers; i++)
        pthread_join(pool->threads[i], NULL);
    pthread_cond_destroy(&pool->work_offered);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

size_t hss_pool_workers(const struct hss_pool *pool)
{
    return pool->workers;
}

size_t hss_pool_busy(struct hss_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    size_t busy = pool->busy;
    pthread_mutex_unlock(&pool->lock);
    return busy;
}

static bool may_go_on(const struct hss_monitor *monitor, struct hss_error *error)
{
    if (monitor && monitor->stop && *monitor->stop)
        return hss_fail(error, HSS_CANCELLED, "the work was cancelled");
    return true;
}

bool hss_pool_run(struct hss_pool *pool, enum hss_priority priority,
                  const struct hss_monitor *monitor, hss_task *task, void *context,
                  struct hss_error *error)
{
    if (pool->workers == 0 || self.pool == pool)
        return may_go_on(monitor, error) && task(context, error);

    struct task entry = {.run = task, .context = context, .error = error, .priority = priority};
    pthread_cond_init(&entry.changed, NULL);
    pthread_mutex_lock(&pool->lock);
    TAILQ_INSERT_TAIL(&pool->waiting[priority], &entry, link);
    announce_work(pool);
    while (!entry.finished && (entry.started || may_go_on(monitor, error)))
        hss_cond_wait_until(&entry.changed, &pool->lock, hss_clock_steady() + STOP_POLL_SECONDS);
    if (!entry.started)
        TAILQ_REMOVE(&pool->waiting[priority], &entry, link);
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_destroy(&entry.changed);
    return entry.ok;
}

bool hss_monitor_step(const struct hss_monitor *monitor, const char *stage, double fraction,
                      struct hss_error *error)
{
    if (monitor && monitor->progress)
        monitor->progress(monitor->context, stage, fraction);
    if (self.pool && !self.in_loop) {
        pthread_mutex_lock(&self.pool->lock);
        while (may_go_on(monitor, error) && run_task_above(self.pool, self.priority))
            continue;
        pthread_mutex_unlock(&self.pool->lock);
    }
    return may_go_on(monitor, error);
}

size_t hss_parallel_lanes(void)
{
    return self.pool && !self.in_loop ? lanes(self.pool) : 1;
}

void hss_parallel(size_t count, hss_loop_body *body, void *context)
{
    if (count < 2 || hss_parallel_lanes() == 1) {
        for (size_t index = 0; index < count; index++)
            body(context, index, 0);
        return;
    }
    struct hss_pool *pool = self.pool;
    struct loop loop = {.body = body, .context = context, .lanes_taken = 1};
    loop.lanes = hss_size_min(count, lanes(pool));
    for (size_t lane = 0; lane < loop.lanes; lane++) {
        struct run *run = &loop.runs[lane];
        run->first = count * lane / loop.lanes;
        run->length = count * (lane + 1) / loop.lanes - run->first;
    }
    pthread_mutex_lock(&pool->lock);
    LIST_INSERT_HEAD(&pool->loops, &loop, link);
    announce_work(pool);
    pthread_mutex_unlock(&pool->lock);

    run_bodies(&loop, 0);

    pthread_mutex_lock(&pool->lock);
    LIST_REMOVE(&loop, link);
    pthread_mutex_unlock(&pool->lock);
    double deadline = hss_clock_steady() + SPIN_SECONDS;
    while (loop.helpers > 0)
        if (hss_clock_steady() > deadline)
            sched_yield();
}
