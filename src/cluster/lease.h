/* One plane that this node has drawn from the queue, from its ticket to its acknowledgement. */
#ifndef HSSRECON_CLUSTER_LEASE_H
#define HSSRECON_CLUSTER_LEASE_H

#include "cluster/node.h"

/* Works on the plane in the background, and takes `delivery` over: the message that brought the
 * ticket, or a zeroed one. False if there is no vacancy after all. The lease has a seat until it
 * ends, which it does soon after the node starts stopping. */
bool hss_lease_start(struct hss_node *node, enum hss_priority priority, struct hss_ticket ticket,
                     const struct hss_message *delivery);

#endif
