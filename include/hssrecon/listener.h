/* The MRD protocol on TCP. Each connection that brings a scan becomes an ordinary job. */
#ifndef HSSRECON_LISTENER_H
#define HSSRECON_LISTENER_H

#include <stddef.h>

#include "hssrecon/error.h"

struct hss_jobs;

/* The strings need only outlive hss_listener_start. */
struct hss_listener_settings {
    /* Bound and listening. It is the listener's from the call on, even if that fails. */
    int socket;
    /* Addresses and networks (10.0.0.5, 192.168.2.0/24, fd00::/8), apart by commas or spaces. NULL
     * or empty allows loopback alone, and is refused if the socket is bound to anything else. */
    const char *allowed_peers;
    size_t most_connections;
    double idle_seconds; /* that a client may stay silent, or leave its images unread */
};

struct hss_listener;

/* `jobs` must outlive the listener, and be stopped before it. */
struct hss_listener *hss_listener_start(const struct hss_listener_settings *settings,
                                        struct hss_jobs *jobs, struct hss_error *error);
/* Closes every connection and frees the listener, which may be NULL. Jobs whose data has all
 * arrived go on. */
void hss_listener_stop(struct hss_listener *listener);

#endif
