/* One client's connection, from its first message to the server's close. */
#ifndef HSSRECON_SERVER_MRD_CONVERSATION_H
#define HSSRECON_SERVER_MRD_CONVERSATION_H

#include <netinet/in.h>

#include "hssrecon/jobs.h"
#include "server/mrd/outlet.h"

struct hss_mrd_client {
    struct hss_outlet outlet;
    char address[INET6_ADDRSTRLEN];
    double idle_seconds;      /* which the socket's time-outs have been set to */
    struct hss_error refusal; /* unless HSS_OK, all that the client is told */
    atomic_bool has_job;      /* set by the conversation while it has one */
};

/* Returns when there is no more to say, or the socket was shut down. Leaves that open. */
void hss_mrd_converse(struct hss_mrd_client *client, struct hss_jobs *jobs);

#endif
