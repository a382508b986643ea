#include "http.h"

#include <curl/curl.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "config.h"
#include "endpoint.h"
#include "hssrecon/clock.h"
#include "hssrecon/file.h"
#include "interrupt.h"

#define CONNECT_SECONDS 10L
/* The daemon is silent while it makes a large export. */
#define SILENT_SECONDS 300L
#define CHUNK_BYTES (512L << 10)
#define MOST_JSON_BYTES ((size_t)1 << 30)
#define FIRST_PAUSE_SECONDS 0.1
#define LONGEST_PAUSE_SECONDS 2.0
/* A quicker transfer shows no progress of its own. */
#define UNSEEN_SECONDS 0.3

struct http {
    struct invocation *call;
    struct progress_bar *bar;
    struct endpoint endpoint;
    CURL *curl;
    char reason[CURL_ERROR_SIZE];
    bool was_reached;
};

struct transfer {
    struct http *http;
    int upload_fd, download_fd; /* or -1 */
    uint64_t upload_size, sent, saved;
    struct hss_buffer reply; /* unless it is a download that succeeds */
    double started;
    bool failed_here;
    struct hss_error *error;
};

enum outcome {
    OUTCOME_DONE,
    OUTCOME_FAILED,
    OUTCOME_TRY_AGAIN,
};

static long status_of(const struct http *http)
{
    long status = 0;
    curl_easy_getinfo(http->curl, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

static bool is_success(long status)
{
    return status / 100 == 2;
}

static size_t send_body(char *bytes, size_t size, size_t count, void *context)
{
    struct transfer *transfer = context;
    size_t length = hss_size_min(size * count, transfer->upload_size - transfer->sent);
    transfer->failed_here =
        !hss_read_at(transfer->upload_fd, bytes, length, transfer->sent, transfer->error);
    transfer->sent += length;
    return transfer->failed_here ? CURL_READFUNC_ABORT : length;
}

static size_t receive_body(char *bytes, size_t size, size_t count, void *context)
{
    struct transfer *transfer = context;
    size_t length = size * count;
    if (transfer->download_fd >= 0 && is_success(status_of(transfer->http))) {
        transfer->failed_here =
            !hss_write_at(transfer->download_fd, bytes, length, transfer->saved, transfer->error);
        transfer->saved += length;
    } else {
        transfer->failed_here =
            !hss_buffer_append(&transfer->reply, bytes, length, transfer->error);
    }
    return transfer->failed_here ? 0 : length;
}

static int watch(void *context, curl_off_t to_receive, curl_off_t received, curl_off_t to_send,
                 curl_off_t sent)
{
    struct transfer *transfer = context;
    if (hss_clock_steady() - transfer->started > UNSEEN_SECONDS) {
        if (to_send > 0)
            progress_show(transfer->http->bar, "uploading", (double)sent / (double)to_send, NAN);
        else if (to_receive > 0 && transfer->download_fd >= 0)
            progress_show(transfer->http->bar, "saving", (double)received / (double)to_receive,
                          NAN);
    }
    return *interrupt_flag();
}

struct http *http_create(struct invocation *call, struct progress_bar *bar, struct hss_error *error)
{
    struct http *http = hss_alloc(1, sizeof *http, error);
    if (!http)
        return NULL;
    http->call = call;
    http->bar = bar;
    CURL *curl = http->curl = curl_easy_init();
    const struct endpoint *endpoint = &http->endpoint;
    if (!(curl || hss_fail(error, HSS_INTERNAL, "cannot start libcurl")) ||
        !endpoint_resolve(&http->endpoint, call, error)) {
        http_free(http);
        return NULL;
    }
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "hssrecon/" PACKAGE_VERSION);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, http->reason);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, SILENT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, CHUNK_BYTES);
    curl_easy_setopt(curl, CURLOPT_UPLOAD_BUFFERSIZE, CHUNK_BYTES);
    curl_easy_setopt(curl, CURLOPT_READFUNCTION, send_body);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive_body);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, watch);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    if (endpoint->is_loopback)
        curl_easy_setopt(curl, CURLOPT_NOPROXY, "*");
    if (endpoint->ca_file) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, endpoint->ca_file);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }
    if (*endpoint->token) {
        curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, endpoint->token);
    }
    return http;
}

