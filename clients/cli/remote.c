/* The commands that speak to a daemon. */
#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <sys/random.h>

#include "files.h"
#include "http.h"
#include "job_text.h"
#include "members.h"

#define LONGEST_ID 64
#define LONGEST_PATH (LONGEST_ID + 64)
#define LONGEST_PAGE ((size_t)1000)
/* The daemon answers as soon as the job ends; these only pace the progress bar. */
#define WATCHED_WAIT_SECONDS "0.25"
#define UNWATCHED_WAIT_SECONDS "30"

struct session {
    struct invocation *call; /* its report is the job, as last seen */
    struct http *http;
    struct progress_bar bar;
    char id[LONGEST_ID + 1];
};

typedef bool session_action(struct session *session, struct hss_error *error);

/* An id goes into paths, so it may not hold anything that would lead elsewhere. */
static bool set_id(struct session *session, const char *id, struct hss_error *error)
{
    size_t length = 0;
    while (isalnum((unsigned char)id[length]))
        length++;
    if (length == 0 || length > LONGEST_ID || id[length])
        return hss_fail(error, HSS_NOT_FOUND, "'%s' is not a job's id", id);
    memcpy(session->id, id, length + 1);
    return true;
}

/* `id` is NULL for an action that starts with no job. */
static bool with_session(struct invocation *call, const char *id, session_action *action,
                         struct hss_error *error)
{
    struct session session = {.call = call, .bar = {.hidden = call->quiet}};
    session.http = http_create(call, &session.bar, error);
    bool ok = session.http && (!id || set_id(&session, id, error)) && action(&session, error);
    progress_clear(&session.bar);
    http_free(session.http);
    return ok;
}

/* The reply becomes the report. */
static bool ask(struct session *session, const struct http_request *request,
                struct hss_error *error)
{
    json_t *reply = http_json(session->http, request, error);
    if (!reply)
        return false;
    json_decref(session->call->report);
    session->call->report = reply;
    return true;
}

static bool ask_about_job(struct session *session, const char *method, const char *tail,
                          struct hss_error *error)
{
    char path[LONGEST_PATH];
    snprintf(path, sizeof path, "/v1/jobs/%s%s", session->id, tail);
    return ask(session, &(struct http_request){.method = method, .path = path}, error);
}

static bool state_is(const struct session *session, const char *state)
{
    return strcmp(member_text(session->call->report, "state"), state) == 0;
}

static bool await_job(struct session *session, struct hss_error *error)
{
    const char *tail =
        session->bar.hidden ? "?wait=" UNWATCHED_WAIT_SECONDS : "?wait=" WATCHED_WAIT_SECONDS;
    bool ok = true;
    while (ok && (state_is(session, "queued") || state_is(session, "running"))) {
        job_show_progress(session->call->report, &session->bar);
        ok = ask_about_job(session, NULL, tail, error);
    }
    if (state_is(session, "done"))
        job_show_progress(session->call->report, &session->bar);
    progress_clear(&session->bar);
    if (!ok && (error->code == HSS_CANCELLED || error->code == HSS_UNAVAILABLE))
        hss_error_set(error, error->code, "%s; the job stays with the daemon: hssrecon status %s",
                      error->message, session->id);
    return ok;
}

/* Shows the job's warnings, and fails as the job did. */
static bool check_job(const struct session *session, struct hss_error *error)
{
    const json_t *job = session->call->report, *cause = json_object_get(job, "error");
    terminal_warnings(job);
    if (state_is(session, "cancelled"))
        return hss_fail(error, HSS_CANCELLED, "job %s was cancelled", session->id);
    if (state_is(session, "failed"))
        return hss_fail(error, hss_code_from_name(member_text(cause, "code")), "job %s failed: %s",
                        session->id, member_text(cause, "message"));
    return true;
}

struct download {
    struct http *http;
    struct http_request request;
};

static bool write_download(void *context, int fd, struct hss_error *error)
{
    const struct download *download = context;
    return http_download(download->http, &download->request, fd, error);
}

static bool save_images(struct session *session, const char *output, struct hss_error *error)
{
    const struct invocation *call = session->call;
    const struct hss_format *format = hss_format_of(output, error);
    if (!format)
        return false;
    char path[LONGEST_PATH];
    if (format->one_image)
        snprintf(path, sizeof path, "/v1/jobs/%s/images/%zu%s?view=%s", session->id, call->image,
                 format == &hss_formats[HSS_FORMAT_JSON] ? "" : format->suffix, call->view_name);
    else
        snprintf(path, sizeof path, "/v1/jobs/%s/result%s?view=%s", session->id, format->suffix,
                 call->view_name);
    struct download download = {session->http, {.path = path}};
    bool ok = output_write(output, write_download, &download, error);
    progress_clear(&session->bar);
    const json_t *images =
        json_object_get(json_object_get(call->report, "progress"), "images_done");
    if (ok)
        invocation_announce(call, output, (size_t)json_integer_value(images));
    return ok;
}

static bool collect(struct session *session, struct hss_error *error)
{
    bool ok = await_job(session, error) && check_job(session, error);
    for (size_t i = 0; ok && i < session->call->output_count; i++)
        ok = save_images(session, session->call->outputs[i], error);
    return ok;
}

