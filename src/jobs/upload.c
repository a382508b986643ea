/* Receiving a scan. Under an idempotency key that is taken, the bytes are compared with the earlier
 * job's and not stored: a retry then works on a full disk, and another scan is never mistaken for
 * the first. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "hssrecon/clock.h"
#include "hssrecon/file.h"
#include "hssrecon/import.h"
#include "hssrecon/log.h"
#include "jobs/queue.h"

/* Each stretch is sent on its way to the disk at once, which leaves little for the final flush. */
#define WRITEBACK_BYTES ((uint64_t)2 << 20)
#define COMPARED_BYTES ((size_t)64 << 10)
/* Unless the operator says otherwise, uploads leave a twentieth of the disk free, up to this. */
#define MOST_DEFAULT_FREE ((uint64_t)256 << 20)
#define QUIET_SECONDS 60.0

struct hss_upload {
    struct hss_jobs *jobs;
    hss_job_id id;
    struct hss_options options;
    bool committed;

    struct job *job; /* NULL if the key was taken from the start */
    int fd;
    uint64_t length, written_back;

    int earlier_fd; /* the input of the job that has the key, or -1 */
    uint64_t compared;
};

static bool check_disk(const struct hss_jobs *jobs, uint64_t bytes, struct hss_error *error)
{
    struct disk_space space = hss_layout_space(&jobs->layout);
    uint64_t floor = jobs->settings.min_free_disk;
    if (floor == 0)
        floor = hss_size_min(space.total / 20, MOST_DEFAULT_FREE);
    if (space.free >= hss_size_add(floor, bytes))
        return true;
    return hss_fail(error, HSS_DISK_FULL,
                    "the disk is full: %" PRIu64 " bytes are free, and %" PRIu64
                    " must stay free (min-free-disk)",
                    space.free, floor);
}

/* Called with the lock. */
static bool check_queue(const struct hss_jobs *jobs, struct hss_error *error)
{
    if (jobs->stopping)
        return hss_fail(error, HSS_CANCELLED, "the daemon is stopping");
    uint64_t limit = jobs->settings.max_queue;
    if (jobs->count >= limit &&
        hss_job_count(jobs, HSS_STATE_QUEUED) + hss_job_count(jobs, HSS_STATE_RUNNING) >= limit)
        return hss_fail(error, HSS_UNAVAILABLE,
                        "the queue is full: it holds %" PRIu64 " jobs (max-queue)", limit);
    return true;
}

static bool check_length(const struct hss_jobs *jobs, uint64_t length, struct hss_error *error)
{
    return length <= jobs->settings.max_upload ||
           hss_fail(error, HSS_TOO_LARGE,
                    "the upload is larger than the limit of %" PRIu64 " bytes (max-upload)",
                    jobs->settings.max_upload);
}

bool hss_jobs_accepting(struct hss_jobs *jobs, struct hss_error *error)
{
    pthread_mutex_lock(&jobs->lock);
    bool ok = check_queue(jobs, error);
    pthread_mutex_unlock(&jobs->lock);
    return ok && check_disk(jobs, 0, error);
}

static bool count_refusal(struct hss_jobs *jobs, const struct hss_error *error)
{
    pthread_mutex_lock(&jobs->lock);
    jobs->activity.totals.refused++;
    double now = hss_clock_steady();
    bool is_back_pressure = error->code == HSS_UNAVAILABLE || error->code == HSS_DISK_FULL;
    bool is_news = !is_back_pressure || now >= jobs->activity.quiet_until;
    if (is_back_pressure && is_news)
        jobs->activity.quiet_until = now + QUIET_SECONDS;
    pthread_mutex_unlock(&jobs->lock);
    hss_log(is_news ? HSS_LOG_WARNING : HSS_LOG_DEBUG, "an upload was refused: %s", error->message);
    return false;
}

static bool fail_key_taken(const struct hss_upload *upload, const char *by, struct hss_error *error)
{
    return hss_fail(error, HSS_CONFLICT, "the Idempotency-Key belongs to job %s, which has %s",
                    hss_job_name(upload->id).text, by);
}

static bool has_options(const struct row *row, const struct hss_options *options,
                        struct hss_error *error)
{
    struct record earlier;
    bool ok = hss_record_from_json(&earlier, row->json, error);
    json_t *theirs = hss_options_to_json(&earlier.options), *ours = hss_options_to_json(options);
    /* As text, since the row's numbers have been rounded by being written. */
    char *a = json_dumps(theirs, HSS_JSON_STYLE), *b = json_dumps(ours, HSS_JSON_STYLE);
    ok = ok && a && b && strcmp(a, b) == 0;
    free(a);
    free(b);
    json_decref(ours);
    json_decref(theirs);
    return ok;
}

