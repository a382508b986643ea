/* The life of the server, and of each request. */
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "hssrecon/clock.h"
#include "hssrecon/log.h"
#include "server/request.h"

/* Half of this is the most that one read takes. The library clears it all for each request, and
 * maps anything larger afresh for each connection, which costs more than answering a poll. */
#define CONNECTION_BYTES ((size_t)32 << 10)
#define WRITE_BYTES ((size_t)1 << 20)
#define MOST_LINGERING 64
#define LINGER_SECONDS 60.0
#define LINGER_SILENCE_SECONDS 2.0
#define LINGER_POLL_MILLISECONDS 100
#define TLS_PRIORITIES "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"

struct http {
    struct http_settings settings;
    struct MHD_Daemon *daemon;
    atomic_size_t lingering;
    atomic_bool stopping;

    pthread_mutex_t lock;
    pthread_cond_t thread_ended;
    size_t threads; /* aside; the library aborts if it is stopped with a connection suspended */
};

/* False once the server is stopping. */
static bool count_in(struct http *http)
{
    pthread_mutex_lock(&http->lock);
    bool ok = !http->stopping;
    http->threads += ok;
    pthread_mutex_unlock(&http->lock);
    return ok;
}

static void count_out(struct http *http)
{
    pthread_mutex_lock(&http->lock);
    http->threads--;
    pthread_cond_signal(&http->thread_ended);
    pthread_mutex_unlock(&http->lock);
}

static bool start_thread(void *(*run)(void *), struct request *request)
{
    pthread_t thread;
    return pthread_create(&thread, NULL, run, request) == 0 && pthread_detach(thread) == 0;
}

static void resume(struct request *request)
{
    struct http *http = request->http;
    MHD_resume_connection(request->connection);
    count_out(http);
}

static void *run_aside(void *argument)
{
    struct request *request = argument;
    request->aside(request);
    resume(request);
    return NULL;
}

/* Once the work is done, the library repeats the call that this was made from. */
static enum MHD_Result go_aside(struct request *request, void (*work)(struct request *request))
{
    if (!count_in(request->http))
        return MHD_NO;
    request->aside = work;
    MHD_suspend_connection(request->connection);
    if (!start_thread(run_aside, request)) {
        request->broken = true;
        resume(request);
    }
    return MHD_YES;
}

static void run_deferred(struct request *request)
{
    struct hss_error error;
    if (!request->deferred(request->deferred_context, request, &error))
        hss_reply_error(request, &error);
    request->deferred = NULL;
}

static void close_sink(struct request *request)
{
    if (request->sink.close)
        request->sink.close(request->sink.context);
    request->sink = (struct body_sink){0};
    hss_buffer_free(&request->unwritten);
}

static void write_body(struct request *request)
{
    struct hss_error error;
    struct hss_buffer *unwritten = &request->unwritten;
    if (!request->sink.write(request->sink.context, unwritten->data, unwritten->length, &error)) {
        hss_reply_error(request, &error);
        close_sink(request);
    }
    unwritten->length = 0;
}

static void finish_body(struct request *request)
{
    struct hss_error error;
    write_body(request);
    if (request->sink.finish && !request->sink.finish(request->sink.context, request, &error))
        hss_reply_error(request, &error);
    close_sink(request);
}

static bool has_body(const struct request *request)
{
    const char *length = hss_request_header(request, MHD_HTTP_HEADER_CONTENT_LENGTH);
    return (length && strcmp(length, "0") != 0) ||
           hss_request_header(request, MHD_HTTP_HEADER_TRANSFER_ENCODING);
}

static enum MHD_Result send_reply(struct request *request)
{
    return request->response
               ? MHD_queue_response(request->connection, request->status, request->response)
               : MHD_NO;
}

