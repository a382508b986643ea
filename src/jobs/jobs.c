/* The queue's life cycle, and the requests that change a job. */
#include "hssrecon/jobs.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "hssrecon/clock.h"
#include "hssrecon/fft.h"
#include "hssrecon/log.h"
#include "jobs/queue.h"

/* How long a delete waits for a running job to let go of its files, which else go a little later.
 */
#define WIND_DOWN_SECONDS 2.0

struct hss_jobs *hss_jobs_open(const struct hss_jobs_settings *settings, struct hss_error *error)
{
    struct hss_jobs *jobs = hss_alloc(1, sizeof *jobs, error);
    if (!jobs)
        return NULL;
    jobs->settings = *settings;
    jobs->activity.began = hss_clock_steady();
    pthread_mutex_init(&jobs->write_lock, NULL);
    pthread_mutex_init(&jobs->lock, NULL);
    pthread_cond_init(&jobs->changed, NULL);
    pthread_cond_init(&jobs->fed, NULL);
    pthread_cond_init(&jobs->stop_called, NULL);
    pthread_cond_init(&jobs->activity.event_added, NULL);
    if (!hss_layout_open(&jobs->layout, settings->directory, error) ||
        !(jobs->store = hss_store_open(jobs->layout.root, error)) || !hss_recover(jobs, error)) {
        hss_jobs_close(jobs);
        return NULL;
    }
    hss_fft_keep_wisdom(hss_layout_wisdom(&jobs->layout).text);
    return jobs;
}

bool hss_jobs_start(struct hss_jobs *jobs, struct hss_pool *pool,
                    const struct hss_plane_solver *solver, struct hss_error *error)
{
    jobs->pool = pool;
    jobs->solver = solver;
    jobs->width = hss_size_max(hss_pool_workers(pool), 1);
    if (pthread_create(&jobs->housekeeper, NULL, hss_keep_house, jobs) == 0)
        return true;
    jobs->pool = NULL;
    return hss_fail(error, HSS_OUT_OF_MEMORY, "cannot start the queue's thread");
}

void hss_jobs_stop(struct hss_jobs *jobs)
{
    if (!jobs || !jobs->pool)
        return;
    pthread_mutex_lock(&jobs->lock);
    jobs->stopping = true;
    for (size_t i = 0; i < jobs->count; i++)
        jobs->by_id[i]->stop = true;
    pthread_cond_broadcast(&jobs->changed);
    pthread_cond_broadcast(&jobs->fed);
    pthread_cond_broadcast(&jobs->stop_called);
    pthread_cond_broadcast(&jobs->activity.event_added);
    while (jobs->drivers > 0)
        pthread_cond_wait(&jobs->changed, &jobs->lock);
    pthread_mutex_unlock(&jobs->lock);
    pthread_join(jobs->housekeeper, NULL);
}

void hss_jobs_close(struct hss_jobs *jobs)
{
    if (!jobs)
        return;
    for (size_t i = 0; i < jobs->count; i++)
        hss_job_free(jobs->by_id[i]);
    free(jobs->by_id);
    for (size_t i = 0; i < EVENTS_KEPT; i++)
        free(jobs->activity.events[i].json);
    hss_store_close(jobs->store);
    hss_layout_close(&jobs->layout);
    pthread_cond_destroy(&jobs->activity.event_added);
    pthread_cond_destroy(&jobs->stop_called);
    pthread_cond_destroy(&jobs->fed);
    pthread_cond_destroy(&jobs->changed);
    pthread_mutex_destroy(&jobs->lock);
    pthread_mutex_destroy(&jobs->write_lock);
    free(jobs);
}

void hss_jobs_mark_crash(const struct hss_jobs *jobs)
{
    hss_layout_mark_crash(&jobs->layout);
}

int hss_jobs_temporary_file(const struct hss_jobs *jobs, struct hss_error *error)
{
    int fd = open(jobs->layout.root, O_RDWR | O_TMPFILE | O_CLOEXEC, 0600);
    if (fd < 0)
        hss_error_set_errno(error, "cannot create a temporary file");
    return fd;
}

bool hss_jobs_result_directory(const struct hss_jobs *jobs, hss_job_id id, char path[PATH_MAX],
                               struct hss_error *error)
{
    memcpy(path, hss_layout_path(&jobs->layout, JOB_RESULT, id).text, PATH_MAX);
    return access(path, F_OK) == 0 ||
           hss_fail_errno(error, "cannot find the files of job %s", hss_job_name(id).text);
}

int hss_jobs_open_input(const struct hss_jobs *jobs, hss_job_id id, struct hss_error *error)
{
    int fd = open(hss_layout_path(&jobs->layout, JOB_INPUT, id).text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        hss_error_set_errno(error, "cannot open the input of job %s", hss_job_name(id).text);
    return fd;
}

static struct job *hold(struct hss_jobs *jobs, hss_job_id id)
{
    pthread_mutex_lock(&jobs->lock);
    struct job *job = hss_job_find(jobs, id);
    if (job)
        job->holders++;
    pthread_mutex_unlock(&jobs->lock);
    return job;
}

bool hss_jobs_cancel(struct hss_jobs *jobs, hss_job_id id, struct hss_error *error)
{
    struct job *job = hold(jobs, id);
    if (job) {
        hss_job_end(jobs, job, HSS_STATE_CANCELLED, NULL, NULL);
        hss_job_release(jobs, job);
    }
    struct hss_job_status status;
    if (!hss_jobs_status(jobs, id, &status, error))
        return false;
    return status.state == HSS_STATE_CANCELLED ||
           hss_fail(error, HSS_CONFLICT, "job %s has already ended: it is %s",
                    hss_job_name(id).text, hss_state_names[status.state]);
}

/* `job` is NULL if it is only a row. */
static bool delete_row(struct hss_jobs *jobs, hss_job_id id, struct job *job,
                       struct hss_error *error)
{
    pthread_mutex_lock(&jobs->write_lock);
    struct hss_job_status status;
    bool ok = hss_jobs_status(jobs, id, &status, error);
    /* On a full disk the mark may fail, and then deleting matters more than a crash in its midst.
     */
    if (ok)
        hss_layout_mark_pending(&jobs->layout, id, error);
    if (ok && (ok = hss_store_delete(jobs->store, id, error))) {
        pthread_mutex_lock(&jobs->lock);
        if (job)
            hss_job_remove(jobs, job);
        else
            hss_activity_publish_removal(&jobs->activity, id);
        pthread_mutex_unlock(&jobs->lock);
    }
    pthread_mutex_unlock(&jobs->write_lock);
    return ok;
}

static void await_wind_down(struct hss_jobs *jobs, const struct job *job)
{
    double deadline = hss_clock_steady() + WIND_DOWN_SECONDS;
    pthread_mutex_lock(&jobs->lock);
    while (job->holders > 1 && job->whole && hss_clock_steady() < deadline)
        hss_cond_wait_until(&jobs->changed, &jobs->lock, deadline);
    pthread_mutex_unlock(&jobs->lock);
}

bool hss_jobs_delete(struct hss_jobs *jobs, hss_job_id id, struct hss_error *error)
{
    struct job *job = hold(jobs, id);
    bool ok = delete_row(jobs, id, job, error);
    if (ok && job)
        await_wind_down(jobs, job);
    if (job)
        hss_job_release(jobs, job);
    else if (ok)
        hss_layout_remove_job(&jobs->layout, id);
    if (ok)
        hss_log(HSS_LOG_INFO, "job %s deleted", hss_job_name(id).text);
    return ok;
}