/* If a stored job has the key, the upload becomes a repeat of that one. */
static bool look_up_key(struct hss_upload *upload, const char *key, struct hss_error *error)
{
    struct rows rows = {0};
    bool ok = !*key || hss_store_find_key(upload->jobs->store, key, &rows, error);
    if (ok && rows.count > 0) {
        upload->id = rows.items[0].id;
        ok = (has_options(&rows.items[0], &upload->options, error) ||
              fail_key_taken(upload, "other options", error)) &&
             (upload->earlier_fd = hss_jobs_open_input(upload->jobs, upload->id, error)) >= 0;
    }
    hss_rows_free(&rows);
    return ok;
}

static bool compare(struct hss_upload *upload, const uint8_t *bytes, size_t length,
                    struct hss_error *error)
{
    uint8_t earlier[COMPARED_BYTES];
    for (size_t done = 0; done < length; done += COMPARED_BYTES) {
        size_t count = hss_size_min(length - done, COMPARED_BYTES);
        bool read = hss_read_at(upload->earlier_fd, earlier, count, upload->compared, error);
        if (!read && error->code != HSS_MALFORMED)
            return false;
        if (!read || memcmp(earlier, bytes + done, count) != 0)
            return fail_key_taken(upload, "another file", error);
        upload->compared += count;
    }
    return true;
}

/* Compares what was stored before the key turned out to be taken, and then the lengths. */
static bool finish_comparing(struct hss_upload *upload, struct hss_error *error)
{
    uint8_t ours[COMPARED_BYTES];
    while (upload->compared < upload->length) {
        size_t count = hss_size_min(upload->length - upload->compared, sizeof ours);
        if (!hss_read_at(upload->fd, ours, count, upload->compared, error) ||
            !compare(upload, ours, count, error))
            return false;
    }
    struct stat earlier;
    if (fstat(upload->earlier_fd, &earlier) != 0)
        return hss_fail_errno(error, "cannot read the earlier upload");
    return (uint64_t)earlier.st_size == upload->compared ||
           fail_key_taken(upload, "another file", error);
}

static bool create_job(struct hss_upload *upload, struct record *record, uint64_t length,
                       struct hss_error *error)
{
    struct hss_jobs *jobs = upload->jobs;
    if (!check_length(jobs, length, error) || !check_disk(jobs, length, error))
        return false;
    hss_store_keep_spare_space(jobs->store);

    pthread_mutex_lock(&jobs->lock);
    if (check_queue(jobs, error)) {
        /* From the clock, so that the id of a deleted job is not given again. */
        hss_job_id microseconds = (hss_job_id)(record->submitted * 1e6);
        jobs->last_id = microseconds > jobs->last_id ? microseconds : jobs->last_id + 1;
        upload->id = record->id = jobs->last_id;
        upload->job = hss_job_add(jobs, record, error);
    }
    pthread_mutex_unlock(&jobs->lock);
    return upload->job &&
           (upload->fd = hss_layout_create_job(&jobs->layout, upload->id, error)) >= 0;
}

static bool set_key(struct record *record, const char *key, struct hss_error *error)
{
    if (key && (!*key || strlen(key) > HSS_IDEMPOTENCY_KEY_LIMIT))
        return hss_fail(error, HSS_BAD_OPTION, "the Idempotency-Key must have 1 to %d characters",
                        HSS_IDEMPOTENCY_KEY_LIMIT);
    snprintf(record->key, sizeof record->key, "%s", key ? key : "");
    return true;
}

struct hss_upload *hss_upload_begin(struct hss_jobs *jobs, const struct hss_submission *submission,
                                    struct hss_error *error)
{
    struct hss_upload *upload = hss_alloc(1, sizeof *upload, error);
    if (!upload)
        return NULL;
    *upload = (struct hss_upload){
        .jobs = jobs, .options = *submission->options, .fd = -1, .earlier_fd = -1};
    struct record record = {.options = upload->options, .submitted = hss_clock_wall()};
    snprintf(record.source, sizeof record.source, "%s", submission->source);
    if (set_key(&record, submission->idempotency_key, error) &&
        look_up_key(upload, record.key, error) &&
        (upload->earlier_fd >= 0 || create_job(upload, &record, submission->length, error)))
        return upload;
    count_refusal(jobs, error);
    hss_upload_close(upload);
    return NULL;
}

static bool store_bytes(struct hss_upload *upload, const void *bytes, size_t length,
                        struct hss_error *error)
{
    if (!check_length(upload->jobs, upload->length + length, error) ||
        !hss_write_all(upload->fd, bytes, length, error))
        return false;
    upload->length += length;
    uint64_t stretch = (upload->length - upload->written_back) / WRITEBACK_BYTES * WRITEBACK_BYTES;
    if (stretch == 0)
        return true;
    sync_file_range(upload->fd, (off_t)upload->written_back, (off_t)stretch, SYNC_FILE_RANGE_WRITE);
    upload->written_back += stretch;
    return check_disk(upload->jobs, 0, error);
}

