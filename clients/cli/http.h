/* Requests to the daemon, through libcurl. */
#ifndef HSSRECON_CLI_HTTP_H
#define HSSRECON_CLI_HTTP_H

#include "command.h"
#include "terminal.h"

#define HTTP_LONGEST_KEY 255

struct http;

/* `call` and `bar` must outlast it. It sets call->denied when that is why a request fails. */
struct http *http_create(struct invocation *call, struct progress_bar *bar,
                         struct hss_error *error);
void http_free(struct http *http);

struct http_request {
    const char *method; /* NULL for GET */
    const char *path;
    json_t *query;               /* an object of strings, or NULL */
    const char *upload;          /* the path of the body, or NULL */
    const char *idempotency_key; /* of an upload; printable ASCII */
};

/* Every request must be safe to repeat: for as long as --retry allows, these try again while the
 * daemon is busy, or away after it was reached once. A refusal fails with the daemon's own code and
 * message. The caller owns the object, which is empty for a reply with no body. */
json_t *http_json(struct http *http, const struct http_request *request, struct hss_error *error);
bool http_download(struct http *http, const struct http_request *request, int fd,
                   struct hss_error *error);

#endif
