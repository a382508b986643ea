/* One attempt at a job: a thread that imports the upload and runs the pipeline. */
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "hssrecon/clock.h"
#include "hssrecon/file.h"
#include "hssrecon/import.h"
#include "hssrecon/log.h"
#include "jobs/queue.h"

#define EVENT_SECONDS 0.25
#define FEED_SECONDS 0.25
#define ATTEMPT_STEP 0.01 /* planes */
/* After a full disk a job waits for this much more room, or else tries again after this long. */
#define RETRY_BYTES ((uint64_t)1 << 20)
#define RETRY_SECONDS 30.0

struct driver {
    struct hss_jobs *jobs;
    struct job *job;
    hss_job_id id;
    struct hss_options options;
    bool input_whole;

    int attempt_fd;
    struct attempt attempt;
    double published_at;
    double pace_since, pace_from; /* a time and its fraction, for the seconds left */
};

static void note_attempt(struct driver *driver, const struct hss_progress *progress)
{
    struct attempt *attempt = &driver->attempt;
    double place = progress->fraction * (double)progress->planes;
    if (progress->planes_done == attempt->planes_done &&
        fabs(place - attempt->place) < ATTEMPT_STEP)
        return;
    attempt->planes_done = progress->planes_done;
    attempt->place = place;
    /* Only a crash reads this, and an older figure will do. */
    hss_write_at(driver->attempt_fd, attempt, sizeof *attempt, 0, &(struct hss_error){0});
}

static double seconds_left(struct driver *driver, const struct hss_progress *progress,
                           size_t planes_kept, double now)
{
    /* Planes that an earlier attempt finished say nothing of the pace. */
    bool catching_up = planes_kept > 0 && progress->planes_done <= planes_kept &&
                       progress->planes_done > driver->attempt.planes_done;
    if (driver->pace_from == 0 || catching_up) {
        driver->pace_since = now;
        driver->pace_from = progress->fraction;
    }
    double gained = progress->fraction - driver->pace_from;
    return gained > 0 ? (now - driver->pace_since) * (1 - progress->fraction) / gained : -1;
}

static void take_progress(void *context, const struct hss_progress *reported)
{
    struct driver *driver = context;
    struct hss_jobs *jobs = driver->jobs;
    struct record *record = &driver->job->record;
    struct hss_progress progress = *reported;
    progress.fraction = fmin(fmax(progress.fraction, 0), 1);
    double now = hss_clock_steady();

    pthread_mutex_lock(&jobs->lock);
    if (!driver->job->ending) {
        struct hss_progress before = record->progress;
        record->progress = progress;
        record->seconds_left = seconds_left(driver, &progress, record->blame.planes_reached, now);
        if (progress.planes_done > record->blame.planes_reached)
            record->blame = (struct blame){.planes_reached = progress.planes_done};
        if (progress.images_done != before.images_done || progress.planes != before.planes) {
            jobs->revision++;
            pthread_cond_broadcast(&jobs->changed);
        }
        if (progress.planes_done != before.planes_done)
            hss_scheduler_dispatch(jobs);
        if (now - driver->published_at >= EVENT_SECONDS) {
            driver->published_at = now;
            hss_activity_publish(jobs, driver->job);
        }
    }
    pthread_mutex_unlock(&jobs->lock);
    note_attempt(driver, &progress);
}

static bool reserve_memory(void *context, size_t bytes, struct hss_error *error)
{
    struct driver *driver = context;
    pthread_mutex_lock(&driver->jobs->lock);
    bool ok = hss_scheduler_reserve(driver->jobs, driver->job, bytes, error);
    pthread_mutex_unlock(&driver->jobs->lock);
    return ok;
}

static bool await_input(void *context, uint64_t *length, bool *complete, struct hss_error *error)
{
    struct driver *driver = context;
    struct hss_jobs *jobs = driver->jobs;
    const struct job *job = driver->job;
    double deadline = hss_clock_steady() + FEED_SECONDS;
    pthread_mutex_lock(&jobs->lock);
    while (job->fed_bytes <= *length && !job->whole && !job->stop && hss_clock_steady() < deadline)
        hss_cond_wait_until(&jobs->fed, &jobs->lock, deadline);
    *length = job->fed_bytes;
    *complete = job->whole;
    pthread_mutex_unlock(&jobs->lock);
    return !job->stop || hss_fail(error, HSS_CANCELLED, "the work was cancelled");
}