static bool choose_key(char key[HTTP_LONGEST_KEY + 1], const char *given, struct hss_error *error)
{
    if (!given) {
        uint64_t random[2];
        if (getentropy(random, sizeof random) != 0)
            return hss_fail_errno(error, "cannot draw an idempotency key");
        snprintf(key, HTTP_LONGEST_KEY + 1, "%016" PRIx64 "%016" PRIx64, random[0], random[1]);
        return true;
    }
    size_t length = 0;
    while (given[length] > ' ' && given[length] <= '~')
        length++;
    if (length == 0 || length > HTTP_LONGEST_KEY || given[length])
        return hss_fail(error, HSS_BAD_OPTION,
                        "--key takes 1 to %d printable ASCII characters, with no spaces",
                        HTTP_LONGEST_KEY);
    memcpy(key, given, length + 1);
    return true;
}

static bool upload(struct session *session, struct hss_error *error)
{
    const struct invocation *call = session->call;
    char key[HTTP_LONGEST_KEY + 1], scan[PATH_MAX];
    struct http_request request = {.method = "POST",
                                   .path = "/v1/jobs",
                                   .query = call->given_options,
                                   .upload = scan,
                                   .idempotency_key = key};
    struct scratch scratch = {0};
    bool ok = choose_key(key, call->key, error) &&
              input_locate(scan, call->operands[0], &scratch, error) &&
              ask(session, &request, error) &&
              set_id(session, member_text(call->report, "id"), error);
    scratch_remove(&scratch);
    progress_clear(&session->bar);
    return ok;
}

static bool submit(struct session *session, struct hss_error *error)
{
    const struct invocation *call = session->call;
    if (!invocation_check_outputs(call, error) || !upload(session, error))
        return false;
    if (!call->json) {
        puts(session->id);
        fflush(stdout);
    }
    return call->wait || call->output_count ? collect(session, error) : check_job(session, error);
}

static bool status(struct session *session, struct hss_error *error)
{
    if (!ask_about_job(session, NULL, "", error) ||
        (session->call->wait && !await_job(session, error)))
        return false;
    if (!session->call->json)
        job_print(session->call->report);
    fflush(stdout);
    return check_job(session, error);
}

static bool fetch(struct session *session, struct hss_error *error)
{
    return invocation_check_outputs(session->call, error) &&
           ask_about_job(session, NULL, "", error) && collect(session, error);
}

static bool cancel(struct session *session, struct hss_error *error)
{
    return ask_about_job(session, "POST", "/cancel", error);
}

static bool delete_job(struct session *session, struct hss_error *error)
{
    return ask_about_job(session, "DELETE", "", error);
}

static bool metrics(struct session *session, struct hss_error *error)
{
    session->call->json = true;
    if (*session->id)
        return ask_about_job(session, NULL, "/metrics", error);
    return ask(session, &(struct http_request){.path = "/v1/metrics"}, error);
}

/* Gathers pages into the last one's object, whose `next` thus says whether there are more. */
static bool list(struct session *session, struct hss_error *error)
{
    struct invocation *call = session->call;
    size_t limit = call->limit ? call->limit : SIZE_MAX;
    json_t *jobs = json_array(), *query = json_pack("{s:s*}", "state", call->state);
    bool ok = query || hss_fail(error, HSS_BAD_OPTION, "--state takes the names of states");
    for (bool more = true; ok && more && json_array_size(jobs) < limit;) {
        size_t page = hss_size_min(limit - json_array_size(jobs), LONGEST_PAGE);
        json_object_set_new(query, "limit", json_sprintf("%zu", page));
        ok = ask(session, &(struct http_request){.path = "/v1/jobs", .query = query}, error);
        json_t *found = json_object_get(call->report, "jobs");
        json_t *next = json_object_get(call->report, "next");
        more = ok && json_array_extend(jobs, found) == 0 && json_array_size(found) > 0 &&
               json_is_string(next) && json_object_set(query, "after", next) == 0;
    }
    json_object_set(call->report, "jobs", jobs);
    if (ok && !call->json) {
        job_print_table(jobs);
        fflush(stdout);
        if (*member_text(call->report, "next") && !call->quiet)
            fputs("There are older jobs; --limit 0 lists them all.\n", stderr);
    }
    json_decref(query);
    json_decref(jobs);
    return ok;
}

bool command_submit(struct invocation *call, struct hss_error *error)
{
    return with_session(call, NULL, submit, error);
}

bool command_status(struct invocation *call, struct hss_error *error)
{
    return with_session(call, call->operands[0], status, error);
}

bool command_fetch(struct invocation *call, struct hss_error *error)
{
    return with_session(call, call->operands[0], fetch, error);
}

bool command_cancel(struct invocation *call, struct hss_error *error)
{
    return with_session(call, call->operands[0], cancel, error);
}

bool command_delete(struct invocation *call, struct hss_error *error)
{
    return with_session(call, call->operands[0], delete_job, error);
}

bool command_metrics(struct invocation *call, struct hss_error *error)
{
    return with_session(call, call->operand_count ? call->operands[0] : NULL, metrics, error);
}

bool command_list(struct invocation *call, struct hss_error *error)
{
    return with_session(call, NULL, list, error);
}
