/* Says when this node should draw another ticket, and keeps the planes that it holds within its
 * memory. A plane competes only with those at least as urgent: the pool lets it pass the others. */
#ifndef HSSRECON_CLUSTER_SEATS_H
#define HSSRECON_CLUSTER_SEATS_H

#include <sys/queue.h>

#include "hssrecon/pool.h"

/* The members are private. */
struct hss_seat {
    LIST_ENTRY(hss_seat) link;
    enum hss_priority priority;
    size_t reserved, wanted; /* bytes */
    bool nearly_free;
};

struct hss_seats;

struct hss_seats *hss_seats_create(size_t workers, size_t memory, struct hss_error *error);
/* No seat is vacant from now on. Waits for every one to be left. These two may be given NULL. */
void hss_seats_close(struct hss_seats *seats);
void hss_seats_destroy(struct hss_seats *seats);

/* Whether a plane of this priority would soon have a worker. Waits up to `seconds` for that. */
bool hss_seats_await_vacancy(struct hss_seats *seats, enum hss_priority priority, double seconds);
/* False if there is no vacancy. */
bool hss_seats_take(struct hss_seats *seats, struct hss_seat *seat, enum hss_priority priority);
void hss_seats_leave(struct hss_seats *seats, struct hss_seat *seat);

/* Waits up to `seconds` for the bytes, which must not be more than the node's memory. */
bool hss_seats_reserve(struct hss_seats *seats, struct hss_seat *seat, size_t bytes,
                       double seconds);
/* Whether a more urgent plane is waiting for memory that only less urgent ones can give it. */
bool hss_seats_is_in_the_way(struct hss_seats *seats, const struct hss_seat *seat);
/* The plane is about to end, so the next one can be on its way meanwhile. */
void hss_seats_nearly_free(struct hss_seats *seats, struct hss_seat *seat);

#endif