bool hss_upload_write(struct hss_upload *upload, const void *bytes, size_t length,
                      struct hss_error *error)
{
    return (upload->job ? store_bytes(upload, bytes, length, error)
                        : compare(upload, bytes, length, error)) ||
           count_refusal(upload->jobs, error);
}

/* Called with the lock. */
static void feed(struct hss_upload *upload, uint64_t length, bool whole)
{
    struct hss_jobs *jobs = upload->jobs;
    struct job *job = upload->job;
    job->fed_bytes = job->record.input_bytes = length;
    job->fed_at = hss_clock_steady();
    job->whole = whole;
    pthread_cond_broadcast(&jobs->fed);
    bool is_new = !job->listed && !job->removed;
    if (is_new) {
        job->listed = true;
        hss_job_announce(jobs, job);
    }
    if (is_new || whole) {
        jobs->revision++;
        hss_scheduler_dispatch(jobs);
    }
}

void hss_upload_publish(struct hss_upload *upload, uint64_t length)
{
    pthread_mutex_lock(&upload->jobs->lock);
    if (upload->job)
        feed(upload, length, false);
    pthread_mutex_unlock(&upload->jobs->lock);
}

static bool key_is_claimed(const struct hss_jobs *jobs, const char *key)
{
    for (size_t i = 0; i < jobs->count; i++)
        if (jobs->by_id[i]->claims_key && strcmp(jobs->by_id[i]->record.key, key) == 0)
            return true;
    return false;
}

/* Uploads under one key commit one after another, so that the later ones find the first. */
static bool claim_key(struct hss_upload *upload, struct hss_error *error)
{
    struct hss_jobs *jobs = upload->jobs;
    pthread_mutex_lock(&jobs->lock);
    struct record record = upload->job->record;
    while (*record.key && key_is_claimed(jobs, record.key))
        pthread_cond_wait(&jobs->changed, &jobs->lock);
    upload->job->claims_key = *record.key;
    pthread_mutex_unlock(&jobs->lock);
    return look_up_key(upload, record.key, error);
}

static void release_key(struct hss_upload *upload)
{
    pthread_mutex_lock(&upload->jobs->lock);
    if (upload->job->claims_key)
        pthread_cond_broadcast(&upload->jobs->changed);
    upload->job->claims_key = false;
    pthread_mutex_unlock(&upload->jobs->lock);
}

static bool accept_job(struct hss_upload *upload, struct hss_error *error)
{
    struct hss_jobs *jobs = upload->jobs;
    enum hss_input_format format;
    if (!hss_input_recognise(hss_layout_path(&jobs->layout, JOB_INPUT, upload->id).text, &format,
                             error))
        return false;

    /* The job starts now, so that its work hides the wait for the disk. */
    pthread_mutex_lock(&jobs->lock);
    bool ok = upload->job->listed || check_queue(jobs, error);
    if (ok)
        feed(upload, upload->length, true);
    pthread_mutex_unlock(&jobs->lock);

    if (ok && fdatasync(upload->fd) != 0)
        ok = hss_fail_errno(error, "cannot flush the upload");
    upload->committed = ok && hss_layout_sync_job(&jobs->layout, upload->id, error) &&
                        hss_job_acknowledge(jobs, upload->job, error);
    if (!upload->committed)
        return false;
    hss_layout_remove(&jobs->layout, JOB_PENDING, upload->id);
    hss_log(HSS_LOG_INFO, "job %s accepted: %" PRIu64 " bytes, method %s, priority %s",
            hss_job_name(upload->id).text, upload->length,
            hss_method_names[upload->options.recon.method],
            hss_priority_names[upload->options.priority]);
    return true;
}

bool hss_upload_commit(struct hss_upload *upload, struct hss_error *error)
{
    if (!upload->job)
        return finish_comparing(upload, error) || count_refusal(upload->jobs, error);
    bool ok = claim_key(upload, error) && (upload->earlier_fd >= 0 ? finish_comparing(upload, error)
                                                                   : accept_job(upload, error));
    release_key(upload);
    return ok || count_refusal(upload->jobs, error);
}

hss_job_id hss_upload_id(const struct hss_upload *upload)
{
    return upload->id;
}

void hss_upload_close(struct hss_upload *upload)
{
    if (!upload)
        return;
    if (upload->fd >= 0)
        close(upload->fd);
    if (upload->earlier_fd >= 0)
        close(upload->earlier_fd);
    if (upload->job && !upload->committed) {
        pthread_mutex_lock(&upload->jobs->lock);
        hss_job_remove(upload->jobs, upload->job);
        pthread_mutex_unlock(&upload->jobs->lock);
    }
    if (upload->job)
        hss_job_release(upload->jobs, upload->job);
    free(upload);
}
