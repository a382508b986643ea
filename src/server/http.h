/* Requests and replies over libmicrohttpd. One thread polls every connection, so whatever may wait,
 * for a job or for the disk, runs aside: on a thread of its own, with its connection suspended. */
#ifndef HSSRECON_SERVER_HTTP_H
#define HSSRECON_SERVER_HTTP_H

#include <jansson.h>
#include <sys/socket.h>

#include "hssrecon/memory.h"

struct request;

/* Takes a request's body as it comes. Its functions run aside, one at a time. */
struct body_sink {
    /* After a failure the rest is read and dropped, and the client then gets the error. */
    bool (*write)(void *context, const void *bytes, size_t length, struct hss_error *error);
    /* Replies, once the body is whole. */
    bool (*finish)(void *context, struct request *request, struct hss_error *error);
    /* Always called, last. */
    void (*close)(void *context);
    void *context;
};

/* A reply of no known length. */
struct body_source {
    /* Appends the next piece, or fails to end the reply. Runs aside, for seconds at most. */
    bool (*read)(void *context, struct hss_buffer *piece, struct hss_error *error);
    /* Always called, last. */
    void (*close)(void *context);
    void *context;
};

/* Replies, or takes the body, or fails, which sends the error as a problem object. */
typedef bool http_handler(void *context, struct request *request, struct hss_error *error);

struct http_settings {
    int socket;                    /* the server's, once it has started */
    const char *certificate, *key; /* PEM text, or NULL for plain HTTP */
    size_t most_connections;
    unsigned idle_seconds;
    http_handler *handle; /* called on the polling thread, once the headers are in */
    void *context;
};

struct http;

struct http *hss_http_start(const struct http_settings *settings, struct hss_error *error);
/* Waits for whatever runs aside. */
void hss_http_stop(struct http *http);

/* For a handler that must wait: has another finish its work, aside. Takes over `context`, and
 * releases it with free(). */
void hss_request_defer(struct request *request, http_handler *handle, void *context);

const char *hss_request_method(const struct request *request);
/* Decoded. */
const char *hss_request_path(const struct request *request);
/* NULL if it is absent. */
const char *hss_request_header(const struct request *request, const char *name);
/* Visits the query's parameters, decoded. One that holds a NUL, or comes twice with different
 * values, is an error. */
typedef bool parameter_visitor(void *context, const char *name, const char *value,
                               struct hss_error *error);
bool hss_request_parameters(const struct request *request, parameter_visitor *visit, void *context,
                            struct hss_error *error);
/* The address that the client connected to. */
bool hss_request_local_address(const struct request *request, struct sockaddr_storage *address);
bool hss_request_is_abandoned(const struct request *request);
void hss_request_take_body(struct request *request, struct body_sink sink);

/* Each of these takes over what it is given, even if it fails. `object` may be NULL, for want of
 * memory. */
bool hss_reply_json(struct request *request, unsigned status, json_t *object,
                    struct hss_error *error);
bool hss_reply_json_text(struct request *request, unsigned status, char *text,
                         struct hss_error *error);
bool hss_reply_file(struct request *request, const char *media_type, int fd,
                    struct hss_error *error);
bool hss_reply_stream(struct request *request, const char *media_type, struct body_source source,
                      struct hss_error *error);
/* The bytes are copied. `media_type` is NULL if there are none. */
bool hss_reply_bytes(struct request *request, unsigned status, const char *media_type,
                     const void *bytes, size_t length, struct hss_error *error);
/* A problem object, with the status that the code implies. */
void hss_reply_error(struct request *request, const struct hss_error *error);
/* For a status or a code that no hss_code implies. The detail is `error`'s message. */
bool hss_reply_problem(struct request *request, unsigned status, const char *code,
                       struct hss_error *error);
/* Adds to the reply that has been made, or replaces a header of that name. */
bool hss_reply_header(struct request *request, const char *name, const char *value,
                      struct hss_error *error);

#endif
