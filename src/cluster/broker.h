/* The link to the NATS server, and the only way to libnats. It dials again whenever the link
 * breaks; until then, calls fail at once. Every function is safe on any thread. */
#ifndef HSSRECON_CLUSTER_BROKER_H
#define HSSRECON_CLUSTER_BROKER_H

#include "cluster/protocol.h"
#include "hssrecon/cluster.h"

/* No call or answer is longer. */
#define HSS_MESSAGE_BYTES ((size_t)512 << 10)

struct hss_broker;

/* Tries the server once, and fails only if the settings are at fault. */
struct hss_broker *hss_broker_open(const struct hss_cluster_settings *settings, uint64_t node,
                                   struct hss_error *error);
/* Ends the link for good, which cuts every wait short. May be given NULL. */
void hss_broker_hang_up(struct hss_broker *broker);
/* No call may be running, and every message must have been freed. */
void hss_broker_close(struct hss_broker *broker);

/* Zero while there is no link, and then `reason` (which may be NULL) says why. Otherwise a number
 * that differs from one connection to the next. */
uint64_t hss_broker_link(struct hss_broker *broker, struct hss_error *reason);
/* The longest message that this server takes, or HSS_MESSAGE_BYTES. */
size_t hss_broker_message_bytes(struct hss_broker *broker);

struct hss_traffic {
    uint64_t sent, received; /* bytes */
};

struct hss_traffic hss_broker_traffic(struct hss_broker *broker);

struct hss_message {
    const uint8_t *bytes;
    size_t length;
    struct hss_session *session; /* private */
    void *native;                /* private */
};

/* Also fine on a zeroed struct. */
void hss_message_free(struct hss_message *message);

enum hss_channel {
    HSS_CHANNEL_QUEUE, /* plus a priority: receiving from it draws one ticket */
    HSS_CHANNEL_CALLS = HSS_CHANNEL_QUEUE + HSS_PRIORITY_COUNT,
    HSS_CHANNEL_BEACONS, /* of every dialect */
    HSS_CHANNEL_COUNT,
};

/* Waits half a second at most. Only one thread may receive from each channel. */
bool hss_broker_receive(struct hss_broker *broker, enum hss_channel channel,
                        struct hss_message *message);

void hss_broker_announce(struct hss_broker *broker, const char *beacon);

/* HSS_OK with an answer, HSS_NOT_FOUND if no such node is connected, or HSS_UNAVAILABLE. */
enum hss_code hss_broker_call(struct hss_broker *broker, uint64_t node, const void *bytes,
                              size_t length, struct hss_message *answer);
void hss_message_answer(const struct hss_message *call, const void *bytes, size_t length);

/* Returns the ticket's place in the queue, or zero if it was not stored. */
uint64_t hss_queue_put(struct hss_broker *broker, enum hss_priority priority,
                       const struct hss_ticket *ticket);
/* HSS_OK if the ticket is still at its place, HSS_NOT_FOUND if not, or HSS_UNAVAILABLE. */
enum hss_code hss_queue_find(struct hss_broker *broker, uint64_t place,
                             const struct hss_ticket *ticket);
void hss_queue_remove(struct hss_broker *broker, uint64_t place);

enum hss_receipt {
    HSS_RECEIPT_WORKING,  /* puts off redelivery */
    HSS_RECEIPT_SPENT,    /* removes the ticket */
    HSS_RECEIPT_RETURNED, /* redelivers it in a moment */
};

/* Also fine on a zeroed struct. */
void hss_queue_acknowledge(const struct hss_message *ticket, enum hss_receipt receipt);

#endif
