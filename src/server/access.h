/* Who may ask. A web page that a user of this machine opens can reach loopback too, so besides
 * tokens there are checks of Host (against DNS rebinding) and of Origin. */
#ifndef HSSRECON_SERVER_ACCESS_H
#define HSSRECON_SERVER_ACCESS_H

#include <gnutls/gnutls.h>
#include <pthread.h>

#include "hssrecon/server.h"
#include "server/http.h"
#include "server/tokens.h"

struct access {
    const char *token_file; /* NULL if there is none */
    pthread_mutex_t tokens_lock;
    struct tokens tokens;

    const char *allowed_hosts;
    struct hss_buffer certificate_text, key_text; /* empty without TLS */
    gnutls_x509_crt_t certificate;
};

/* Either way it must be closed. */
bool hss_access_open(struct access *access, const struct hss_server_settings *settings,
                     struct hss_error *error);
void hss_access_close(struct access *access);
bool hss_access_reload(struct access *access, struct hss_error *error);

bool hss_access_check_host(const struct access *access, const struct request *request,
                           struct hss_error *error);
bool hss_access_check_origin(const struct access *access, const struct request *request,
                             struct hss_error *error);
/* Without a token file, anyone who can connect may submit. */
enum role hss_access_role(struct access *access, const struct request *request);

#endif
