/* What concerns the whole service, rather than one job. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "config.h"
#include "hssrecon/cluster.h"
#include "hssrecon/dashboard.h"
#include "hssrecon/options.h"
#include "server/routes.h"

/* Writing is also how a reader that has gone is noticed. */
#define KEEP_ALIVE_SECONDS 5.0

bool hss_route_health(const struct call *call, struct hss_error *error)
{
    if (!hss_jobs_accepting(call->server->jobs, error))
        return hss_reply_problem(call->request, 503, hss_code_name(error->code), error);
    return hss_reply_json(call->request, 200, json_pack("{s:s}", "status", "ok"), error);
}

static json_t *count(uint64_t value)
{
    return json_integer((json_int_t)value);
}

static json_t *rounded(double value)
{
    return isfinite(value) ? json_real(round(value * 1000) / 1000) : json_null();
}

static json_t *statistics_to_json(const struct hss_statistics *figures)
{
    const struct hss_totals *totals = &figures->totals;
    json_t *by_state = json_object(), *by_minute = json_array();
    for (size_t state = 0; state < HSS_STATE_COUNT; state++)
        json_object_set_new(by_state, hss_state_names[state], count(figures->jobs[state]));
    for (size_t minute = 0; minute < HSS_HISTORY_MINUTES; minute++)
        json_array_append_new(by_minute, count(figures->done_by_minute[minute]));
    // clang-format off
    return json_pack(
        "{s:s, s:o, s:{s:o, s:o}, s:o, s:{s:o, s:o, s:o, s:o, s:o, s:o, s:o}, s:{s:o, s:o, s:o},"
        " s:{s:o, s:o, s:o, s:o}, s:{s:o, s:o}, s:{s:o, s:o}}",
        "version", PACKAGE_VERSION,
        "uptime_seconds", rounded(figures->uptime),
        "workers",
            "total", count(figures->workers),
            "busy", count(figures->busy_workers),
        "jobs", by_state,
        "totals",
            "submitted", count(totals->submitted),
            "refused", count(totals->refused),
            "done", count(totals->ended[HSS_STATE_DONE]),
            "failed", count(totals->ended[HSS_STATE_FAILED]),
            "cancelled", count(totals->ended[HSS_STATE_CANCELLED]),
            "planes", count(totals->planes),
            "input_bytes", count(totals->input_bytes),
        "throughput",
            "jobs_per_minute", rounded(figures->jobs_per_minute),
            "planes_per_minute", rounded(figures->planes_per_minute),
            "by_minute", by_minute,
        "latency_seconds",
            "count", count(figures->latency_count),
            "p50", rounded(figures->latency_p50),
            "p90", rounded(figures->latency_p90),
            "p99", rounded(figures->latency_p99),
        "memory",
            "budget_bytes", count(figures->memory_budget),
            "reserved_bytes", count(figures->memory_reserved),
        "disk",
            "free_bytes", count(figures->disk_free),
            "total_bytes", count(figures->disk_total));
    // clang-format on
}

bool hss_route_metrics(const struct call *call, struct hss_error *error)
{
    struct hss_server *server = call->server;
    struct hss_statistics statistics;
    if (!hss_jobs_statistics(server->jobs, &statistics, error))
        return false;
    json_t *metrics = statistics_to_json(&statistics);
    json_object_set_new(metrics, "accepting",
                        json_boolean(hss_jobs_accepting(server->jobs, error)));
    json_object_set_new(metrics, "role", json_string(hss_role_names[call->role]));
    json_object_set_new(metrics, "cluster",
                        server->cluster ? hss_cluster_status(server->cluster) : json_null());
    return hss_reply_json(call->request, 200, metrics, error);
}

struct event_stream {
    struct call call;
    struct hss_subscription subscription;
    bool opened;
};

static bool read_event(void *context, struct hss_buffer *piece, struct hss_error *error)
{
    struct event_stream *stream = context;
    struct hss_event event = {0};
    if (stream->opened &&
        !hss_subscription_next(&stream->subscription, KEEP_ALIVE_SECONDS, &event, error))
        return false;
    stream->opened = true;
    /* A stream can outlast its token. */
    bool ok = hss_access_role(&stream->call.server->access, stream->call.request) != ROLE_NONE &&
              !hss_request_is_abandoned(stream->call.request) &&
              (event.json ? hss_buffer_printf(piece, error, "event: %s\ndata: %s\n\n", event.name,
                                              event.json)
                          : hss_buffer_printf(piece, error, ": alive\n\n"));
    free(event.json);
    return ok;
}

static void close_events(void *context)
{
    hss_subscription_end(&((struct event_stream *)context)->subscription);
    free(context);
}

bool hss_route_events(const struct call *call, struct hss_error *error)
{
    struct event_stream *stream = hss_alloc(1, sizeof *stream, error);
    if (!stream)
        return false;
    stream->call = *call;
    stream->subscription = hss_jobs_subscribe(call->server->jobs);
    return hss_reply_stream(call->request, "text/event-stream",
                            (struct body_source){read_event, close_events, stream}, error);
}

/* The options come from their own table, so that the two cannot disagree. */
char *hss_openapi_text(struct hss_error *error)
{
    static const unsigned char outline[] = {
#include "src/server/openapi.json.inc"
    };
    json_t *api = json_loadb((const char *)outline, sizeof outline, 0, NULL);
    json_t *info, *parameters, *properties;
    bool ok = json_unpack(api, "{s:o, s:{s:{s:{s:o}}}, s:{s:{s:{s:o}}}}", "info", &info, "paths",
                          "/v1/jobs", "post", "parameters", &parameters, "components", "schemas",
                          "Options", "properties", &properties) == 0 &&
              json_object_set_new(info, "version", json_string(PACKAGE_VERSION)) == 0;
    for (size_t i = 0; ok && i < hss_option_count; i++) {
        const struct hss_option *option = &hss_option_table[i];
        json_t *parameter = json_pack("{s:s, s:s, s:o}", "name", option->name, "in", "query",
                                      "schema", hss_option_schema(option));
        ok = json_array_append_new(parameters, parameter) == 0 &&
             json_object_set_new(properties, option->name, hss_option_schema(option)) == 0;
    }
    char *text = ok ? json_dumps(api, HSS_JSON_STYLE) : NULL;
    json_decref(api);
    if (!text)
        hss_error_set(error, HSS_INTERNAL, "cannot describe the API");
    return text;
}

bool hss_route_openapi(const struct call *call, struct hss_error *error)
{
    const char *text = call->server->openapi;
    return hss_reply_bytes(call->request, 200, "application/json", text, strlen(text), error);
}

bool hss_route_dashboard(const struct call *call, struct hss_error *error)
{
    struct request *request = call->request;
    const struct hss_asset *asset = hss_dashboard_find(hss_request_path(request));
    return hss_reply_bytes(request, 200, asset->media_type, asset->bytes, asset->length, error) &&
           hss_reply_header(request, "Cache-Control", "no-cache", error) &&
           hss_reply_header(request, "Referrer-Policy", "same-origin", error) &&
           hss_reply_header(request, "Content-Security-Policy", HSS_DASHBOARD_POLICY, error);
}
