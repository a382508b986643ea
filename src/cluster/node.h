/* What the parts of one running node share. */
#ifndef HSSRECON_CLUSTER_NODE_H
#define HSSRECON_CLUSTER_NODE_H

#include "cluster/broker.h"
#include "cluster/owner.h"
#include "cluster/seats.h"

struct hss_node {
    uint64_t id;
    char name[HSS_NAME_SIZE];
    size_t memory_budget;
    struct hss_pool *pool;
    struct hss_broker *broker;
    struct hss_owner *owner;
    struct hss_seats *seats;
    _Atomic uint64_t planes_solved;
    atomic_bool stopping;
};

#endif
