/* What no request or job sets off: retries after a full disk, the cluster's size, retention. */
#include "hssrecon/clock.h"
#include "hssrecon/log.h"
#include "jobs/queue.h"

#define TICK_SECONDS 0.5

static struct job *hold_unsaved(struct hss_jobs *jobs)
{
    struct job *job = NULL;
    pthread_mutex_lock(&jobs->lock);
    for (size_t i = 0; i < jobs->count && !job; i++)
        if (jobs->by_id[i]->unsaved && !jobs->by_id[i]->removed)
            job = jobs->by_id[i];
    if (job)
        job->holders++;
    pthread_mutex_unlock(&jobs->lock);
    return job;
}

static void save_unsaved(struct hss_jobs *jobs)
{
    bool saved = true;
    for (struct job *job; saved && (job = hold_unsaved(jobs));) {
        hss_job_save(jobs, job);
        pthread_mutex_lock(&jobs->lock);
        saved = !job->unsaved;
        pthread_mutex_unlock(&jobs->lock);
        hss_job_release(jobs, job);
    }
}

static void reschedule(struct hss_jobs *jobs)
{
    uint64_t free_bytes = hss_layout_space(&jobs->layout).free;
    size_t width =
        jobs->solver ? jobs->solver->width(jobs->solver->context) : hss_pool_workers(jobs->pool);
    double now = hss_clock_steady();
    pthread_mutex_lock(&jobs->lock);
    jobs->width = hss_size_max(width, 1);
    for (size_t i = 0; i < jobs->count; i++) {
        struct job *job = jobs->by_id[i];
        if (job->retry_at != 0 && (now >= job->retry_at || free_bytes >= job->retry_at_free))
            job->retry_at = 0;
    }
    hss_scheduler_dispatch(jobs);
    pthread_mutex_unlock(&jobs->lock);
}

static void delete_expired(struct hss_jobs *jobs)
{
    struct hss_error error;
    struct rows rows = {0};
    double before = hss_clock_wall() - (double)jobs->settings.retention;
    bool ok = hss_store_find_expired(jobs->store, before, &rows, &error);
    for (size_t i = 0; ok && i < rows.count; i++)
        ok = hss_jobs_delete(jobs, rows.items[i].id, &error) || error.code == HSS_NOT_FOUND;
    if (!ok)
        hss_log(HSS_LOG_WARNING, "cannot delete expired jobs: %s", error.message);
    hss_rows_free(&rows);
}

void *hss_keep_house(void *argument)
{
    struct hss_jobs *jobs = argument;
    pthread_setname_np(pthread_self(), "housekeeper");
    for (bool stopping = false; !stopping;) {
        reschedule(jobs);
        if (jobs->settings.retention > 0)
            delete_expired(jobs);
        pthread_mutex_lock(&jobs->lock);
        if (!jobs->stopping)
            hss_cond_wait_until(&jobs->stop_called, &jobs->lock, hss_clock_steady() + TICK_SECONDS);
        stopping = jobs->stopping;
        pthread_mutex_unlock(&jobs->lock);
        save_unsaved(jobs);
    }
    return NULL;
}
