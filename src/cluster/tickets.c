#include "cluster/tickets.h"

#include <math.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "cluster/routine.h"
#include "hssrecon/clock.h"
#include "hssrecon/memory.h"

#define CHECK_SECONDS 1.0
#define REST_SECONDS 0.1

struct hss_issued_ticket {
    TAILQ_ENTRY(hss_issued_ticket) link;
    struct hss_ticket ticket;
    enum hss_priority priority;
    uint64_t place; /* zero while it is not in the queue */
    double check_at;
    atomic_bool withdrawn;
};

TAILQ_HEAD(ticket_list, hss_issued_ticket);

struct hss_tickets {
    struct hss_broker *broker;
    struct hss_routine keeper;
    struct ticket_list kept; /* the keeper's alone; oldest first */

    pthread_mutex_t lock;
    struct ticket_list fresh;
};

/* Returns whether the ticket needs no more care. Most have been spent by their first check. */
static bool look_after(struct hss_broker *broker, struct hss_issued_ticket *issued, double now)
{
    bool withdrawn = issued->withdrawn;
    if (issued->place != 0 && now >= issued->check_at) {
        enum hss_code found = hss_queue_find(broker, issued->place, &issued->ticket);
        if (found == HSS_UNAVAILABLE)
            return false;
        if (found == HSS_OK && withdrawn)
            hss_queue_remove(broker, issued->place);
        if (found == HSS_NOT_FOUND || withdrawn)
            issued->place = 0;
        issued->check_at = now + CHECK_SECONDS;
    }
    if (issued->place == 0 && !withdrawn) {
        issued->place = hss_queue_put(broker, issued->priority, &issued->ticket);
        issued->check_at = now + CHECK_SECONDS;
    }
    return withdrawn && issued->place == 0;
}

static void take_fresh(struct hss_tickets *tickets)
{
    pthread_mutex_lock(&tickets->lock);
    TAILQ_CONCAT(&tickets->kept, &tickets->fresh, link);
    pthread_mutex_unlock(&tickets->lock);
}

static double keep_tickets(void *context)
{
    struct hss_tickets *tickets = context;
    take_fresh(tickets);
    double now = hss_clock_steady();
    for (struct hss_issued_ticket *issued = TAILQ_FIRST(&tickets->kept), *next; issued;
         issued = next) {
        next = TAILQ_NEXT(issued, link);
        if (look_after(tickets->broker, issued, now)) {
            TAILQ_REMOVE(&tickets->kept, issued, link);
            free(issued);
        }
    }
    return TAILQ_EMPTY(&tickets->kept) ? CHECK_SECONDS : REST_SECONDS;
}

struct hss_tickets *hss_tickets_start(struct hss_broker *broker, struct hss_error *error)
{
    struct hss_tickets *tickets = hss_alloc(1, sizeof *tickets, error);
    if (!tickets)
        return NULL;
    tickets->broker = broker;
    pthread_mutex_init(&tickets->lock, NULL);
    TAILQ_INIT(&tickets->kept);
    TAILQ_INIT(&tickets->fresh);
    if (hss_routine_start(&tickets->keeper, "nats-tickets", keep_tickets, tickets, error))
        return tickets;
    hss_tickets_stop(tickets);
    return NULL;
}

void hss_tickets_stop(struct hss_tickets *tickets)
{
    if (!tickets)
        return;
    hss_routine_stop(&tickets->keeper);
    take_fresh(tickets);
    for (struct hss_issued_ticket *issued = TAILQ_FIRST(&tickets->kept), *next; issued;
         issued = next) {
        next = TAILQ_NEXT(issued, link);
        look_after(tickets->broker, issued, INFINITY);
        free(issued);
    }
    pthread_mutex_destroy(&tickets->lock);
    free(tickets);
}

struct hss_issued_ticket *hss_tickets_issue(struct hss_tickets *tickets, enum hss_priority priority,
                                            struct hss_ticket ticket, struct hss_error *error)
{
    struct hss_issued_ticket *issued = hss_alloc(1, sizeof *issued, error);
    if (!issued)
        return NULL;
    issued->ticket = ticket;
    issued->priority = priority;
    pthread_mutex_lock(&tickets->lock);
    TAILQ_INSERT_TAIL(&tickets->fresh, issued, link);
    pthread_mutex_unlock(&tickets->lock);
    hss_routine_wake(&tickets->keeper);
    return issued;
}

void hss_tickets_withdraw(struct hss_issued_ticket *issued)
{
    issued->withdrawn = true;
}