void http_free(struct http *http)
{
    if (!http)
        return;
    curl_easy_cleanup(http->curl);
    curl_global_cleanup();
    free(http);
}

static bool set_url(struct http *http, const struct http_request *request, struct hss_error *error)
{
    struct hss_buffer url = {.limit = SIZE_MAX};
    bool ok = hss_buffer_printf(&url, error, "%s%s", http->endpoint.url, request->path);
    char separator = '?';
    const char *name;
    json_t *value;
    json_object_foreach(request->query, name, value)
    {
        char *escaped = curl_easy_escape(http->curl, json_string_value(value), 0);
        ok = ok && (escaped || hss_fail(error, HSS_OUT_OF_MEMORY, "out of memory")) &&
             hss_buffer_printf(&url, error, "%c%s=%s", separator, name, escaped);
        curl_free(escaped);
        separator = '&';
    }
    curl_easy_setopt(http->curl, CURLOPT_URL, url.data);
    hss_buffer_free(&url);
    return ok;
}

/* The caller frees the list, after the transfer. */
static struct curl_slist *list_headers(const struct http_request *request)
{
    if (!request->upload)
        return NULL;
    char key[HTTP_LONGEST_KEY + sizeof "Idempotency-Key: "];
    snprintf(key, sizeof key, "Idempotency-Key: %s", request->idempotency_key);
    return curl_slist_append(curl_slist_append(NULL, key),
                             "Content-Type: application/octet-stream");
}

static enum outcome explain_refusal(struct transfer *transfer, long status)
{
    json_t *problem = json_loadb((char *)transfer->reply.data, transfer->reply.length, 0, NULL);
    const char *code = json_string_value(json_object_get(problem, "code"));
    const char *detail = json_string_value(json_object_get(problem, "detail"));
    /* 502 and 504 come from a proxy whose daemon is away. */
    bool is_passing = status == 429 || (status >= 502 && status <= 504) || status == 507;
    enum hss_code cause = is_passing ? HSS_UNAVAILABLE : hss_code_from_name(code ? code : "");
    if (detail)
        hss_error_set(transfer->error, cause, "%s", detail);
    else
        hss_error_set(transfer->error, cause, "%s answered with HTTP status %ld",
                      transfer->http->endpoint.url, status);
    transfer->http->call->denied = status == 401 || status == 403;
    json_decref(problem);
    return is_passing ? OUTCOME_TRY_AGAIN : OUTCOME_FAILED;
}

static enum outcome explain_silence(struct http *http, CURLcode result, struct hss_error *error)
{
    const char *reason = *http->reason ? http->reason : curl_easy_strerror(result);
    if (result == CURLE_SSL_CACERT_BADFILE) {
        hss_error_set(error, HSS_BAD_OPTION, "cannot use the CA file: %s", reason);
        return OUTCOME_FAILED;
    }
    http->call->denied = result == CURLE_PEER_FAILED_VERIFICATION;
    hss_error_set(error, HSS_UNAVAILABLE, "cannot reach the daemon at %s: %s%s", http->endpoint.url,
                  reason, http->call->denied ? " (--ca-file names a certificate to trust)" : "");
    return http->was_reached && !http->call->denied ? OUTCOME_TRY_AGAIN : OUTCOME_FAILED;
}

static enum outcome attempt(struct transfer *transfer)
{
    struct http *http = transfer->http;
    transfer->sent = transfer->saved = transfer->reply.length = 0;
    transfer->started = hss_clock_steady();
    CURLcode result = curl_easy_perform(http->curl);
    if (!interrupt_check(transfer->error) || transfer->failed_here)
        return OUTCOME_FAILED;
    long status = status_of(http);
    /* Once a scan is on its way, only an answer tells whether it became a job. */
    http->was_reached |= status != 0 || transfer->sent > 0;
    if (status >= 300)
        return explain_refusal(transfer, status);
    return result == CURLE_OK ? OUTCOME_DONE : explain_silence(http, result, transfer->error);
}

