/* The nodes whose beacons were heard lately. It is for people to read, and for judging how many
 * planes to offer at once. No plane's fate depends on it. */
#ifndef HSSRECON_CLUSTER_ROSTER_H
#define HSSRECON_CLUSTER_ROSTER_H

#include "cluster/node.h"

struct hss_roster;

/* Starts sending this node's beacon, and listening for others. */
struct hss_roster *hss_roster_start(struct hss_node *node, struct hss_error *error);
void hss_roster_stop(struct hss_roster *roster);

/* Of the nodes that share this one's queue, itself included. */
size_t hss_roster_workers(struct hss_roster *roster);
/* hss_cluster_status's "nodes". */
json_t *hss_roster_describe(struct hss_roster *roster);

#endif
