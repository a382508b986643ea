#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "hssrecon/clock.h"
#include "hssrecon/options.h"
#include "server/routes.h"

#define DEFAULT_PAGE 100
#define LARGEST_PAGE 1000
#define LONGEST_WAIT 3600.0
/* How soon a waiting request notices that its client has gone. */
#define WAIT_SLICE 1.0

static bool reply_job(struct request *request, unsigned status, struct hss_jobs *jobs,
                      hss_job_id id, struct hss_error *error)
{
    char *job = hss_jobs_describe_text(jobs, id, error);
    return job && hss_reply_json_text(request, status, job, error);
}

struct submit {
    struct hss_jobs *jobs;
    struct hss_upload *upload;
};

static bool write_upload(void *context, const void *bytes, size_t length, struct hss_error *error)
{
    return hss_upload_write(((struct submit *)context)->upload, bytes, length, error);
}

static bool finish_upload(void *context, struct request *request, struct hss_error *error)
{
    const struct submit *submit = context;
    if (!hss_upload_commit(submit->upload, error))
        return false;
    hss_job_id id = hss_upload_id(submit->upload);
    char location[64];
    snprintf(location, sizeof location, "/v1/jobs/%s", hss_job_name(id).text);
    return reply_job(request, 202, submit->jobs, id, error) &&
           hss_reply_header(request, "Location", location, error);
}

static void close_upload(void *context)
{
    hss_upload_close(((struct submit *)context)->upload);
    free(context);
}

static bool set_option(void *context, const char *name, const char *value, struct hss_error *error)
{
    return hss_options_set(context, name, value, error);
}

bool hss_route_submit(const struct call *call, struct hss_error *error)
{
    struct hss_options options;
    hss_options_init(&options);
    if (!hss_request_parameters(call->request, set_option, &options, error) ||
        !hss_settings_check(&options.recon, error))
        return false;
    const char *length = hss_request_header(call->request, "Content-Length");
    struct hss_submission submission = {
        .options = &options,
        .source = "http",
        .idempotency_key = hss_request_header(call->request, "Idempotency-Key"),
        .length = length ? strtoull(length, NULL, 10) : 0,
    };
    struct submit *submit = hss_alloc(1, sizeof *submit, error);
    if (!submit)
        return false;
    submit->jobs = call->server->jobs;
    submit->upload = hss_upload_begin(submit->jobs, &submission, error);
    if (!submit->upload) {
        free(submit);
        return false;
    }
    hss_request_take_body(call->request,
                          (struct body_sink){write_upload, finish_upload, close_upload, submit});
    return true;
}

static bool parse_states(const char *list, bool states[HSS_STATE_COUNT], struct hss_error *error)
{
    memset(states, 0, HSS_STATE_COUNT * sizeof *states);
    do {
        size_t length = strcspn(list, ","), state = 0;
        while (state < HSS_STATE_COUNT && (strlen(hss_state_names[state]) != length ||
                                           strncmp(hss_state_names[state], list, length) != 0))
            state++;
        if (state == HSS_STATE_COUNT)
            return hss_fail(error, HSS_BAD_OPTION,
                            "'state' must be among queued, running, done, failed and cancelled");
        states[state] = true;
        list += length;
    } while (*list++);
    return true;
}

/* An empty value is the default, as a form would send it. */
static bool set_filter(void *context, const char *name, const char *value, struct hss_error *error)
{
    struct hss_job_filter *filter = context;
    if (strcmp(name, "state") == 0)
        return !*value || parse_states(value, filter->states, error);
    if (strcmp(name, "limit") == 0)
        return !*value ||
               hss_parameter_integer(name, value, 1, LARGEST_PAGE, &filter->limit, error);
    if (strcmp(name, "after") == 0)
        return !*value || hss_job_id_parse(value, &filter->before) ||
               hss_fail(error, HSS_BAD_OPTION,
                        "'after' must be a job's id, such as a page's 'next'");
    return hss_parameter_unknown(name, error);
}

bool hss_route_list(const struct call *call, struct hss_error *error)
{
    struct hss_job_filter filter = {.before = INT64_MAX, .limit = DEFAULT_PAGE};
    for (size_t state = 0; state < HSS_STATE_COUNT; state++)
        filter.states[state] = true;
    if (!hss_request_parameters(call->request, set_filter, &filter, error))
        return false;
    if (filter.limit > DEFAULT_PAGE && !call->is_aside)
        return hss_call_defer(call, hss_route_list, error);
    char *page = hss_jobs_list(call->server->jobs, &filter, error);
    return page && hss_reply_json_text(call->request, 200, page, error);
}

static bool set_wait(void *context, const char *name, const char *value, struct hss_error *error)
{
    double *seconds = context;
    if (strcmp(name, "wait") != 0)
        return hss_parameter_unknown(name, error);
    return hss_parameter_real(name, value, seconds, error) &&
           (*seconds >= 0 || hss_fail(error, HSS_BAD_OPTION, "'wait' must not be negative"));
}

static void await_end(const struct call *call, double seconds)
{
    double deadline = hss_clock_steady() + seconds;
    struct hss_job_status status;
    struct hss_error ignored; /* the reply shows the job as it is, or that it is gone */
    while (hss_jobs_wait(call->server->jobs, call->job, SIZE_MAX, fmin(seconds, WAIT_SLICE),
                         &status, &ignored) &&
           !hss_state_has_ended(status.state) && (seconds = deadline - hss_clock_steady()) > 0 &&
           !hss_request_is_abandoned(call->request))
        continue;
}

bool hss_route_job(const struct call *call, struct hss_error *error)
{
    double seconds = 0;
    if (!hss_request_parameters(call->request, set_wait, &seconds, error))
        return false;
    if (seconds > 0 && !call->is_aside)
        return hss_call_defer(call, hss_route_job, error);
    if (seconds > 0)
        await_end(call, fmin(seconds, LONGEST_WAIT));
    return reply_job(call->request, 200, call->server->jobs, call->job, error);
}

bool hss_route_cancel(const struct call *call, struct hss_error *error)
{
    return hss_jobs_cancel(call->server->jobs, call->job, error) &&
           reply_job(call->request, 200, call->server->jobs, call->job, error);
}

bool hss_route_delete(const struct call *call, struct hss_error *error)
{
    return hss_jobs_delete(call->server->jobs, call->job, error) &&
           hss_reply_bytes(call->request, 204, NULL, NULL, 0, error);
}

bool hss_route_input(const struct call *call, struct hss_error *error)
{
    struct hss_job_status status;
    if (!hss_jobs_status(call->server->jobs, call->job, &status, error))
        return false;
    if (status.receiving)
        return hss_fail(error, HSS_CONFLICT, "the job's input is still arriving");
    int fd = hss_jobs_open_input(call->server->jobs, call->job, error);
    return fd >= 0 && hss_reply_file(call->request, "application/octet-stream", fd, error);
}

bool hss_route_job_metrics(const struct call *call, struct hss_error *error)
{
    struct hss_job_status status;
    char directory[PATH_MAX];
    if (!hss_jobs_status(call->server->jobs, call->job, &status, error) ||
        !hss_jobs_result_directory(call->server->jobs, call->job, directory, error))
        return false;
    json_t *metrics = hss_pipeline_metrics(directory, error);
    return metrics && hss_reply_json(call->request, 200, metrics, error);
}
