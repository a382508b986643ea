/* The handlers behind server.c's table of routes. */
#ifndef HSSRECON_SERVER_ROUTES_H
#define HSSRECON_SERVER_ROUTES_H

#include <semaphore.h>

#include "hssrecon/activity.h"
#include "server/access.h"

struct hss_server {
    struct http_settings http_settings;
    struct http *http;
    struct access access;
    struct hss_jobs *jobs;
    struct hss_cluster *cluster; /* may be NULL */
    char *openapi;
    sem_t export_turns;
    atomic_bool stopping;
};

struct call {
    struct hss_server *server;
    struct request *request;
    enum role role;
    bool is_aside;    /* off the polling thread, so it may wait */
    hss_job_id job;   /* where the route has ID */
    const char *tail; /* what matched the route's * */
};

typedef bool route_handler(const struct call *call, struct hss_error *error);

/* For a handler on the polling thread that finds it must wait: `handle` then runs aside. */
bool hss_call_defer(const struct call *call, route_handler *handle, struct hss_error *error);

/* job_routes.c */
route_handler hss_route_submit, hss_route_list, hss_route_job, hss_route_cancel, hss_route_delete,
    hss_route_input, hss_route_job_metrics;
/* image_routes.c */
route_handler hss_route_images, hss_route_image, hss_route_result;
/* service_routes.c */
route_handler hss_route_health, hss_route_metrics, hss_route_events, hss_route_openapi,
    hss_route_dashboard;
/* prometheus.c */
route_handler hss_route_prometheus;

/* The text of /v1/openapi.json, which the caller frees. */
char *hss_openapi_text(struct hss_error *error);

/* parameters.c */

bool hss_parameter_unknown(const char *name, struct hss_error *error);
bool hss_parameter_integer(const char *name, const char *text, size_t minimum, size_t maximum,
                           size_t *value, struct hss_error *error);
bool hss_parameter_real(const char *name, const char *text, double *value, struct hss_error *error);
/* For routes that take none. */
bool hss_parameters_refuse(const struct request *request, struct hss_error *error);

#endif