static bool persist(struct transfer *transfer)
{
    struct http *http = transfer->http;
    enum outcome outcome = attempt(transfer);
    double deadline = hss_clock_steady() + (double)http->call->retry_seconds;
    for (size_t tries = 0; outcome == OUTCOME_TRY_AGAIN; tries++) {
        curl_off_t asked = 0;
        curl_easy_getinfo(http->curl, CURLINFO_RETRY_AFTER, &asked);
        double pause = fmin(FIRST_PAUSE_SECONDS * exp2((double)tries), LONGEST_PAUSE_SECONDS);
        pause = fmax(pause, (double)asked);
        if (hss_clock_steady() + pause > deadline)
            return false;
        progress_clear(http->bar);
        if (tries == 0 && !http->call->quiet)
            terminal_line(stderr, "hssrecon: %s; trying again for up to %zu s",
                          transfer->error->message, http->call->retry_seconds);
        if (!interrupt_sleep(pause, transfer->error))
            return false;
        outcome = attempt(transfer);
    }
    return outcome == OUTCOME_DONE;
}

static bool open_upload(struct transfer *transfer, const char *path)
{
    struct stat status;
    transfer->upload_fd = open(path, O_RDONLY | O_CLOEXEC);
    if (transfer->upload_fd < 0 || fstat(transfer->upload_fd, &status) != 0)
        return hss_fail_errno(transfer->error, "cannot open %s", path);
    transfer->upload_size = (uint64_t)status.st_size;
    return true;
}

static bool perform(struct transfer *transfer, const struct http_request *request)
{
    CURL *curl = transfer->http->curl;
    transfer->upload_fd = -1;
    transfer->reply.limit = MOST_JSON_BYTES;
    struct curl_slist *headers = list_headers(request);
    bool ok = set_url(transfer->http, request, transfer->error) &&
              (!request->upload || open_upload(transfer, request->upload));
    if (ok) {
        curl_easy_setopt(curl, CURLOPT_UPLOAD, (long)(request->upload != NULL));
        curl_easy_setopt(curl, CURLOPT_INFILESIZE_LARGE, (curl_off_t)transfer->upload_size);
        curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method);
        curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
        curl_easy_setopt(curl, CURLOPT_READDATA, transfer);
        curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
        curl_easy_setopt(curl, CURLOPT_XFERINFODATA, transfer);
        ok = persist(transfer);
    }
    curl_slist_free_all(headers);
    if (transfer->upload_fd >= 0)
        close(transfer->upload_fd);
    return ok;
}

json_t *http_json(struct http *http, const struct http_request *request, struct hss_error *error)
{
    struct transfer transfer = {.http = http, .download_fd = -1, .error = error};
    json_t *reply = NULL;
    if (perform(&transfer, request)) {
        reply = status_of(http) == 204 ? json_object()
                                       : json_loadb((char *)transfer.reply.data,
                                                    transfer.reply.length, JSON_ALLOW_NUL, NULL);
        if (!reply)
            hss_error_set(error, HSS_IO, "%s does not answer as hssrecond does",
                          http->endpoint.url);
    }
    hss_buffer_free(&transfer.reply);
    return reply;
}

bool http_download(struct http *http, const struct http_request *request, int fd,
                   struct hss_error *error)
{
    struct transfer transfer = {.http = http, .download_fd = fd, .error = error};
    /* An attempt that broke off may have written more than the last one. */
    bool ok = perform(&transfer, request) &&
              (ftruncate(fd, (off_t)transfer.saved) == 0 || hss_fail_errno(error, "cannot write"));
    hss_buffer_free(&transfer.reply);
    return ok;
}
