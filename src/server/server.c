/* Which handler answers a request, and whether it may. */
#include "hssrecon/server.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "hssrecon/dashboard.h"
#include "server/routes.h"

/* Large exports that are written at once. */
#define EXPORT_TURNS 4

enum route_trait {
    READS_QUERY = 1, /* any other route refuses parameters */
    RUNS_ASIDE = 2,
};

struct route {
    const char *method, *pattern; /* ID stands for a job's id, and a final * for the rest */
    route_handler *handle;
    enum role role;
    unsigned traits;
};

static const struct route routes[] = {
    {"GET", "/v1/jobs/ID", hss_route_job, ROLE_READ, READS_QUERY},
    {"DELETE", "/v1/jobs/ID", hss_route_delete, ROLE_SUBMIT, RUNS_ASIDE},
    {"GET", "/v1/jobs", hss_route_list, ROLE_READ, READS_QUERY},
    {"POST", "/v1/jobs", hss_route_submit, ROLE_SUBMIT, READS_QUERY | RUNS_ASIDE},
    {"POST", "/v1/jobs/ID/cancel", hss_route_cancel, ROLE_SUBMIT, RUNS_ASIDE},
    {"GET", "/v1/jobs/ID/images", hss_route_images, ROLE_READ, READS_QUERY | RUNS_ASIDE},
    {"GET", "/v1/jobs/ID/images/*", hss_route_image, ROLE_READ, READS_QUERY | RUNS_ASIDE},
    {"GET", "/v1/jobs/ID/result*", hss_route_result, ROLE_READ, READS_QUERY | RUNS_ASIDE},
    {"GET", "/v1/jobs/ID/input", hss_route_input, ROLE_SUBMIT, RUNS_ASIDE},
    {"GET", "/v1/jobs/ID/metrics", hss_route_job_metrics, ROLE_READ, RUNS_ASIDE},
    {"GET", "/v1/metrics", hss_route_metrics, ROLE_READ, 0},
    {"GET", "/metrics", hss_route_prometheus, ROLE_READ, 0},
    {"GET", "/v1/events", hss_route_events, ROLE_READ, 0},
    {"GET", "/v1/openapi.json", hss_route_openapi, ROLE_NONE, 0},
    {"GET", "/healthz", hss_route_health, ROLE_NONE, 0},
};

static bool matches(const char *pattern, const char *path, struct call *call)
{
    while (*pattern && *pattern != '*') {
        if (strncmp(pattern, "ID", 2) == 0) {
            struct hss_job_name name;
            snprintf(name.text, sizeof name.text, "%s", path);
            if (!hss_job_id_parse(name.text, &call->job))
                return false;
            pattern += 2;
            path += strlen(name.text);
        } else if (*pattern++ != *path++) {
            return false;
        }
    }
    call->tail = path;
    return *pattern == '*' || !*path;
}

static bool refuse_role(const struct call *call, struct hss_error *error)
{
    if (call->role != ROLE_NONE) {
        hss_error_set(error, HSS_BAD_OPTION, "this token may only read");
        return hss_reply_problem(call->request, 403, "forbidden", error);
    }
    hss_error_set(error, HSS_BAD_OPTION, "send a valid token as 'Authorization: Bearer TOKEN'");
    return hss_reply_problem(call->request, 401, "unauthorized", error) &&
           hss_reply_header(call->request, "WWW-Authenticate", "Bearer realm=\"hssrecon\"", error);
}

static bool refuse_method(struct request *request, const char *allowed, struct hss_error *error)
{
    hss_error_set(error, HSS_BAD_OPTION, "this path takes %s", allowed);
    return hss_reply_problem(request, 405, "method_not_allowed", error) &&
           hss_reply_header(request, "Allow", allowed, error);
}

struct deferred_call {
    struct call call;
    route_handler *handle;
};

static bool finish_call(void *context, struct request *request, struct hss_error *error)
{
    (void)request;
    const struct deferred_call *deferred = context;
    return deferred->handle(&deferred->call, error);
}

