/* Prometheus's text format. No text of users' or of other nodes' goes into it. */
#include <stdio.h>

#include "config.h"
#include "hssrecon/cluster.h"
#include "server/routes.h"

#define PAGE_LIMIT ((size_t)1 << 20)

/* Keeps the first failure, so that the figures can be a plain list. */
struct page {
    struct hss_buffer text;
    const char *family;
    struct hss_error *error;
    bool ok;
};

static void family(struct page *page, const char *name, const char *type, const char *help)
{
    page->family = name;
    page->ok = page->ok && hss_buffer_printf(&page->text, page->error,
                                             "# HELP hssrecon_%s %s\n# TYPE hssrecon_%s %s\n", name,
                                             help, name, type);
}

/* `rest` follows the family's name: a suffix, labels, or both. */
static void sample(struct page *page, const char *rest, double value)
{
    page->ok = page->ok && hss_buffer_printf(&page->text, page->error, "hssrecon_%s%s %.15g\n",
                                             page->family, rest, value);
}

static void gauge(struct page *page, const char *name, const char *help, double value)
{
    family(page, name, "gauge", help);
    sample(page, "", value);
}

static void counter(struct page *page, const char *name, const char *help, double value)
{
    family(page, name, "counter", help);
    sample(page, "", value);
}

static void by_state(struct page *page, const uint64_t counts[HSS_STATE_COUNT],
                     enum hss_state first)
{
    for (enum hss_state state = first; state < HSS_STATE_COUNT; state++) {
        char labels[32];
        snprintf(labels, sizeof labels, "{state=\"%s\"}", hss_state_names[state]);
        sample(page, labels, counts[state]);
    }
}

static void add_latency(struct page *page, const struct hss_totals *totals)
{
    family(page, "job_latency_seconds", "histogram", "From an upload's start to its result.");
    for (size_t i = 0; i < HSS_LATENCY_BOUNDS; i++) {
        char bucket[48];
        snprintf(bucket, sizeof bucket, "_bucket{le=\"%g\"}", hss_latency_bounds[i]);
        sample(page, bucket, totals->latency_within[i]);
    }
    sample(page, "_bucket{le=\"+Inf\"}", totals->ended[HSS_STATE_DONE]);
    sample(page, "_sum", totals->latency_sum);
    sample(page, "_count", totals->ended[HSS_STATE_DONE]);
}

static void add_statistics(struct page *page, const struct hss_statistics *figures)
{
    const struct hss_totals *totals = &figures->totals;
    family(page, "build_info", "gauge", "The version.");
    sample(page, "{version=\"" PACKAGE_VERSION "\"}", 1);
    gauge(page, "uptime_seconds", "Since the daemon started.", figures->uptime);
    family(page, "jobs", "gauge", "Stored jobs.");
    by_state(page, figures->jobs, HSS_STATE_QUEUED);
    family(page, "jobs_ended_total", "counter", "Jobs that have ended.");
    by_state(page, totals->ended, HSS_STATE_DONE);
    counter(page, "jobs_submitted_total", "Uploads acknowledged.", totals->submitted);
    counter(page, "jobs_refused_total", "Uploads refused.", totals->refused);
    counter(page, "input_bytes_total", "Size of the uploads acknowledged.", totals->input_bytes);
    counter(page, "planes_total", "Planes of the jobs done.", totals->planes);
    add_latency(page, totals);
    gauge(page, "workers", "Worker threads.", figures->workers);
    gauge(page, "workers_busy", "Workers that hold a plane.", figures->busy_workers);
    gauge(page, "memory_budget_bytes", "For all running jobs.", figures->memory_budget);
    gauge(page, "memory_reserved_bytes", "By running jobs.", figures->memory_reserved);
    gauge(page, "disk_free_bytes", "On the state directory's disk.", figures->disk_free);
    gauge(page, "disk_size_bytes", "Of the state directory's disk.", figures->disk_total);
}

static void add_cluster(struct page *page, struct hss_cluster *cluster)
{
    json_t *status = hss_cluster_status(cluster);
    gauge(page, "cluster_connected", "1 while the broker can be reached.",
          json_is_true(json_object_get(status, "connected")));
    gauge(page, "cluster_nodes", "Nodes heard from lately.",
          json_array_size(json_object_get(status, "nodes")));
    json_decref(status);
}

bool hss_route_prometheus(const struct call *call, struct hss_error *error)
{
    struct hss_server *server = call->server;
    struct hss_statistics statistics;
    if (!hss_jobs_statistics(server->jobs, &statistics, error))
        return false;
    struct page page = {.text.limit = PAGE_LIMIT, .error = error, .ok = true};
    gauge(&page, "accepting", "1 while new jobs are taken.",
          hss_jobs_accepting(server->jobs, error));
    add_statistics(&page, &statistics);
    if (server->cluster)
        add_cluster(&page, server->cluster);
    bool ok =
        page.ok && hss_reply_bytes(call->request, 200, "text/plain; version=0.0.4; charset=utf-8",
                                   page.text.data, page.text.length, error);
    hss_buffer_free(&page.text);
    return ok;
}
