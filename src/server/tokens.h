/* Bearer tokens, from a file of lines such as `submit TOKEN` and `read TOKEN`. */
#ifndef HSSRECON_SERVER_TOKENS_H
#define HSSRECON_SERVER_TOKENS_H

#include "hssrecon/memory.h"

/* Each may do what those before it may. */
enum role {
    ROLE_NONE,
    ROLE_READ,
    ROLE_SUBMIT,
    ROLE_COUNT,
};

extern const char *const hss_role_names[ROLE_COUNT];

/* Start from zero. */
struct tokens {
    struct token *items;
    size_t count, capacity;
};

/* Free the tokens whatever the outcome. No message quotes the file. */
bool hss_tokens_read(struct tokens *tokens, const char *path, struct hss_error *error);
void hss_tokens_free(struct tokens *tokens);
enum role hss_tokens_role(const struct tokens *tokens, const char *token);

#endif