static enum MHD_Result after_headers(struct request *request)
{
    if (request->deferred)
        return go_aside(request, run_deferred);
    request->reading_body = true;
    /* A reply at this point closes the connection, so it is only for refusing a body. */
    request->body_unread = !request->sink.write && has_body(request);
    return request->body_unread ? send_reply(request) : MHD_YES;
}

/* The library allows no reply in mid-body, so after a failure the rest is dropped. */
static enum MHD_Result take_piece(struct request *request, const char *bytes, size_t length)
{
    struct hss_error error;
    if (!request->sink.write)
        return MHD_YES;
    if (!hss_buffer_append(&request->unwritten, bytes, length, &error))
        return MHD_NO;
    bool full = request->unwritten.length + CONNECTION_BYTES >= WRITE_BYTES;
    return full ? go_aside(request, write_body) : MHD_YES;
}

static struct request *begin_request(struct http *http, struct MHD_Connection *connection,
                                     const char *method, const char *path)
{
    struct request *request = malloc(sizeof *request);
    if (!request)
        return NULL;
    *request = (struct request){
        .http = http,
        .connection = connection,
        .socket =
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
        .method = method,
        .path = path,
        .unwritten.limit = SIZE_MAX,
        .piece.limit = SIZE_MAX,
    };
    struct hss_error error;
    if (!http->settings.handle(http->settings.context, request, &error))
        hss_reply_error(request, &error);
    return request;
}

/* The library calls this for the headers, for each piece of the body, and at its end. */
static enum MHD_Result step(void *context, struct MHD_Connection *connection, const char *path,
                            const char *method, const char *version, const char *bytes,
                            size_t *length, void **state)
{
    (void)version;
    if (!*state)
        *state = begin_request(context, connection, method, path);
    struct request *request = *state;
    if (!request || request->broken)
        return MHD_NO;
    if (!request->reading_body)
        return after_headers(request);
    size_t count = *length;
    *length = 0;
    if (count > 0)
        return take_piece(request, bytes, count);
    return request->sink.write ? go_aside(request, finish_body) : send_reply(request);
}

static void read_source(struct request *request)
{
    struct hss_error error;
    request->piece_sent = request->piece.length = 0;
    request->source_ended = !request->source.read(request->source.context, &request->piece, &error);
}

ssize_t hss_http_read_source(void *context, uint64_t position, char *bytes, size_t room)
{
    (void)position;
    struct request *request = context;
    if (request->source_ended || request->broken)
        return MHD_CONTENT_READER_END_OF_STREAM;
    size_t count = hss_size_min(room, request->piece.length - request->piece_sent);
    if (count == 0)
        return go_aside(request, read_source) == MHD_YES ? 0 : MHD_CONTENT_READER_END_OF_STREAM;
    memcpy(bytes, request->piece.data + request->piece_sent, count);
    request->piece_sent += count;
    return (ssize_t)count;
}

/* Many clients send a whole upload before they read. Closing on them would reset the connection,
 * and they would never see why it was refused. */
static void linger(const struct request *request)
{
    char dropped[65536];
    double began = hss_clock_steady(), heard = began;
    for (double now = began; !request->http->stopping && now - began < LINGER_SECONDS &&
                             now - heard < LINGER_SILENCE_SECONDS;
         now = hss_clock_steady()) {
        struct pollfd readable = {.fd = request->socket, .events = POLLIN};
        if (poll(&readable, 1, LINGER_POLL_MILLISECONDS) == 0)
            continue;
        if (recv(request->socket, dropped, sizeof dropped, 0) <= 0)
            return;
        heard = now;
    }
}

/* By now the request's socket is a copy to linger on, or -1. */
static void free_request(struct request *request)
{
    if (request->socket >= 0) {
        close(request->socket);
        request->http->lingering--;
    }
    close_sink(request);
    if (request->source.close)
        request->source.close(request->source.context);
    hss_buffer_free(&request->piece);
    free(request->deferred_context);
    free(request);
}

