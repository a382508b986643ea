/* Which jobs run, and which of them get memory. The pool decides which planes run. */
#include "hssrecon/clock.h"
#include "jobs/queue.h"

/* A sender that is silent for this long loses its job's memory to any job that needs it. */
#define STALL_SECONDS 2.0
#define LARGEST_NOISE_SCAN ((uint64_t)64 << 20)
#define NOISE_SECONDS 5.0

static enum hss_priority priority_of(const struct job *job)
{
    return job->record.options.priority;
}

/* A job whose input is still coming mostly waits, so it keeps no other from starting. */
static size_t planes_left(const struct job *job)
{
    const struct hss_progress *progress = &job->record.progress;
    if (!job->driven || job->ending || !job->whole)
        return 0;
    return progress->planes > progress->planes_done ? progress->planes - progress->planes_done : 1;
}

static bool may_start(const struct job *job)
{
    bool stalled_before = !job->whole && job->record.attempts > 0;
    return job->listed && !job->driven && !job->ending && job->retry_at == 0 && !stalled_before;
}

/* A job starts when those at least as urgent have too few planes left to fill the workers. So jobs
 * finish in order, no worker idles, and a more urgent job never waits. */
void hss_scheduler_dispatch(struct hss_jobs *jobs)
{
    if (!jobs->pool || jobs->stopping)
        return;
    size_t planes = 0;
    bool suspect_runs = false;
    for (enum hss_priority priority = 0; priority < HSS_PRIORITY_COUNT; priority++) {
        for (size_t i = 0; i < jobs->count; i++) {
            const struct job *job = jobs->by_id[i];
            if (priority_of(job) == priority && planes_left(job) > 0) {
                planes += planes_left(job);
                suspect_runs |= job->record.blame.suspect;
            }
        }
        for (size_t i = 0; i < jobs->count; i++) {
            struct job *job = jobs->by_id[i];
            if (priority_of(job) != priority || !may_start(job))
                continue;
            bool suspect = job->record.blame.suspect;
            if (suspect_runs || planes >= (suspect ? 1 : jobs->width) ||
                !hss_driver_start(jobs, job))
                return;
            planes += planes_left(job);
            suspect_runs = suspect;
        }
    }
}

static bool may_be_storing_noise(const struct job *job)
{
    return planes_left(job) > 0 && job->record.progress.planes == 0 &&
           job->record.input_bytes <= LARGEST_NOISE_SCAN;
}

void hss_scheduler_await_noise(struct hss_jobs *jobs, const struct job *job)
{
    double deadline = hss_clock_steady() + NOISE_SECONDS;
    for (size_t i = 0; jobs->by_id[i] != job && !job->stop && hss_clock_steady() < deadline;) {
        if (may_be_storing_noise(jobs->by_id[i++])) {
            hss_cond_wait_until(&jobs->changed, &jobs->lock, deadline);
            i = 0;
        }
    }
}

static bool goes_before(const struct job *a, const struct job *b)
{
    return priority_of(a) != priority_of(b) ? priority_of(a) < priority_of(b)
                                            : a->record.id < b->record.id;
}

static bool is_first_in_line(const struct hss_jobs *jobs, const struct job *job)
{
    for (size_t i = 0; i < jobs->count; i++)
        if (jobs->by_id[i]->memory_wanted > 0 && goes_before(jobs->by_id[i], job))
            return false;
    return true;
}

static bool fits(const struct hss_jobs *jobs, size_t reserved, size_t bytes)
{
    return reserved == 0 || hss_size_add(reserved, bytes) <= jobs->settings.memory_budget;
}

static bool must_give_way(const struct job *holder, const struct job *to)
{
    bool stalled = !holder->whole && hss_clock_steady() - holder->fed_at > STALL_SECONDS;
    return holder->memory_reserved > 0 && !holder->stop &&
           (stalled || priority_of(holder) > priority_of(to));
}

/* Sends jobs back to the queue, newest first, if that makes room. They keep their planes. */
static void make_room(struct hss_jobs *jobs, const struct job *job)
{
    size_t staying = 0, movable = 0;
    for (size_t i = 0; i < jobs->count; i++) {
        const struct job *other = jobs->by_id[i];
        staying += other->stop ? 0 : other->memory_reserved;
        movable += must_give_way(other, job) ? other->memory_reserved : 0;
    }
    if (!fits(jobs, staying - movable, job->memory_wanted))
        return;
    for (size_t i = jobs->count; i-- > 0 && !fits(jobs, staying, job->memory_wanted);) {
        struct job *other = jobs->by_id[i];
        if (must_give_way(other, job)) {
            other->stop = true;
            staying -= other->memory_reserved;
            pthread_cond_broadcast(&jobs->fed);
        }
    }
}

bool hss_scheduler_reserve(struct hss_jobs *jobs, struct job *job, size_t bytes,
                           struct hss_error *error)
{
    /* Nothing is held while waiting, so that two jobs never wait for each other. */
    jobs->memory_reserved -= job->memory_reserved;
    job->memory_reserved = 0;
    job->memory_wanted = bytes;
    while (bytes > 0 && !job->stop &&
           !(is_first_in_line(jobs, job) && fits(jobs, jobs->memory_reserved, bytes))) {
        job->record.progress.stage = "waiting for memory";
        make_room(jobs, job);
        hss_cond_wait_until(&jobs->changed, &jobs->lock, hss_clock_steady() + 1);
    }
    job->memory_wanted = 0;
    pthread_cond_broadcast(&jobs->changed);
    if (bytes > 0 && job->stop)
        return hss_fail(error, HSS_CANCELLED, "the work was cancelled");
    job->memory_reserved = bytes;
    jobs->memory_reserved += bytes;
    return true;
}