bool hss_call_defer(const struct call *call, route_handler *handle, struct hss_error *error)
{
    struct deferred_call *deferred = hss_alloc(1, sizeof *deferred, error);
    if (!deferred)
        return false;
    *deferred = (struct deferred_call){*call, handle};
    deferred->call.is_aside = true;
    hss_request_defer(call->request, finish_call, deferred);
    return true;
}

static bool follow(const struct route *route, const struct call *call, struct hss_error *error)
{
    if (call->role < route->role)
        return refuse_role(call, error);
    if (!(route->traits & READS_QUERY) && !hss_parameters_refuse(call->request, error))
        return false;
    return route->traits & RUNS_ASIDE ? hss_call_defer(call, route->handle, error)
                                      : route->handle(call, error);
}

static bool dispatch(struct call *call, const char *method, struct hss_error *error)
{
    struct request *request = call->request;
    char allowed[32] = "";
    for (const struct route *route = routes; route < routes + HSS_COUNT(routes); route++) {
        if (!matches(route->pattern, hss_request_path(request), call))
            continue;
        if (strcmp(route->method, method) == 0)
            return follow(route, call, error);
        size_t length = strlen(allowed);
        snprintf(allowed + length, sizeof allowed - length, "%s%s", length ? ", " : "",
                 route->method);
    }
    if (call->role == ROLE_NONE)
        return refuse_role(call, error);
    return *allowed ? refuse_method(request, allowed, error)
                    : hss_fail(error, HSS_NOT_FOUND, "there is no such job or path");
}

static bool handle(void *context, struct request *request, struct hss_error *error)
{
    struct hss_server *server = context;
    struct call call = {.server = server, .request = request};
    const char *method = hss_request_method(request);
    method = strcmp(method, "HEAD") == 0 ? "GET" : method;
    bool is_dashboard = strcmp(method, "GET") == 0 && hss_dashboard_find(hss_request_path(request));
    /* Another site may link to the dashboard, whose files hold no data. */
    bool is_link = is_dashboard && !hss_request_header(request, "Origin");
    if (!hss_access_check_host(&server->access, request, error) ||
        (!is_link && !hss_access_check_origin(&server->access, request, error)))
        return hss_reply_problem(request, 403, "forbidden", error);
    call.role = hss_access_role(&server->access, request);
    return is_dashboard ? hss_route_dashboard(&call, error) : dispatch(&call, method, error);
}

struct hss_server *hss_server_create(const struct hss_server_settings *settings,
                                     struct hss_error *error)
{
    struct hss_server *server = hss_alloc(1, sizeof *server, error);
    if (!server) {
        close(settings->socket);
        return NULL;
    }
    sem_init(&server->export_turns, 0, EXPORT_TURNS);
    bool ok = hss_access_open(&server->access, settings, error) &&
              (server->openapi = hss_openapi_text(error));
    server->http_settings = (struct http_settings){
        .socket = settings->socket,
        .certificate = (const char *)server->access.certificate_text.data,
        .key = (const char *)server->access.key_text.data,
        .most_connections = settings->most_connections,
        .idle_seconds = settings->idle_seconds,
        .handle = handle,
        .context = server,
    };
    if (ok)
        return server;
    hss_server_stop(server);
    return NULL;
}

bool hss_server_start(struct hss_server *server, struct hss_jobs *jobs, struct hss_cluster *cluster,
                      struct hss_error *error)
{
    server->jobs = jobs;
    server->cluster = cluster;
    server->http = hss_http_start(&server->http_settings, error);
    return server->http != NULL;
}

bool hss_server_reload(struct hss_server *server, struct hss_error *error)
{
    return hss_access_reload(&server->access, error);
}

void hss_server_stop(struct hss_server *server)
{
    if (!server)
        return;
    server->stopping = true;
    if (server->http)
        hss_http_stop(server->http);
    else
        close(server->http_settings.socket);
    hss_access_close(&server->access);
    sem_destroy(&server->export_turns);
    free(server->openapi);
    free(server);
}
