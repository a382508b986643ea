/* One plane that this node has drawn from the queue, from its ticket to its acknowledgement. */
#ifndef HSSRECON_CLUSTER_LEASE_H
#define HSSRECON_CLUSTER_LEASE_H

#include "cluster/node.h"

/* Takes the ticket over, and works on it in the background or returns it to the queue. The lease
 * has a seat until it ends, which it does soon after the node starts stopping. */
void hss_lease_start(struct hss_node *node, enum hss_priority priority,
                     struct hss_message *delivery);

#endif
