/* Where the daemon is, and how the two prove who they are: from flags, or else the environment. */
#ifndef HSSRECON_CLI_ENDPOINT_H
#define HSSRECON_CLI_ENDPOINT_H

#include "command.h"

#define LONGEST_URL 2048
#define LONGEST_TOKEN 4096

struct endpoint {
    char url[LONGEST_URL];         /* with a scheme, and no final slash */
    char token[LONGEST_TOKEN + 1]; /* empty if there is none */
    const char *ca_file;           /* NULL for the system's certificates */
    bool is_loopback;
};

/* Refuses plain HTTP off loopback, as the daemon does. */
bool endpoint_resolve(struct endpoint *endpoint, const struct invocation *call,
                      struct hss_error *error);

#endif
