/* Keeps one ticket in the queue for each of this node's unfinished planes, whatever the broker
 * forgets. It does so on its own thread, so no caller waits for the network. */
#ifndef HSSRECON_CLUSTER_TICKETS_H
#define HSSRECON_CLUSTER_TICKETS_H

#include "cluster/broker.h"

struct hss_tickets;
struct hss_issued_ticket;

struct hss_tickets *hss_tickets_start(struct hss_broker *broker, struct hss_error *error);
/* Every ticket must have been withdrawn. */
void hss_tickets_stop(struct hss_tickets *tickets);

struct hss_issued_ticket *hss_tickets_issue(struct hss_tickets *tickets, enum hss_priority priority,
                                            struct hss_ticket ticket, struct hss_error *error);
/* The handle is no longer the caller's. */
void hss_tickets_withdraw(struct hss_issued_ticket *issued);

#endif
