/* The jobs in memory, and how their changes reach the store. */
#include "jobs/queue.h"

#include <stdlib.h>
#include <string.h>

#include "hssrecon/clock.h"
#include "hssrecon/log.h"

struct job *hss_job_add(struct hss_jobs *jobs, const struct record *record, struct hss_error *error)
{
    struct job **by_id =
        hss_grow(jobs->by_id, &jobs->capacity, jobs->count + 1, sizeof *by_id, error);
    if (!by_id)
        return NULL;
    jobs->by_id = by_id;
    struct job *job = hss_alloc(1, sizeof *job, error);
    if (!job)
        return NULL;
    job->record = *record;
    job->holders = 1;
    jobs->revision++;
    return by_id[jobs->count++] = job;
}

void hss_job_free(struct job *job)
{
    json_decref(job->summary);
    free(job->description.json);
    free(job);
}

static int compare_id(const void *id, const void *element)
{
    hss_job_id a = *(const hss_job_id *)id, b = (*(struct job *const *)element)->record.id;
    return (a > b) - (a < b);
}

static struct job **slot_of(const struct hss_jobs *jobs, hss_job_id id)
{
    return jobs->count ? bsearch(&id, jobs->by_id, jobs->count, sizeof *jobs->by_id, compare_id)
                       : NULL;
}

struct job *hss_job_find(const struct hss_jobs *jobs, hss_job_id id)
{
    struct job **slot = slot_of(jobs, id);
    return slot && (*slot)->listed ? *slot : NULL;
}

const struct record *hss_job_record(struct hss_jobs *jobs, const struct job *job)
{
    if (job->record.state != HSS_STATE_QUEUED || jobs->positions_revision == jobs->revision)
        return &job->record;
    size_t position = 0;
    for (enum hss_priority priority = 0; priority < HSS_PRIORITY_COUNT; priority++) {
        for (size_t i = 0; i < jobs->count; i++) {
            struct record *record = &jobs->by_id[i]->record;
            if (jobs->by_id[i]->listed && record->state == HSS_STATE_QUEUED &&
                record->options.priority == priority)
                record->queue_position = ++position;
        }
    }
    jobs->positions_revision = jobs->revision;
    return &job->record;
}

size_t hss_job_count(const struct hss_jobs *jobs, enum hss_state state)
{
    size_t count = 0;
    for (size_t i = 0; i < jobs->count; i++)
        count += jobs->by_id[i]->listed && jobs->by_id[i]->record.state == state;
    return count;
}

void hss_job_announce(struct hss_jobs *jobs, const struct job *job)
{
    jobs->revision++;
    pthread_cond_broadcast(&jobs->changed);
    hss_activity_publish(jobs, job);
}

static void stop_for_good(struct hss_jobs *jobs, struct job *job)
{
    job->ending = true;
    job->stop = true;
    pthread_cond_broadcast(&jobs->fed);
}

void hss_job_remove(struct hss_jobs *jobs, struct job *job)
{
    if (job->listed)
        hss_activity_publish_removal(&jobs->activity, job->record.id);
    job->listed = false;
    job->removed = true;
    stop_for_good(jobs, job);
    hss_job_announce(jobs, job);
    hss_scheduler_dispatch(jobs);
}

void hss_job_release(struct hss_jobs *jobs, struct job *job)
{
    pthread_mutex_lock(&jobs->lock);
    bool finished_with =
        --job->holders == 0 &&
        (job->removed || (hss_state_has_ended(job->record.state) && !job->unsaved));
    if (finished_with) {
        struct job **slot = slot_of(jobs, job->record.id), **end = jobs->by_id + --jobs->count;
        memmove(slot, slot + 1, (size_t)(end - slot) * sizeof *slot);
    }
    pthread_mutex_unlock(&jobs->lock);
    if (!finished_with)
        return;
    if (job->removed)
        hss_layout_remove_job(&jobs->layout, job->record.id);
    hss_job_free(job);
}

/* Called with `write_lock`, under which alone a summary changes. */
static bool write_row(struct hss_jobs *jobs, struct job *job, struct hss_error *error)
{
    pthread_mutex_lock(&jobs->lock);
    struct record record = job->record;
    bool removed = job->removed;
    pthread_mutex_unlock(&jobs->lock);
    if (removed)
        return hss_fail(error, HSS_CANCELLED, "the job was deleted");
    return hss_store_put(jobs->store, &record, job->summary, error);
}

bool hss_job_acknowledge(struct hss_jobs *jobs, struct job *job, struct hss_error *error)
{
    pthread_mutex_lock(&jobs->write_lock);
    bool ok = write_row(jobs, job, error);
    pthread_mutex_lock(&jobs->lock);
    job->acknowledged = ok;
    if (ok) {
        jobs->activity.totals.submitted++;
        jobs->activity.totals.input_bytes += job->record.input_bytes;
    }
    pthread_mutex_unlock(&jobs->lock);
    pthread_mutex_unlock(&jobs->write_lock);
    return ok;
}

void hss_job_save(struct hss_jobs *jobs, struct job *job)
{
    struct hss_error error;
    pthread_mutex_lock(&jobs->write_lock);
    bool ok = !job->acknowledged || write_row(jobs, job, &error);
    pthread_mutex_lock(&jobs->lock);
    job->unsaved = !ok;
    pthread_mutex_unlock(&jobs->lock);
    pthread_mutex_unlock(&jobs->write_lock);
}

static void log_end(const struct record *record)
{
    struct hss_job_name name = hss_job_name(record->id);
    if (record->state == HSS_STATE_FAILED)
        hss_log(HSS_LOG_WARNING, "job %s failed (%s): %s", name.text,
                hss_code_name(record->error.code), record->error.message);
    else
        hss_log(HSS_LOG_INFO, "job %s %s after %.3f s", name.text, hss_state_names[record->state],
                record->finished - record->submitted);
}

void hss_job_end(struct hss_jobs *jobs, struct job *job, enum hss_state state,
                 const struct hss_error *cause, const json_t *summary)
{
    pthread_mutex_lock(&jobs->write_lock);
    pthread_mutex_lock(&jobs->lock);
    bool too_late = job->ending;
    stop_for_good(jobs, job);
    struct record record = job->record;
    pthread_mutex_unlock(&jobs->lock);
    if (too_late) {
        pthread_mutex_unlock(&jobs->write_lock);
        return;
    }

    record.state = state;
    record.finished = hss_clock_wall();
    record.progress.stage = NULL;
    if (cause)
        record.error = *cause;
    /* The row first, so that no crash takes back an end that a client has seen. */
    struct hss_error error;
    bool saved = !job->acknowledged || hss_store_put(jobs->store, &record, summary, &error);
    json_t *summary_copy = json_deep_copy(summary);
    log_end(&record);
    if (!saved)
        hss_log(HSS_LOG_ERROR, "job %s is not yet stored: %s", hss_job_name(record.id).text,
                error.message);

    pthread_mutex_lock(&jobs->lock);
    record.input_bytes = job->record.input_bytes;
    job->record = record;
    job->summary = summary_copy;
    job->unsaved = !saved;
    hss_activity_count_end(&jobs->activity, &record);
    hss_job_announce(jobs, job);
    hss_scheduler_dispatch(jobs);
    pthread_mutex_unlock(&jobs->lock);
    pthread_mutex_unlock(&jobs->write_lock);
}
