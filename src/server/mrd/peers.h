/* Who may connect. The MRD protocol has no login, so addresses are all there is to go by. */
#ifndef HSSRECON_SERVER_MRD_PEERS_H
#define HSSRECON_SERVER_MRD_PEERS_H

#include <netinet/in.h>

#include "hssrecon/error.h"

/* IPv4 is held in its IPv6 form, ::ffff:a.b.c.d, which is how a dual-stack socket reports it. */
struct hss_network {
    struct in6_addr address;
    unsigned bits;
};

struct hss_peers {
    struct hss_network *networks;
    size_t count;
};

/* `list` is as in hss_listener_settings, and may be NULL. Free the peers whatever the outcome. */
bool hss_peers_parse(struct hss_peers *peers, const char *list, struct hss_error *error);
void hss_peers_free(struct hss_peers *peers);

/* An empty list allows loopback. Any other allows only what it names. */
bool hss_peers_allow(const struct hss_peers *peers, const struct sockaddr_storage *address);

#endif
