/* One connection to the server. A broken one is replaced rather than mended: libnats would hold
 * every caller up while it reconnects, hide the reason, and give up after two refused logins. */
#ifndef HSSRECON_CLUSTER_NATS_SESSION_H
#define HSSRECON_CLUSTER_NATS_SESSION_H

#include <nats/nats.h>

#include "cluster/broker.h"

#define HSS_SUBJECT_SIZE 96
#define HSS_BEACON_SUBJECT "hssrecon.nodes"
#define HSS_ANSWER_MILLISECONDS 3000

struct hss_session {
    struct hss_broker *broker;
    atomic_size_t holders;
    natsConnection *connection;
    jsCtx *jetstream;
    natsSubscription *channels[HSS_CHANNEL_COUNT];
};

/* The caller destroys them. */
natsOptions *hss_session_options(const struct hss_cluster_settings *settings,
                                 struct hss_error *error);

/* Connects, subscribes and makes sure that the queue exists. The caller is the one holder. Fails
 * with HSS_BAD_OPTION if the URL is at fault. */
struct hss_session *hss_session_open(natsOptions *options, uint64_t node, struct hss_error *error);
/* The last holder frees it. May be given NULL. */
void hss_session_release(struct hss_session *session);

/* The current session, for the caller to release; NULL if there is no link. */
struct hss_session *hss_broker_session(struct hss_broker *broker);

/* This dialect's name for a subject or a stream: hssrecon, the dialect, and then `rest`. */
void hss_session_name(char name[HSS_SUBJECT_SIZE], char separator, const char *rest);
void hss_session_node_subject(char subject[HSS_SUBJECT_SIZE], uint64_t node);

/* Creates the stream and its consumers where they are missing, and subscribes to them. */
natsStatus hss_queue_join(struct hss_session *session);

#endif
