#include "hssrecon/activity.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "hssrecon/clock.h"
#include "jobs/queue.h"

#define RATE_MINUTES 5

const double hss_latency_bounds[HSS_LATENCY_BOUNDS] = {0.1, 0.25, 0.5, 1,   2.5, 5,
                                                       10,  30,   60,  300, 900, 3600};

static double minutes_up(const struct activity *activity)
{
    return (hss_clock_steady() - activity->began) / 60;
}

void hss_activity_count_end(struct activity *activity, const struct record *record)
{
    struct hss_totals *totals = &activity->totals;
    uint64_t earlier = totals->ended[record->state]++;
    if (record->state != HSS_STATE_DONE)
        return;
    double latency = fmax(record->finished - record->submitted, 0);
    activity->latencies[earlier % LATENCIES_KEPT] = latency;
    totals->latency_sum += latency;
    for (size_t i = 0; i < HSS_LATENCY_BOUNDS; i++)
        totals->latency_within[i] += latency <= hss_latency_bounds[i];
    totals->planes += record->progress.planes;

    int64_t number = (int64_t)minutes_up(activity);
    struct minute *minute = &activity->minutes[number % HSS_HISTORY_MINUTES];
    if (minute->number != number)
        *minute = (struct minute){.number = number};
    minute->jobs++;
    minute->planes += record->progress.planes;
}

static void read_throughput(const struct activity *activity, struct hss_statistics *statistics)
{
    double up = minutes_up(activity);
    int64_t now = (int64_t)up;
    /* The current minute has only begun, and a young daemon has had fewer. */
    double span = fmax(fmin(up, RATE_MINUTES - 1 + (up - (double)now)), 1);
    for (size_t i = 0; i < HSS_HISTORY_MINUTES; i++) {
        const struct minute *minute = &activity->minutes[i];
        int64_t age = now - minute->number;
        if (age < HSS_HISTORY_MINUTES)
            statistics->done_by_minute[HSS_HISTORY_MINUTES - 1 - age] += minute->jobs;
        if (age < RATE_MINUTES) {
            statistics->jobs_per_minute += (double)minute->jobs / span;
            statistics->planes_per_minute += (double)minute->planes / span;
        }
    }
    statistics->uptime = up * 60;
}

static int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double percentile(const double *sorted, size_t count, size_t percent)
{
    return count > 0 ? sorted[(count * percent + 99) / 100 - 1] : NAN;
}

bool hss_jobs_statistics(struct hss_jobs *jobs, struct hss_statistics *statistics,
                         struct hss_error *error)
{
    struct disk_space space = hss_layout_space(&jobs->layout);
    *statistics = (struct hss_statistics){
        .workers = hss_pool_workers(jobs->pool),
        .busy_workers = hss_pool_busy(jobs->pool),
        .memory_budget = jobs->settings.memory_budget,
        .disk_free = space.free,
        .disk_total = space.total,
    };
    if (!hss_store_count(jobs->store, statistics->jobs, error))
        return false;

    double latencies[LATENCIES_KEPT];
    pthread_mutex_lock(&jobs->lock);
    statistics->jobs[HSS_STATE_QUEUED] = hss_job_count(jobs, HSS_STATE_QUEUED);
    statistics->jobs[HSS_STATE_RUNNING] = hss_job_count(jobs, HSS_STATE_RUNNING);
    statistics->memory_reserved = jobs->memory_reserved;
    statistics->totals = jobs->activity.totals;
    read_throughput(&jobs->activity, statistics);
    memcpy(latencies, jobs->activity.latencies, sizeof latencies);
    pthread_mutex_unlock(&jobs->lock);

    size_t count = hss_size_min(statistics->totals.ended[HSS_STATE_DONE], LATENCIES_KEPT);
    qsort(latencies, count, sizeof *latencies, compare_doubles);
    statistics->latency_count = count;
    statistics->latency_p50 = percentile(latencies, count, 50);
    statistics->latency_p90 = percentile(latencies, count, 90);
    statistics->latency_p99 = percentile(latencies, count, 99);
    return true;
}

/* Takes over `json`. Where that is NULL, for want of memory, readers count the event as missed. */
static void add_event(struct activity *activity, const char *name, char *json)
{
    struct hss_event *event = &activity->events[activity->event_count++ % EVENTS_KEPT];
    free(event->json);
    *event = (struct hss_event){name, json};
    pthread_cond_broadcast(&activity->event_added);
}

void hss_activity_publish(struct hss_jobs *jobs, const struct job *job)
{
    struct hss_error error;
    if (jobs->activity.subscribers > 0 && job->listed)
        add_event(&jobs->activity, "job",
                  hss_record_to_json(hss_job_record(jobs, job), job->summary, &error));
}

void hss_activity_publish_removal(struct activity *activity, hss_job_id id)
{
    char json[32];
    snprintf(json, sizeof json, "{\"id\":\"%s\"}", hss_job_name(id).text);
    if (activity->subscribers > 0)
        add_event(activity, "deleted", strdup(json));
}

struct hss_subscription hss_jobs_subscribe(struct hss_jobs *jobs)
{
    pthread_mutex_lock(&jobs->lock);
    jobs->activity.subscribers++;
    struct hss_subscription subscription = {jobs, jobs->activity.event_count};
    pthread_mutex_unlock(&jobs->lock);
    return subscription;
}

void hss_subscription_end(struct hss_subscription *subscription)
{
    pthread_mutex_lock(&subscription->jobs->lock);
    subscription->jobs->activity.subscribers--;
    pthread_mutex_unlock(&subscription->jobs->lock);
}

bool hss_subscription_next(struct hss_subscription *subscription, double seconds,
                           struct hss_event *event, struct hss_error *error)
{
    struct hss_jobs *jobs = subscription->jobs;
    struct activity *activity = &jobs->activity;
    double deadline = hss_clock_steady() + seconds;
    *event = (struct hss_event){0};
    pthread_mutex_lock(&jobs->lock);
    while (subscription->next == activity->event_count && !jobs->stopping &&
           hss_clock_steady() < deadline)
        hss_cond_wait_until(&activity->event_added, &jobs->lock, deadline);

    bool ok = true;
    uint64_t behind = activity->event_count - subscription->next;
    if (behind > 0) {
        const struct hss_event *kept = &activity->events[subscription->next++ % EVENTS_KEPT];
        if (behind <= EVENTS_KEPT && kept->json)
            *event = (struct hss_event){kept->name, strdup(kept->json)};
        ok = event->json || hss_fail(error, HSS_UNAVAILABLE, "the reader has missed events");
    } else if (jobs->stopping) {
        ok = hss_fail(error, HSS_CANCELLED, "the daemon is stopping");
    }
    pthread_mutex_unlock(&jobs->lock);
    return ok;
}
