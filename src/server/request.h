/* What http.c, request.c and reply.c share. */
#ifndef HSSRECON_SERVER_REQUEST_H
#define HSSRECON_SERVER_REQUEST_H

#include <microhttpd.h>

#include "server/http.h"

/* The polling thread's; or, while the connection is suspended, that of the thread aside. */
struct request {
    struct http *http;
    struct MHD_Connection *connection;
    int socket;
    const char *method, *path;

    http_handler *deferred;
    void *deferred_context;
    void (*aside)(struct request *request);
    bool broken; /* the connection must be closed */

    bool reading_body, body_unread;
    struct body_sink sink;
    struct hss_buffer unwritten;

    struct MHD_Response *response;
    unsigned status;
    struct body_source source;
    struct hss_buffer piece;
    size_t piece_sent;
    bool source_ended;
};

/* For a response that reads from `request->source`. */
ssize_t hss_http_read_source(void *context, uint64_t position, char *bytes, size_t room);

#endif
