/* The server's life and each request's. Replies are in reply.c. */
#include "server/http.h"

#include <microhttpd.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "hssrecon/clock.h"
#include "hssrecon/log.h"

/* Half of this is the most that one read takes from an upload. */
#define CONNECTION_BYTES ((size_t)256 << 10)
#define LINGER_SECONDS 60.0
#define LINGER_SILENCE_MILLISECONDS 2000
#define TLS_PRIORITIES "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"

static int socket_of(const struct request *request)
{
    return MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CONNECTION_FD)
        ->connect_fd;
}

const char *hss_request_header(const struct request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

struct parameter_walk {
    const struct request *request;
    parameter_visitor *visit;
    void *context;
    struct hss_error *error;
    bool ok;
};

static enum MHD_Result visit_parameter(void *context, enum MHD_ValueKind kind, const char *name,
                                       size_t name_length, const char *value, size_t value_length)
{
    struct parameter_walk *walk = context;
    const char *first = MHD_lookup_connection_value(walk->request->connection, kind, name);
    value = value ? value : "";
    if (strlen(name) != name_length || strlen(value) != value_length)
        walk->ok = hss_fail(walk->error, HSS_BAD_OPTION, "'%.64s' holds a NUL character", name);
    else if (strcmp(first ? first : "", value) != 0)
        walk->ok = hss_fail(walk->error, HSS_BAD_OPTION, "'%.64s' is given two values", name);
    else if (*name || *value)
        walk->ok = walk->visit(walk->context, name, value, walk->error);
    return walk->ok ? MHD_YES : MHD_NO;
}

bool hss_request_parameters(const struct request *request, parameter_visitor *visit, void *context,
                            struct hss_error *error)
{
    struct parameter_walk walk = {request, visit, context, error, true};
    MHD_get_connection_values_n(request->connection, MHD_GET_ARGUMENT_KIND, visit_parameter, &walk);
    return walk.ok;
}

bool hss_request_local_address(const struct request *request, struct sockaddr_storage *address)
{
    socklen_t length = sizeof *address;
    return getsockname(socket_of(request), (struct sockaddr *)address, &length) == 0;
}

bool hss_request_is_abandoned(const struct request *request)
{
    return poll(&(struct pollfd){.fd = socket_of(request), .events = POLLRDHUP}, 1, 0) > 0;
}

void hss_request_take_body(struct request *request, struct body_sink sink)
{
    request->sink = sink;
}

static void close_sink(struct request *request)
{
    if (request->sink.close)
        request->sink.close(request->sink.context);
    request->sink = (struct body_sink){0};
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

static enum MHD_Result begin_request(const struct http_settings *settings, struct request *request)
{
    struct hss_error error;
    if (!settings->handle(settings->context, request, &error))
        hss_reply_error(request, &error);
    /* A reply from this first call closes the connection, so it is only for refusing a body. */
    request->body_unread = !request->sink.write && has_body(request);
    return request->body_unread ? send_reply(request) : MHD_YES;
}

/* libmicrohttpd calls this for the headers, for each piece of the body, and once at its end. */
static enum MHD_Result step(void *context, struct MHD_Connection *connection, const char *path,
                            const char *method, const char *version, const char *bytes,
                            size_t *length, void **state)
{
    (void)version;
    struct hss_error error;
    struct request *request = *state;
    if (!request) {
        if (!(*state = request = malloc(sizeof *request)))
            return MHD_NO;
        *request = (struct request){.method = method, .path = path, .connection = connection};
        return begin_request(context, request);
    }
    const struct body_sink *sink = &request->sink;
    bool whole = *length == 0;
    if (sink->write) {
        bool ok = whole ? sink->finish(sink->context, request, &error)
                        : sink->write(sink->context, bytes, *length, &error);
        if (!ok)
            hss_reply_error(request, &error);
        if (!ok || whole)
            close_sink(request);
    }
    *length = 0;
    return whole ? send_reply(request) : MHD_YES;
}

/* Many clients send a whole upload before they read. Closing on them would reset the connection,
 * and they would never see why it was refused. */
static void linger(int fd)
{
    char dropped[65536];
    double deadline = hss_clock_steady() + LINGER_SECONDS;
    while (hss_clock_steady() < deadline &&
           poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, LINGER_SILENCE_MILLISECONDS) > 0 &&
           recv(fd, dropped, sizeof dropped, 0) > 0)
        continue;
}

static void end_request(void *context, struct MHD_Connection *connection, void **state,
                        enum MHD_RequestTerminationCode reason)
{
    (void)context, (void)connection;
    struct request *request = *state;
    if (!request)
        return;
    hss_log(HSS_LOG_DEBUG, "%s %s: %u", request->method, request->path, request->status);
    close_sink(request);
    if (request->response)
        MHD_destroy_response(request->response);
    if (request->body_unread && reason == MHD_REQUEST_TERMINATED_COMPLETED_OK)
        linger(socket_of(request));
    free(request);
    *state = NULL;
}

__attribute__((format(printf, 2, 0))) static void log_library(void *context, const char *format,
                                                              va_list arguments)
{
    (void)context;
    char message[256];
    vsnprintf(message, sizeof message, format, arguments);
    hss_log(HSS_LOG_DEBUG, "HTTP: %.*s", (int)strcspn(message, "\n"), message);
}

struct MHD_Daemon *hss_http_start(struct http_settings *settings, struct hss_error *error)
{
    struct MHD_OptionItem tls[] = {
        {MHD_OPTION_HTTPS_MEM_CERT, 0, (void *)settings->certificate},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, (void *)settings->key},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, TLS_PRIORITIES},
        {MHD_OPTION_END, 0, NULL},
    };
    /* With MHD_USE_ITC a stop does not shut the listening socket down, which may be systemd's. */
    unsigned flags = MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC |
                     MHD_USE_ERROR_LOG | (settings->certificate ? MHD_USE_TLS : 0);
    // clang-format off
    struct MHD_Daemon *daemon = MHD_start_daemon(
        flags, 0, NULL, NULL, step, settings,
        MHD_OPTION_EXTERNAL_LOGGER, log_library, NULL,
        MHD_OPTION_NOTIFY_COMPLETED, end_request, NULL,
        MHD_OPTION_LISTEN_SOCKET, settings->socket,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)settings->most_connections,
        MHD_OPTION_CONNECTION_TIMEOUT, settings->idle_seconds,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_BYTES,
        MHD_OPTION_SIGPIPE_HANDLED_BY_APP, 1,
        MHD_OPTION_ARRAY, settings->certificate ? tls : &tls[HSS_COUNT(tls) - 1],
        MHD_OPTION_END);
    // clang-format on
    if (!daemon)
        hss_error_set(error, HSS_IO, "cannot start the HTTP server; log-level debug shows why");
    return daemon;
}

void hss_http_stop(struct MHD_Daemon *daemon)
{
    MHD_stop_daemon(daemon);
}
