#include "endpoint.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "hssrecon/file.h"

#define DEFAULT_URL "http://127.0.0.1:9020"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define SPACES " \t\r\n"

static const char *flag_or_environment(const char *flag, const char *variable)
{
    const char *value = flag ? flag : getenv(variable);
    return value && *value ? value : NULL;
}

static bool is_loopback(const char *host)
{
    struct in_addr address;
    if (inet_pton(AF_INET, host, &address) == 1)
        return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return strcasecmp(host, "localhost") == 0 || strcmp(host, "[::1]") == 0;
}

static bool set_url(struct endpoint *endpoint, const char *text, struct hss_error *error)
{
    CURLU *parts = curl_url();
    char *host = NULL, *url = NULL;
    bool ok = parts && !strpbrk(text, "?#") &&
              !curl_url_set(parts, CURLUPART_URL, text, CURLU_GUESS_SCHEME | CURLU_DISALLOW_USER) &&
              !curl_url_get(parts, CURLUPART_HOST, &host, 0) &&
              !curl_url_get(parts, CURLUPART_URL, &url, 0) &&
              strncmp(url, "http", strlen("http")) == 0 && strlen(url) < sizeof endpoint->url;
    if (ok) {
        size_t length = strlen(url);
        memcpy(endpoint->url, url, length - (url[length - 1] == '/'));
        endpoint->is_loopback = is_loopback(host);
    }
    curl_free(url);
    curl_free(host);
    curl_url_cleanup(parts);
    return ok || hss_fail(error, HSS_BAD_OPTION, "the daemon's URL must be like " DEFAULT_URL);
}

/* The message never quotes the text, which is a secret. */
static bool set_token(struct endpoint *endpoint, const char *text, const char *source,
                      struct hss_error *error)
{
    if (strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        text += strlen(BYTE_ORDER_MARK);
    text += strspn(text, SPACES);
    size_t length = 0;
    while (text[length] > ' ' && text[length] <= '~')
        length++;
    if (length == 0 || length > LONGEST_TOKEN || text[length + strspn(text + length, SPACES)])
        return hss_fail(error, HSS_BAD_OPTION, "%s must hold one token and nothing else", source);
    memcpy(endpoint->token, text, length);
    return true;
}

static bool find_token(struct endpoint *endpoint, const char *path, struct hss_error *error)
{
    if (!path) {
        const char *token = flag_or_environment(NULL, "HSSRECON_TOKEN");
        return !token || set_token(endpoint, token, "$HSSRECON_TOKEN", error);
    }
    struct hss_buffer text = {.limit = 2 * LONGEST_TOKEN};
    bool ok = (hss_file_read(path, &text, error) ||
               hss_fail(error, HSS_BAD_OPTION, "--token-file: %s", error->message)) &&
              set_token(endpoint, (char *)text.data, path, error);
    hss_buffer_free(&text);
    return ok;
}

bool endpoint_resolve(struct endpoint *endpoint, const struct invocation *call,
                      struct hss_error *error)
{
    *endpoint =
        (struct endpoint){.ca_file = flag_or_environment(call->ca_file, "HSSRECON_CA_FILE")};
    const char *url = flag_or_environment(call->url, "HSSRECON_URL");
    if (!set_url(endpoint, url ? url : DEFAULT_URL, error) ||
        !find_token(endpoint, call->token_file, error))
        return false;
    if (!endpoint->is_loopback && strncmp(endpoint->url, "https:", strlen("https:")) != 0)
        return hss_fail(error, HSS_BAD_OPTION,
                        "a daemon on another machine needs an https:// URL, since plain HTTP would "
                        "expose the scans and the token");
    return true;
}