static void *free_request_aside(void *argument)
{
    struct request *request = argument;
    struct http *http = request->http;
    if (request->socket >= 0)
        linger(request);
    free_request(request);
    count_out(http);
    return NULL;
}

static void end_request(void *context, struct MHD_Connection *connection, void **state,
                        enum MHD_RequestTerminationCode reason)
{
    (void)connection;
    struct http *http = context;
    struct request *request = *state;
    *state = NULL;
    if (!request)
        return;
    hss_log(HSS_LOG_DEBUG, "%s %s: %u", request->method, request->path, request->status);
    if (request->response)
        MHD_destroy_response(request->response);

    bool lingers = request->body_unread && reason == MHD_REQUEST_TERMINATED_COMPLETED_OK &&
                   http->lingering < MOST_LINGERING;
    request->socket = lingers ? fcntl(request->socket, F_DUPFD_CLOEXEC, 0) : -1;
    http->lingering += request->socket >= 0;
    if ((request->socket >= 0 || request->sink.close) && count_in(http)) {
        if (start_thread(free_request_aside, request))
            return;
        count_out(http);
    }
    free_request(request);
}

__attribute__((format(printf, 2, 0))) static void log_library(void *context, const char *format,
                                                              va_list arguments)
{
    (void)context;
    char message[256];
    vsnprintf(message, sizeof message, format, arguments);
    hss_log(HSS_LOG_DEBUG, "HTTP: %.*s", (int)strcspn(message, "\n"), message);
}

static struct MHD_Daemon *start_library(struct http *http)
{
    const struct http_settings *settings = &http->settings;
    struct MHD_OptionItem tls[] = {
        {MHD_OPTION_HTTPS_MEM_CERT, 0, (void *)settings->certificate},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, (void *)settings->key},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, TLS_PRIORITIES},
        {MHD_OPTION_END, 0, NULL},
    };
    /* With MHD_USE_ITC a stop does not shut the listening socket down, which may be systemd's.
     * With epoll the library misses a close that comes right behind data, until the time-out. */
    unsigned flags = MHD_USE_POLL_INTERNAL_THREAD | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_ITC |
                     MHD_USE_ERROR_LOG | (settings->certificate ? MHD_USE_TLS : 0);
    // clang-format off
    return MHD_start_daemon(
        flags, 0, NULL, NULL, step, http,
        MHD_OPTION_EXTERNAL_LOGGER, log_library, NULL,
        MHD_OPTION_NOTIFY_COMPLETED, end_request, http,
        MHD_OPTION_LISTEN_SOCKET, settings->socket,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)settings->most_connections,
        MHD_OPTION_CONNECTION_TIMEOUT, settings->idle_seconds,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_BYTES,
        MHD_OPTION_SIGPIPE_HANDLED_BY_APP, 1,
        MHD_OPTION_ARRAY, settings->certificate ? tls : &tls[HSS_COUNT(tls) - 1],
        MHD_OPTION_END);
    // clang-format on
}

struct http *hss_http_start(const struct http_settings *settings, struct hss_error *error)
{
    struct http *http = hss_alloc(1, sizeof *http, error);
    if (!http)
        return NULL;
    http->settings = *settings;
    pthread_mutex_init(&http->lock, NULL);
    pthread_cond_init(&http->thread_ended, NULL);
    if ((http->daemon = start_library(http)))
        return http;
    hss_error_set(error, HSS_IO, "cannot start the HTTP server; log-level debug shows why");
    hss_http_stop(http);
    return NULL;
}

void hss_http_stop(struct http *http)
{
    pthread_mutex_lock(&http->lock);
    http->stopping = true;
    while (http->threads > 0)
        pthread_cond_wait(&http->thread_ended, &http->lock);
    pthread_mutex_unlock(&http->lock);
    if (http->daemon)
        MHD_stop_daemon(http->daemon);
    pthread_cond_destroy(&http->thread_ended);
    pthread_mutex_destroy(&http->lock);
    free(http);
}
