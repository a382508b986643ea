#include "server/tokens.h"

#include <gnutls/crypto.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "hssrecon/file.h"
#include "hssrecon/log.h"

#define FILE_LIMIT ((size_t)1 << 20)
#define SHORTEST_TOKEN 16
#define BLANKS " \t\r"
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

const char *const hss_role_names[ROLE_COUNT] = {"none", "read", "submit"};

/* Digests are compared, so that the time taken tells nothing of a token. */
struct token {
    uint8_t digest[32];
    enum role role;
};

static bool digest(const char *text, struct token *token)
{
    return gnutls_hash_fast(GNUTLS_DIG_SHA256, text, strlen(text), token->digest) == 0;
}

static bool is_printable_ascii(const char *text)
{
    while (*text > ' ' && *text < 0x7f)
        text++;
    return !*text;
}

static bool add_line(struct tokens *tokens, char *line, struct hss_error *error)
{
    char *rest;
    const char *role = strtok_r(line, BLANKS, &rest);
    if (!role || *role == '#')
        return true;
    const char *secret = strtok_r(NULL, BLANKS, &rest), *comment = strtok_r(NULL, BLANKS, &rest);
    struct token token = {.role = ROLE_SUBMIT};
    while (token.role != ROLE_NONE && strcasecmp(role, hss_role_names[token.role]) != 0)
        token.role--;
    if (token.role == ROLE_NONE || !secret || (comment && *comment != '#'))
        return hss_fail(error, HSS_BAD_OPTION, "expected 'submit TOKEN' or 'read TOKEN'");
    if (strlen(secret) < SHORTEST_TOKEN || !is_printable_ascii(secret))
        return hss_fail(error, HSS_BAD_OPTION,
                        "a token needs at least %d ASCII characters; try `openssl rand -hex 32`",
                        SHORTEST_TOKEN);
    if (hss_tokens_role(tokens, secret) != ROLE_NONE)
        return hss_fail(error, HSS_BAD_OPTION, "this token is also on an earlier line");
    if (!digest(secret, &token))
        return hss_fail(error, HSS_INTERNAL, "SHA-256 is not available");

    struct token *items =
        hss_grow(tokens->items, &tokens->capacity, tokens->count + 1, sizeof *items, error);
    if (!items)
        return false;
    items[tokens->count++] = token;
    tokens->items = items;
    return true;
}

bool hss_tokens_read(struct tokens *tokens, const char *path, struct hss_error *error)
{
    struct hss_buffer contents = {.limit = FILE_LIMIT};
    bool ok = hss_file_read(path, &contents, error);
    char *rest = ok ? (char *)contents.data : NULL;
    if (rest && strncmp(rest, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        rest += strlen(BYTE_ORDER_MARK);
    for (size_t number = 1; ok && rest; number++)
        ok = add_line(tokens, strsep(&rest, "\n"), error) ||
             hss_fail(error, error->code, "%s, line %zu: %s", path, number, error->message);
    hss_buffer_free(&contents);

    struct stat file;
    if (ok && stat(path, &file) == 0 && (file.st_mode & S_IROTH))
        hss_log(HSS_LOG_WARNING, "every user of this machine can read %s", path);
    return ok && (tokens->count > 0 || hss_fail(error, HSS_BAD_OPTION, "%s holds no token", path));
}

void hss_tokens_free(struct tokens *tokens)
{
    free(tokens->items);
    *tokens = (struct tokens){0};
}

enum role hss_tokens_role(const struct tokens *tokens, const char *token)
{
    struct token given;
    if (!digest(token, &given))
        return ROLE_NONE;
    for (size_t i = 0; i < tokens->count; i++)
        if (memcmp(tokens->items[i].digest, given.digest, sizeof given.digest) == 0)
            return tokens->items[i].role;
    return ROLE_NONE;
}
