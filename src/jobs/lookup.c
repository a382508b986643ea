/* Reading jobs: from memory while they are there, and else from the store. A job is stored before
 * it leaves memory, so looking in that order never misses one. */
#include <stdlib.h>
#include <string.h>

#include "hssrecon/clock.h"
#include "jobs/queue.h"

#define DESCRIPTION_SECONDS 0.02

/* A copy, so that JSON is built without the lock. */
struct snapshot {
    struct record record;
    json_t *summary;
};

static struct snapshot take_snapshot(struct hss_jobs *jobs, const struct job *job)
{
    return (struct snapshot){*hss_job_record(jobs, job), json_deep_copy(job->summary)};
}

/* The caller frees the row's JSON. */
static bool find_stored(struct hss_jobs *jobs, hss_job_id id, struct row *row,
                        struct hss_error *error)
{
    struct rows rows = {0};
    bool ok = hss_store_find(jobs->store, id, &rows, error) &&
              (rows.count > 0 ||
               hss_fail(error, HSS_NOT_FOUND, "there is no job %s", hss_job_name(id).text));
    if (ok)
        *row = rows.items[--rows.count];
    hss_rows_free(&rows);
    return ok;
}

/* Called with the lock, which it drops while it works. */
static char *describe_in_memory(struct hss_jobs *jobs, struct job *job, struct hss_error *error)
{
    double now = hss_clock_steady();
    const struct description *kept = &job->description;
    char *text;
    if (kept->json && kept->revision == jobs->revision && now < kept->expires &&
        (text = strdup(kept->json)))
        return text;

    struct description made = {.revision = jobs->revision, .expires = now + DESCRIPTION_SECONDS};
    struct snapshot snapshot = take_snapshot(jobs, job);
    pthread_mutex_unlock(&jobs->lock);
    text = hss_record_to_json(&snapshot.record, snapshot.summary, error);
    made.json = text ? strdup(text) : NULL;
    json_decref(snapshot.summary);
    pthread_mutex_lock(&jobs->lock);

    job = hss_job_find(jobs, snapshot.record.id);
    bool is_newest = job && made.expires > job->description.expires;
    free(is_newest ? job->description.json : made.json);
    if (is_newest)
        job->description = made;
    return text;
}

char *hss_jobs_describe_text(struct hss_jobs *jobs, hss_job_id id, struct hss_error *error)
{
    pthread_mutex_lock(&jobs->lock);
    struct job *job = hss_job_find(jobs, id);
    char *text = job ? describe_in_memory(jobs, job, error) : NULL;
    pthread_mutex_unlock(&jobs->lock);
    struct row row;
    return !job && find_stored(jobs, id, &row, error) ? row.json : text;
}

json_t *hss_jobs_describe(struct hss_jobs *jobs, hss_job_id id, struct hss_error *error)
{
    char *text = hss_jobs_describe_text(jobs, id, error);
    json_t *object = text ? json_loads(text, 0, NULL) : NULL;
    if (text && !object)
        hss_error_set(error, HSS_INTERNAL, "cannot read job %s", hss_job_name(id).text);
    free(text);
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

    struct row row;
    if (!find_stored(jobs, id, &row, error))
        return false;
    *status = hss_record_status_from_json(row.state, row.json);
    free(row.json);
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

static bool append_snapshot(struct hss_buffer *page, const struct snapshot *snapshot,
                            struct hss_error *error)
{
    char *text = hss_record_to_json(&snapshot->record, snapshot->summary, error);
    bool ok = text && hss_buffer_append(page, text, strlen(text), error);
    free(text);
    return ok;
}

/* A job that ended between the two looks is in both lists, and then its row is the newer. */
static bool write_page(struct hss_buffer *page, const struct snapshot *snapshots,
                       size_t snapshot_count, const struct rows *rows, size_t limit,
                       struct hss_error *error)
{
    size_t s = 0, r = 0;
    hss_job_id last = 0;
    bool ok = hss_buffer_printf(page, error, "{\"jobs\":[");
    for (size_t listed = 0; ok && (s < snapshot_count || r < rows->count); listed++) {
        if (listed == limit)
            return hss_buffer_printf(page, error, "],\"next\":\"%s\"}", hss_job_name(last).text);
        hss_job_id in_memory = s < snapshot_count ? snapshots[s].record.id : -1;
        bool stored = r < rows->count && rows->items[r].id >= in_memory;
        last = stored ? rows->items[r].id : in_memory;
        ok = hss_buffer_append(page, ",", listed > 0, error) &&
             (stored
                  ? hss_buffer_append(page, rows->items[r].json, strlen(rows->items[r].json), error)
                  : append_snapshot(page, &snapshots[s], error));
        s += in_memory == last;
        r += stored;
    }
    return ok && hss_buffer_printf(page, error, "],\"next\":null}");
}

char *hss_jobs_list(struct hss_jobs *jobs, const struct hss_job_filter *filter,
                    struct hss_error *error)
{
    struct hss_job_filter one_more = *filter;
    one_more.limit++;
    struct snapshot *snapshots = hss_alloc_uncleared(one_more.limit, sizeof *snapshots, error);
    if (!snapshots)
        return NULL;
    size_t count = take_snapshots(jobs, &one_more, snapshots);
    struct rows rows = {0};
    struct hss_buffer page = {.limit = SIZE_MAX};
    if (!hss_store_list(jobs->store, &one_more, &rows, error) ||
        !write_page(&page, snapshots, count, &rows, filter->limit, error))
        hss_buffer_free(&page);
    for (size_t i = 0; i < count; i++)
        json_decref(snapshots[i].summary);
    free(snapshots);
    hss_rows_free(&rows);
    return (char *)page.data;
}
