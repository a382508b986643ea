/* The HTTP server: docs/api.md. */
#ifndef HSSRECON_SERVER_H
#define HSSRECON_SERVER_H

#include <stddef.h>

#include "hssrecon/error.h"

struct hss_cluster;
struct hss_jobs;

/* NULL or empty for what is not used. The strings must outlive the server. */
struct hss_server_settings {
    /* Bound and listening. It is the server's from the call on, even if that fails. */
    int socket;
    const char *token_file;
    const char *certificate_file, *key_file; /* PEM */
    const char *allowed_hosts;               /* further names, apart by commas or spaces */
    size_t most_connections;
    unsigned idle_seconds; /* that a client may stay silent, or leave a reply unread */
};

struct hss_server;

/* Reads the tokens and the certificate, and refuses a socket off loopback without both. Nothing is
 * answered yet, so a mistake here shows before any job has started. */
struct hss_server *hss_server_create(const struct hss_server_settings *settings,
                                     struct hss_error *error);
/* The jobs and the cluster, which may be NULL, must outlive the server. */
bool hss_server_start(struct hss_server *server, struct hss_jobs *jobs, struct hss_cluster *cluster,
                      struct hss_error *error);
/* Reads the token file again. After a failure the old tokens stay. */
bool hss_server_reload(struct hss_server *server, struct hss_error *error);
/* Closes every connection and frees the server, which may be NULL. Call hss_jobs_stop first, which
 * ends the requests that wait. */
void hss_server_stop(struct hss_server *server);

#endif
