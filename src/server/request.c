#include "server/request.h"

#include <poll.h>
#include <string.h>

const char *hss_request_method(const struct request *request)
{
    return request->method;
}

const char *hss_request_path(const struct request *request)
{
    return request->path;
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
    return getsockname(request->socket, (struct sockaddr *)address, &length) == 0;
}

bool hss_request_is_abandoned(const struct request *request)
{
    return poll(&(struct pollfd){.fd = request->socket, .events = POLLRDHUP}, 1, 0) > 0;
}

void hss_request_take_body(struct request *request, struct body_sink sink)
{
    request->sink = sink;
}

void hss_request_defer(struct request *request, http_handler *handle, void *context)
{
    request->deferred = handle;
    request->deferred_context = context;
}
