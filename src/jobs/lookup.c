/* Reading jobs: from memory while they are there, and else from the store. A job is stored before
 * it leaves memory, so looking in that order never misses one. */
#include <stdlib.h>

#include "hssrecon/clock.h"
#include "jobs/queue.h"

/* A copy, so that JSON is built without the lock. */
struct snapshot {
    struct record record;
    json_t *summary;
};

static struct snapshot take_snapshot(struct hss_jobs *jobs, const struct job *job)
{
    return (struct snapshot){*hss_job_record(jobs, job), json_deep_copy(job->summary)};
}

static json_t *describe_stored(struct hss_jobs *jobs, hss_job_id id, enum hss_state *state,
                               struct hss_error *error)
{
    struct rows rows = {0};
    json_t *object = NULL;
    if (hss_store_find(jobs->store, id, &rows, error) &&
        (rows.count > 0 ||
         hss_fail(error, HSS_NOT_FOUND, "there is no job %s", hss_job_name(id).text))) {
        *state = rows.items[0].state;
        object = hss_row_to_json(&rows.items[0], error);
    }
    hss_rows_free(&rows);
    return object;
}

json_t *hss_jobs_describe(struct hss_jobs *jobs, hss_job_id id, struct hss_error *error)
{
    pthread_mutex_lock(&jobs->lock);
    const struct job *job = hss_job_find(jobs, id);
    if (!job) {
        pthread_mutex_unlock(&jobs->lock);
        return describe_stored(jobs, id, &(enum hss_state){0}, error);
    }
    struct snapshot snapshot = take_snapshot(jobs, job);
    pthread_mutex_unlock(&jobs->lock);
    json_t *object = hss_record_to_json(&snapshot.record, snapshot.summary, error);
    json_decref(snapshot.summary);
    return object;
}

bool hss_jobs_wait(struct hss_jobs *jobs, hss_job_id id, size_t images_seen, double seconds,
                   struct hss_job_status *status, struct hss_error *error)
{
    double deadline = hss_clock_steady() + seconds;
    bool ok = true;
    const struct job *job;
    pthread_mutex_lock(&jobs->lock);
    while (ok && (job = hss_job_find(jobs, id))) {
        *status = hss_record_status(&job->record);
        status->receiving = !job->whole;
        if (hss_state_has_ended(status->state) || status->images_done > images_seen ||
            hss_clock_steady() >= deadline)
            break;
        if (jobs->stopping)
            ok = hss_fail(error, HSS_CANCELLED, "the daemon is stopping");
        else
            hss_cond_wait_until(&jobs->changed, &jobs->lock, deadline);
    }
    pthread_mutex_unlock(&jobs->lock);
    if (job)
        return ok;

    enum hss_state state;
    json_t *object = describe_stored(jobs, id, &state, error);
    if (!object)
        return false;
    *status = hss_record_status_from_json(state, object);
    json_decref(object);
    return true;
}

bool hss_jobs_status(struct hss_jobs *jobs, hss_job_id id, struct hss_job_status *status,
                     struct hss_error *error)
{
    return hss_jobs_wait(jobs, id, 0, 0, status, error);
}

/* Newest first. Returns how many, up to the filter's limit. */
static size_t take_snapshots(struct hss_jobs *jobs, const struct hss_job_filter *filter,
                             struct snapshot *snapshots)
{
    size_t count = 0;
    pthread_mutex_lock(&jobs->lock);
    for (size_t i = jobs->count; i-- > 0 && count < filter->limit;) {
        const struct job *job = jobs->by_id[i];
        if (job->listed && job->record.id < filter->before && filter->states[job->record.state])
            snapshots[count++] = take_snapshot(jobs, job);
    }
    pthread_mutex_unlock(&jobs->lock);
    return count;
}

/* Fills the page from both lists, and names its last job in `next` if more are left. */
static bool merge(const struct snapshot *snapshots, size_t snapshot_count, const struct rows *rows,
                  size_t limit, json_t *page, struct hss_error *error)
{
    json_t *list = json_object_get(page, "jobs");
    size_t s = 0, r = 0;
    hss_job_id last = 0;
    while ((s < snapshot_count || r < rows->count) && json_array_size(list) < limit) {
        hss_job_id in_memory = s < snapshot_count ? snapshots[s].record.id : -1;
        hss_job_id stored = r < rows->count ? rows->items[r].id : -1;
        last = stored > in_memory ? stored : in_memory;
        json_t *object =
            stored == last ? hss_row_to_json(&rows->items[r], error)
                           : hss_record_to_json(&snapshots[s].record, snapshots[s].summary, error);
        if (!object)
            return false;
        if (json_array_append_new(list, object) != 0)
            return hss_fail(error, HSS_OUT_OF_MEMORY, "cannot list the jobs");
        s += in_memory == last;
        r += stored == last;
    }
    if (s < snapshot_count || r < rows->count)
        json_object_set_new(page, "next", json_string(hss_job_name(last).text));
    return true;
}

json_t *hss_jobs_list(struct hss_jobs *jobs, const struct hss_job_filter *filter,
                      struct hss_error *error)
{
    struct hss_job_filter one_more = *filter;
    one_more.limit++;
    struct snapshot *snapshots = hss_alloc_uncleared(one_more.limit, sizeof *snapshots, error);
    if (!snapshots)
        return NULL;
    size_t count = take_snapshots(jobs, &one_more, snapshots);
    struct rows rows = {0};
    json_t *page = json_pack("{s:[], s:n}", "jobs", "next");
    bool ok = (page || hss_fail(error, HSS_OUT_OF_MEMORY, "cannot list the jobs")) &&
              hss_store_list(jobs->store, &one_more, &rows, error) &&
              merge(snapshots, count, &rows, filter->limit, page, error);
    for (size_t i = 0; i < count; i++)
        json_decref(snapshots[i].summary);
    free(snapshots);
    hss_rows_free(&rows);
    if (ok)
        return page;
    json_decref(page);
    return NULL;
}
