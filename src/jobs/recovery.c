/* Taking up what the last daemon left.
 *
 * A job that brings the daemon down must end, but no other may be failed for it, nor for a kill
 * from outside. So jobs that were running together are only suspects, and each is tried alone. One
 * that dies alone gains points where the death looks like its own doing: a fatal signal, or a kill
 * in the same place as the last, as when memory runs out. Finishing a new plane clears it. */
#include <fcntl.h>
#include <math.h>
#include <unistd.h>

#include "hssrecon/file.h"
#include "hssrecon/log.h"
#include "jobs/queue.h"

#define POINTS_TO_FAIL 6
#define POINTS_FOR_FATAL_SIGNAL 2
#define SAME_PLACE 0.05   /* planes */
#define DEATHS_TO_FAIL 50 /* wherever they fall */

struct inquest {
    struct hss_jobs *jobs;
    bool fatal_signal;
    size_t running;
};

static bool load_job(void *context, const struct record *record, struct hss_error *error)
{
    struct job *job = hss_job_add(context, record, error);
    if (!job)
        return false;
    job->listed = job->acknowledged = job->whole = true;
    job->holders = 0;
    return true;
}

static void fail_job(struct hss_jobs *jobs, struct job *job, struct hss_error cause)
{
    job->holders++;
    hss_job_end(jobs, job, HSS_STATE_FAILED, &cause, NULL);
    hss_job_release(jobs, job);
}

static bool count_running(void *context, hss_job_id id, struct hss_error *error)
{
    (void)id, (void)error;
    ((struct inquest *)context)->running++;
    return true;
}

/* False if the attempt died before it could write anything. */
static bool read_attempt(const struct hss_jobs *jobs, hss_job_id id, struct attempt *attempt)
{
    int fd = open(hss_layout_path(&jobs->layout, JOB_ATTEMPT, id).text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool ok = hss_read_at(fd, attempt, sizeof *attempt, 0, &(struct hss_error){0});
    close(fd);
    return ok && isfinite(attempt->place);
}

static void apportion(struct blame *blame, const struct attempt *attempt,
                      const struct inquest *inquest)
{
    if (attempt->planes_done > blame->planes_reached) {
        *blame = (struct blame){.planes_reached = attempt->planes_done};
    } else if (inquest->running == 1) {
        blame->deaths++;
        if (inquest->fatal_signal)
            blame->points += POINTS_FOR_FATAL_SIGNAL;
        else if (fabs(attempt->place - blame->place) < SAME_PLACE)
            blame->points++;
        else
            blame->points = 1;
    }
    blame->suspect = true;
    blame->place = attempt->place;
}

static bool judge(void *context, hss_job_id id, struct hss_error *error)
{
    (void)error;
    const struct inquest *inquest = context;
    struct hss_jobs *jobs = inquest->jobs;
    struct job *job = hss_job_find(jobs, id);
    struct attempt attempt;
    bool was_running = job && read_attempt(jobs, id, &attempt);
    hss_layout_remove(&jobs->layout, JOB_ATTEMPT, id);
    if (!was_running)
        return true;

    struct record *record = &job->record;
    record->attempts = (unsigned)attempt.number;
    apportion(&record->blame, &attempt, inquest);
    if (record->blame.points < POINTS_TO_FAIL && record->blame.deaths < DEATHS_TO_FAIL) {
        hss_log(HSS_LOG_WARNING, "job %s was interrupted and will run again",
                hss_job_name(id).text);
        hss_job_save(jobs, job);
        return true;
    }
    struct hss_error cause;
    hss_error_set(&cause, HSS_CRASHED, "the daemon %s while it ran this job, %u times in a row",
                  inquest->fatal_signal ? "crashed" : "was killed, perhaps for lack of memory,",
                  record->blame.deaths);
    fail_job(jobs, job, cause);
    return true;
}

static bool settle_pending(void *context, hss_job_id id, struct hss_error *error)
{
    struct hss_jobs *jobs = context;
    struct rows rows = {0};
    bool ok = hss_store_find(jobs->store, id, &rows, error);
    if (ok && rows.count > 0)
        hss_layout_remove(&jobs->layout, JOB_PENDING, id);
    else if (ok)
        hss_layout_remove_job(&jobs->layout, id);
    hss_rows_free(&rows);
    return ok;
}

static bool remove_stream(void *context, hss_job_id id, struct hss_error *error)
{
    (void)error;
    hss_layout_remove(context, JOB_STREAM, id);
    return true;
}

static bool find_last_id(struct hss_jobs *jobs, struct hss_error *error)
{
    struct rows rows = {0};
    bool ok = hss_store_find_newest(jobs->store, &rows, error);
    jobs->last_id = rows.count > 0 ? rows.items[0].id : 0;
    hss_rows_free(&rows);
    return ok;
}

bool hss_recover(struct hss_jobs *jobs, struct hss_error *error)
{
    struct layout *layout = &jobs->layout;
    struct inquest inquest = {.jobs = jobs, .fatal_signal = hss_layout_take_crash_mark(layout)};
    if (!hss_layout_each(layout, JOB_STREAM, remove_stream, layout, error) ||
        !hss_layout_each(layout, JOB_PENDING, settle_pending, jobs, error) ||
        !find_last_id(jobs, error) || !hss_store_each_queued(jobs->store, load_job, jobs, error) ||
        !hss_layout_each(layout, JOB_ATTEMPT, count_running, &inquest, error) ||
        !hss_layout_each(layout, JOB_ATTEMPT, judge, &inquest, error))
        return false;
    for (size_t i = jobs->count; i-- > 0;)
        if (jobs->by_id[i]->record.error.code != HSS_OK)
            fail_job(jobs, jobs->by_id[i], jobs->by_id[i]->record.error);
    return true;
}