static bool begin_attempt(struct driver *driver, struct hss_error *error)
{
    struct path path = hss_layout_path(&driver->jobs->layout, JOB_ATTEMPT, driver->id);
    driver->attempt_fd = open(path.text, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (driver->attempt_fd < 0)
        return hss_fail_errno(error, "cannot record the attempt");
    return hss_write_all(driver->attempt_fd, &driver->attempt, sizeof driver->attempt, error);
}

static bool reconstruct(struct driver *driver, json_t *summary, struct hss_error *error)
{
    struct hss_jobs *jobs = driver->jobs;
    struct path input = hss_layout_path(&jobs->layout, JOB_INPUT, driver->id),
                converted = hss_layout_path(&jobs->layout, JOB_STREAM, driver->id),
                result = hss_layout_path(&jobs->layout, JOB_RESULT, driver->id),
                noise = hss_layout_noise(&jobs->layout);
    struct hss_feed feed = {.wait = await_input, .context = driver};
    struct hss_pipeline pipeline = {
        .input = input.text,
        .feed = driver->input_whole ? NULL : &feed,
        .directory = result.text,
        .noise_directory = noise.text,
        .options = &driver->options,
        .memory_budget = jobs->settings.memory_budget,
        .pool = jobs->pool,
        .solver = jobs->solver,
        .stop = &driver->job->stop,
        .progress = take_progress,
        .reserve = reserve_memory,
        .context = driver,
    };
    if (driver->input_whole)
        pipeline.input = hss_import(input.text, converted.text, driver->options.hdf5_group,
                                    pipeline.stop, error);
    if (!pipeline.input)
        return false;
    pthread_mutex_lock(&jobs->lock);
    hss_scheduler_await_noise(jobs, driver->job);
    pthread_mutex_unlock(&jobs->lock);
    return hss_pipeline_run(&pipeline, summary, error);
}

/* `retry_at_free` is 0 unless the disk was full. */
static void requeue(struct hss_jobs *jobs, struct job *job, uint64_t retry_at_free)
{
    pthread_mutex_lock(&jobs->lock);
    bool ending = job->ending;
    if (!ending) {
        job->record.state = HSS_STATE_QUEUED;
        job->record.started = 0;
        job->record.progress.stage = retry_at_free ? "waiting for disk space" : NULL;
        job->retry_at = retry_at_free ? hss_clock_steady() + RETRY_SECONDS : 0;
        job->retry_at_free = retry_at_free;
        hss_job_announce(jobs, job);
    }
    pthread_mutex_unlock(&jobs->lock);
    if (!ending)
        hss_job_save(jobs, job);
}

static void run_attempt(struct driver *driver)
{
    struct hss_jobs *jobs = driver->jobs;
    struct job *job = driver->job;
    struct hss_error error = {HSS_OUT_OF_MEMORY, "cannot start the job"};
    json_t *summary = json_object();
    bool ok = summary && begin_attempt(driver, &error) && reconstruct(driver, summary, &error);
    bool disk_full = !ok && error.code == HSS_DISK_FULL, interrupted = !ok && job->stop;
    if (!disk_full && !interrupted)
        hss_job_end(jobs, job, ok ? HSS_STATE_DONE : HSS_STATE_FAILED, ok ? NULL : &error, summary);
    json_decref(summary);

    if (driver->attempt_fd >= 0)
        close(driver->attempt_fd);
    hss_layout_remove(&jobs->layout, JOB_ATTEMPT, driver->id);
    hss_layout_remove(&jobs->layout, JOB_STREAM, driver->id);
    if (ok)
        hss_layout_uncache_input(&jobs->layout, driver->id);

    if (disk_full)
        hss_log(HSS_LOG_WARNING, "job %s waits for disk space: %s", hss_job_name(driver->id).text,
                error.message);
    if (disk_full || interrupted)
        requeue(jobs, job, disk_full ? hss_layout_space(&jobs->layout).free + RETRY_BYTES : 0);
}

static void *drive(void *argument)
{
    struct driver *driver = argument;
    struct hss_jobs *jobs = driver->jobs;
    struct job *job = driver->job;
    pthread_setname_np(pthread_self(), "driver");
    hss_log(HSS_LOG_DEBUG, "job %s starts", hss_job_name(driver->id).text);
    run_attempt(driver);
    free(driver);

    pthread_mutex_lock(&jobs->lock);
    hss_scheduler_reserve(jobs, job, 0, NULL);
    job->driven = false;
    hss_scheduler_dispatch(jobs);
    pthread_mutex_unlock(&jobs->lock);
    hss_job_release(jobs, job);

    pthread_mutex_lock(&jobs->lock);
    jobs->drivers--;
    pthread_cond_broadcast(&jobs->changed);
    pthread_mutex_unlock(&jobs->lock);
    return NULL;
}

bool hss_driver_start(struct hss_jobs *jobs, struct job *job)
{
    struct record *record = &job->record;
    struct driver *driver = malloc(sizeof *driver);
    if (!driver)
        return false;
    *driver = (struct driver){
        .jobs = jobs,
        .job = job,
        .id = record->id,
        .options = record->options,
        .input_whole = job->whole,
        .attempt_fd = -1,
        .attempt = {.number = record->attempts + 1},
        .published_at = hss_clock_steady(),
    };
    job->stop = false;
    pthread_t thread;
    if (pthread_create(&thread, NULL, drive, driver) != 0) {
        free(driver);
        return false;
    }
    pthread_detach(thread);
    jobs->drivers++;
    job->driven = true;
    job->holders++;
    record->state = HSS_STATE_RUNNING;
    record->started = hss_clock_wall();
    record->attempts++;
    record->progress = (struct hss_progress){.stage = "import"};
    record->seconds_left = -1;
    hss_job_announce(jobs, job);
    return true;
}
