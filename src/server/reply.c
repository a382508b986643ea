#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "hssrecon/jobs.h"
#include "hssrecon/log.h"
#include "server/request.h"

#define STREAM_BLOCK_BYTES 4096

static bool fail_memory(struct hss_error *error)
{
    return hss_fail(error, HSS_OUT_OF_MEMORY, "cannot make a reply");
}

bool hss_reply_header(struct request *request, const char *name, const char *value,
                      struct hss_error *error)
{
    const char *old = MHD_get_response_header(request->response, name);
    if (old)
        MHD_del_response_header(request->response, name, old);
    return MHD_add_response_header(request->response, name, value) == MHD_YES || fail_memory(error);
}

static bool reply(struct request *request, unsigned status, const char *media_type,
                  struct MHD_Response *response, struct hss_error *error)
{
    if (request->response)
        MHD_destroy_response(request->response);
    request->response = response;
    request->status = status;
    if (!response)
        return fail_memory(error);
    return (!media_type || hss_reply_header(request, "Content-Type", media_type, error)) &&
           hss_reply_header(request, "Cache-Control", "no-store", error) &&
           hss_reply_header(request, "X-Content-Type-Options", "nosniff", error) &&
           hss_reply_header(request, "Cross-Origin-Resource-Policy", "same-origin", error);
}

bool hss_reply_bytes(struct request *request, unsigned status, const char *media_type,
                     const void *bytes, size_t length, struct hss_error *error)
{
    return reply(request, status, media_type,
                 MHD_create_response_from_buffer(length, (void *)bytes, MHD_RESPMEM_MUST_COPY),
                 error);
}

static bool reply_text(struct request *request, unsigned status, const char *media_type, char *text,
                       struct hss_error *error)
{
    if (!text)
        return fail_memory(error);
    size_t length = strlen(text);
    text[length++] = '\n';
    bool ok = hss_reply_bytes(request, status, media_type, text, length, error);
    free(text);
    return ok;
}

static char *dump(json_t *object)
{
    char *text = json_dumps(object, HSS_JSON_STYLE);
    json_decref(object);
    return text;
}

bool hss_reply_json_text(struct request *request, unsigned status, char *text,
                         struct hss_error *error)
{
    return reply_text(request, status, "application/json", text, error);
}

bool hss_reply_json(struct request *request, unsigned status, json_t *object,
                    struct hss_error *error)
{
    return hss_reply_json_text(request, status, dump(object), error);
}

bool hss_reply_file(struct request *request, const char *media_type, int fd,
                    struct hss_error *error)
{
    struct stat file;
    struct MHD_Response *response =
        fstat(fd, &file) == 0 ? MHD_create_response_from_fd64((uint64_t)file.st_size, fd) : NULL;
    if (!response)
        close(fd);
    return reply(request, MHD_HTTP_OK, media_type, response, error);
}

bool hss_reply_stream(struct request *request, const char *media_type, struct body_source source,
                      struct hss_error *error)
{
    request->source = source;
    return reply(request, MHD_HTTP_OK, media_type,
                 MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, STREAM_BLOCK_BYTES,
                                                   hss_http_read_source, request, NULL),
                 error);
}

static const char *retry_after(unsigned status)
{
    switch (status) {
    case MHD_HTTP_TOO_MANY_REQUESTS:
    case MHD_HTTP_SERVICE_UNAVAILABLE:
        return "2";
    case MHD_HTTP_INSUFFICIENT_STORAGE:
        return "30";
    default:
        return NULL;
    }
}

bool hss_reply_problem(struct request *request, unsigned status, const char *code,
                       struct hss_error *error)
{
    json_t *problem = json_pack("{s:s, s:s, s:i, s:s, s:o}", "type", "about:blank", "title",
                                MHD_get_reason_phrase_for(status), "status", (int)status, "code",
                                code, "detail", hss_error_message_to_json(error));
    return reply_text(request, status, "application/problem+json", dump(problem), error) &&
           (!retry_after(status) ||
            hss_reply_header(request, "Retry-After", retry_after(status), error));
}

void hss_reply_error(struct request *request, const struct hss_error *error)
{
    static const unsigned statuses[HSS_CODE_COUNT] = {
        [HSS_BAD_OPTION] = 400,  [HSS_NOT_FOUND] = 404,      [HSS_CONFLICT] = 409,
        [HSS_TOO_LARGE] = 413,   [HSS_UNKNOWN_FORMAT] = 415, [HSS_MALFORMED] = 422,
        [HSS_AMBIGUOUS] = 422,   [HSS_UNSUPPORTED] = 422,    [HSS_UNRECOVERABLE] = 422,
        [HSS_UNAVAILABLE] = 429, [HSS_OUT_OF_MEMORY] = 503,  [HSS_CANCELLED] = 503,
        [HSS_DISK_FULL] = 507,
    };
    unsigned status = statuses[error->code] ? statuses[error->code] : 500;
    if (status == 500)
        hss_log(HSS_LOG_ERROR, "%s %s: %s", request->method, request->path, error->message);
    struct hss_error copy = *error;
    hss_reply_problem(request, status, hss_code_name(error->code), &copy);
}
