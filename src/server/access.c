#include "server/access.h"

#include <gnutls/x509.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>

#include "hssrecon/file.h"
#include "server/mrd/peers.h"

#define PEM_LIMIT ((size_t)1 << 20)
#define OWN_NAMES "localhost, 127.0.0.1, ::1"
#define SEPARATORS ", \t"

static const char *null_if_empty(const char *text)
{
    return text && *text ? text : NULL;
}

static gnutls_datum_t datum(const struct hss_buffer *buffer)
{
    return (gnutls_datum_t){buffer->data, (unsigned)buffer->length};
}

/* libmicrohttpd would say only that it failed. */
static bool check_certificate(struct access *access, struct hss_error *error)
{
    gnutls_datum_t certificate = datum(&access->certificate_text), key = datum(&access->key_text);
    gnutls_certificate_credentials_t pair;
    int result = gnutls_certificate_allocate_credentials(&pair);
    if (result >= 0) {
        result = gnutls_certificate_set_x509_key_mem(pair, &certificate, &key, GNUTLS_X509_FMT_PEM);
        gnutls_certificate_free_credentials(pair);
    }
    if (result >= 0)
        result = gnutls_x509_crt_init(&access->certificate);
    if (result >= 0)
        result = gnutls_x509_crt_import(access->certificate, &certificate, GNUTLS_X509_FMT_PEM);
    return result >= 0 ||
           hss_fail(error, HSS_BAD_OPTION, "cannot use tls-certificate and tls-key: %s",
                    gnutls_strerror(result));
}

static bool load_certificate(struct access *access, const char *certificate_file,
                             const char *key_file, struct hss_error *error)
{
    if (!certificate_file && !key_file)
        return true;
    if (!certificate_file || !key_file)
        return hss_fail(error, HSS_BAD_OPTION, "tls-certificate and tls-key go together");
    return hss_file_read(certificate_file, &access->certificate_text, error) &&
           hss_file_read(key_file, &access->key_text, error) && check_certificate(access, error);
}

static bool is_on_loopback(int socket)
{
    struct sockaddr_storage address;
    return getsockname(socket, (struct sockaddr *)&address, &(socklen_t){sizeof address}) == 0 &&
           hss_peers_allow(&(struct hss_peers){0}, &address);
}

bool hss_access_open(struct access *access, const struct hss_server_settings *settings,
                     struct hss_error *error)
{
    *access = (struct access){
        .token_file = null_if_empty(settings->token_file),
        .allowed_hosts = settings->allowed_hosts ? settings->allowed_hosts : "",
        .certificate_text.limit = PEM_LIMIT,
        .key_text.limit = PEM_LIMIT,
    };
    pthread_mutex_init(&access->tokens_lock, NULL);
    if (!hss_access_reload(access, error) ||
        !load_certificate(access, null_if_empty(settings->certificate_file),
                          null_if_empty(settings->key_file), error))
        return false;
    return (access->token_file && access->certificate) || is_on_loopback(settings->socket) ||
           hss_fail(error, HSS_BAD_OPTION,
                    "scans hold patient details, so HTTP off loopback needs both tokens "
                    "(token-file) and TLS (tls-certificate and tls-key)");
}

void hss_access_close(struct access *access)
{
    if (access->certificate)
        gnutls_x509_crt_deinit(access->certificate);
    hss_buffer_free(&access->certificate_text);
    hss_buffer_free(&access->key_text);
    hss_tokens_free(&access->tokens);
    pthread_mutex_destroy(&access->tokens_lock);
}

bool hss_access_reload(struct access *access, struct hss_error *error)
{
    struct tokens tokens = {0};
    bool ok = !access->token_file || hss_tokens_read(&tokens, access->token_file, error);
    if (ok) {
        pthread_mutex_lock(&access->tokens_lock);
        struct tokens old = access->tokens;
        access->tokens = tokens;
        tokens = old;
        pthread_mutex_unlock(&access->tokens_lock);
    }
    hss_tokens_free(&tokens);
    return ok;
}

/* Leaves out brackets, a final dot and the port, which a tunnel may change. */
static bool host_name(const char *host, char name[NI_MAXHOST])
{
    bool bracketed = *host == '[';
    size_t length = strcspn(host += bracketed, bracketed ? "]" : ":");
    const char *port = host + length + (host[length] == ']');
    if (*port && (*port != ':' || port[1 + strspn(port + 1, "0123456789")]))
        return false;
    length -= length > 0 && host[length - 1] == '.';
    return length > 0 && snprintf(name, NI_MAXHOST, "%.*s", (int)length, host) < NI_MAXHOST;
}

static bool is_listed(const char *list, const char *name)
{
    while (*(list += strspn(list, SEPARATORS))) {
        size_t length = strcspn(list, SEPARATORS);
        if (length == strlen(name) && strncasecmp(list, name, length) == 0)
            return true;
        list += length;
    }
    return false;
}

static bool is_local_address(const struct request *request, const char *name)
{
    static const char mapped[] = "::ffff:";
    struct sockaddr_storage address;
    char text[NI_MAXHOST];
    if (!hss_request_local_address(request, &address) ||
        getnameinfo((struct sockaddr *)&address, sizeof address, text, sizeof text, NULL, 0,
                    NI_NUMERICHOST) != 0)
        return false;
    return is_listed(text + (strncmp(text, mapped, strlen(mapped)) == 0 ? strlen(mapped) : 0),
                     name);
}

bool hss_access_check_host(const struct access *access, const struct request *request,
                           struct hss_error *error)
{
    const char *host = hss_request_header(request, "Host");
    char name[NI_MAXHOST];
    /* Browsers always send one. */
    if (!host)
        return true;
    if (host_name(host, name) &&
        (is_listed(OWN_NAMES, name) || is_listed(access->allowed_hosts, name) ||
         is_local_address(request, name) ||
         (access->certificate && gnutls_x509_crt_check_hostname(access->certificate, name))))
        return true;
    return hss_fail(error, HSS_BAD_OPTION,
                    "the Host header is not a name of this daemon; allowed-hosts adds names");
}

static bool is_origin(const char *origin, const char *scheme, const char *host)
{
    return host && strncmp(origin, scheme, strlen(scheme)) == 0 &&
           strcasecmp(origin + strlen(scheme), host) == 0;
}

bool hss_access_check_origin(const struct access *access, const struct request *request,
                             struct hss_error *error)
{
    const char *origin = hss_request_header(request, "Origin");
    const char *host = hss_request_header(request, "Host");
    /* A page that merely embeds a URL sends no Origin, but its browser sends this. */
    const char *site = hss_request_header(request, "Sec-Fetch-Site");
    /* Without TLS of its own, the daemon may stand behind a proxy that has it. */
    bool own_origin = !origin || is_origin(origin, "https://", host) ||
                      (!access->certificate && is_origin(origin, "http://", host));
    return (own_origin && (!site || is_listed("same-origin, none", site))) ||
           hss_fail(error, HSS_BAD_OPTION, "cross-origin requests are refused");
}

enum role hss_access_role(struct access *access, const struct request *request)
{
    static const char scheme[] = "Bearer ";
    if (!access->token_file)
        return ROLE_SUBMIT;
    const char *header = hss_request_header(request, "Authorization");
    if (!header || strncasecmp(header, scheme, strlen(scheme)) != 0)
        return ROLE_NONE;
    const char *token = header + strlen(scheme);
    pthread_mutex_lock(&access->tokens_lock);
    enum role role = hss_tokens_role(&access->tokens, token + strspn(token, " "));
    pthread_mutex_unlock(&access->tokens_lock);
    return role;
}
