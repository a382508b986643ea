/* A node's life cycle, and its two sides: offering the planes of its own jobs, and drawing any
 * node's tickets for its workers. protocol.h describes what passes between them. */
#include "hssrecon/cluster.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cluster/lease.h"
#include "cluster/roster.h"
#include "cluster/routine.h"
#include "cluster/tickets.h"
#include "hssrecon/memory.h"

#define POLL_SECONDS 0.05
/* Short enough that a ticket's redelivery finds the old claim lapsed. */
#define CLAIM_SECONDS (HSS_REDELIVERY_SECONDS - 1)
/* One being solved and one on its way, for each worker; and some being put together or stored. */
#define OFFERS_PER_WORKER 2
#define SPARE_OFFERS 2

struct drawer {
    struct hss_node *node;
    enum hss_priority priority;
    struct hss_routine routine;
};

struct hss_cluster {
    struct hss_node node;
    struct hss_plane_solver solver;
    struct hss_tickets *tickets;
    struct hss_roster *roster;
    _Atomic uint64_t planes_offered;
    struct drawer drawers[HSS_PRIORITY_COUNT];
    struct hss_routine answerer;
    uint8_t answer[HSS_MESSAGE_BYTES];
};

static double answer_call(void *context)
{
    struct hss_cluster *cluster = context;
    struct hss_message call;
    if (hss_broker_receive(cluster->node.broker, HSS_CHANNEL_CALLS, &call)) {
        size_t length =
            hss_owner_answer(cluster->node.owner, call.bytes, call.length, cluster->answer,
                             hss_broker_message_bytes(cluster->node.broker));
        hss_message_answer(&call, cluster->answer, length);
        hss_message_free(&call);
    }
    return 0;
}

static double draw_ticket(void *context)
{
    struct drawer *drawer = context;
    struct hss_node *node = drawer->node;
    if (node->stopping)
        return POLL_SECONDS;
    struct hss_message delivery;
    if (!hss_seats_await_vacancy(node->seats, drawer->priority, HSS_PROGRESS_SECONDS) ||
        !hss_broker_receive(node->broker, HSS_CHANNEL_QUEUE + drawer->priority, &delivery))
        return 0;
    struct hss_ticket ticket;
    bool sound = hss_ticket_read(&ticket, delivery.bytes, delivery.length);
    if (!sound || !hss_lease_start(node, drawer->priority, ticket, &delivery)) {
        hss_queue_acknowledge(&delivery, sound ? HSS_RECEIPT_RETURNED : HSS_RECEIPT_SPENT);
        hss_message_free(&delivery);
    }
    return 0;
}

static bool needs_solving(const struct hss_kspace *data, const struct hss_recon_settings *settings)
{
    return settings->method != HSS_METHOD_ZERO_FILLED &&
           memchr(data->mask, HSS_SAMPLE_MISSING, data->rows * data->columns);
}

/* Without a broker, a node hands its own tickets to its workers. Waits briefly for a vacancy. */
static bool take_own(struct hss_node *node, enum hss_priority priority, struct hss_ticket ticket)
{
    return hss_seats_await_vacancy(node->seats, priority, POLL_SECONDS) &&
           hss_lease_start(node, priority, ticket, &(struct hss_message){0});
}

/* Returns once the plane is finished. Fails if told to stop. */
static bool await_offer(struct hss_node *node, struct hss_offer *offer, enum hss_priority priority,
                        struct hss_ticket ticket, const struct hss_monitor *monitor,
                        struct hss_error *error)
{
    struct hss_monitor mute = {.stop = monitor ? monitor->stop : NULL};
    bool has_workers = hss_pool_workers(node->pool) > 0;
    double seconds = 0;
    for (bool is_first = true;; is_first = false) {
        bool linked = hss_broker_link(node->broker, NULL) != 0;
        struct hss_offer_news news = hss_offer_wait(offer, linked, seconds);
        if (news.finished)
            return true;
        bool stranded = !linked && !news.held;
        const char *stage = stranded && !has_workers ? "waiting for the broker" : news.stage;
        /* Some planes are always waiting, which is no news while others are being solved. */
        bool is_news = is_first || news.held || !news.any_held;
        if (!hss_monitor_step(is_news ? monitor : &mute, stage, news.fraction, error))
            return false;
        seconds = stranded && has_workers && !take_own(node, priority, ticket) ? 0 : POLL_SECONDS;
    }
}

static bool accept_outcome(const struct hss_node *node, const struct hss_outcome *outcome,
                           struct hss_plane_report *report, struct hss_error *error)
{
    const struct hss_error *failure = &outcome->error;
    *report = outcome->report;
    if (failure->code == HSS_OK)
        return true;
    if (*outcome->node && strcmp(outcome->node, node->name) != 0)
        return hss_fail(error, failure->code, "%s (on node %s)", failure->message, outcome->node);
    *error = *failure;
    return false;
}

static bool solve(void *context, enum hss_priority priority, struct hss_plane *plane,
                  const struct hss_recon_settings *settings, const struct hss_monitor *monitor,
                  struct hss_plane_report *report, struct hss_error *error)
{
    struct hss_cluster *cluster = context;
    struct hss_node *node = &cluster->node;
    if (!needs_solving(&plane->data, settings))
        return hss_recon_plane(plane, settings, monitor, report, error);

    struct hss_ticket ticket = {node->id, ++cluster->planes_offered};
    struct hss_offer *offer = hss_offer_begin(node->owner, ticket.plane, plane, settings, error);
    if (!offer)
        return false;
    struct hss_issued_ticket *issued = hss_tickets_issue(cluster->tickets, priority, ticket, error);
    bool ok = issued && await_offer(node, offer, priority, ticket, monitor, error);
    if (issued)
        hss_tickets_withdraw(issued);
    struct hss_outcome outcome;
    hss_offer_end(offer, &outcome);
    return ok && accept_outcome(node, &outcome, report, error);
}

static size_t width(void *context)
{
    struct hss_cluster *cluster = context;
    return OFFERS_PER_WORKER * hss_roster_workers(cluster->roster) + SPARE_OFFERS;
}

static void choose_name(char name[HSS_NAME_SIZE], const char *wanted)
{
    if (wanted && *wanted)
        snprintf(name, HSS_NAME_SIZE, "%s", wanted);
    else
        gethostname(name, HSS_NAME_SIZE);
    hss_text_tidy(name, HSS_NAME_SIZE);
}

static bool start_drawers(struct hss_cluster *cluster, struct hss_error *error)
{
    for (enum hss_priority priority = 0; priority < HSS_PRIORITY_COUNT; priority++) {
        struct drawer *drawer = &cluster->drawers[priority];
        *drawer = (struct drawer){.node = &cluster->node, .priority = priority};
        if (!hss_routine_start(&drawer->routine, "nats-draw", draw_ticket, drawer, error))
            return false;
    }
    return true;
}

struct hss_cluster *hss_cluster_start(const struct hss_cluster_settings *settings,
                                      struct hss_pool *pool, struct hss_error *error)
{
    struct hss_cluster *cluster = hss_alloc(1, sizeof *cluster, error);
    if (!cluster)
        return NULL;
    cluster->solver = (struct hss_plane_solver){solve, width, cluster};
    struct hss_node *node = &cluster->node;
    node->id = hss_unique_number();
    node->pool = pool;
    node->memory_budget = settings->memory_budget;
    choose_name(node->name, settings->name);

    size_t workers = hss_pool_workers(pool);
    bool ok = (node->owner = hss_owner_create(CLAIM_SECONDS, error)) &&
              (node->seats = hss_seats_create(workers, node->memory_budget, error)) &&
              (node->broker = hss_broker_open(settings, node->id, error)) &&
              (cluster->tickets = hss_tickets_start(node->broker, error)) &&
              (cluster->roster = hss_roster_start(node, error)) &&
              hss_routine_start(&cluster->answerer, "nats-answer", answer_call, cluster, error) &&
              (workers == 0 || start_drawers(cluster, error));
    if (ok)
        return cluster;
    hss_cluster_stop(cluster);
    return NULL;
}

void hss_cluster_stop(struct hss_cluster *cluster)
{
    if (!cluster)
        return;
    struct hss_node *node = &cluster->node;
    node->stopping = true;
    hss_seats_close(node->seats);
    hss_tickets_stop(cluster->tickets);
    hss_broker_hang_up(node->broker);
    for (enum hss_priority priority = 0; priority < HSS_PRIORITY_COUNT; priority++)
        hss_routine_stop(&cluster->drawers[priority].routine);
    hss_routine_stop(&cluster->answerer);
    hss_roster_stop(cluster->roster);
    hss_broker_close(node->broker);
    hss_seats_destroy(node->seats);
    hss_owner_destroy(node->owner);
    free(cluster);
}

const struct hss_plane_solver *hss_cluster_solver(struct hss_cluster *cluster)
{
    return &cluster->solver;
}

json_t *hss_cluster_status(struct hss_cluster *cluster)
{
    struct hss_error reason;
    bool linked = hss_broker_link(cluster->node.broker, &reason) != 0;
    hss_text_tidy(reason.message, sizeof reason.message);
    return json_pack("{sb ss? so}", "connected", linked, "error", linked ? NULL : reason.message,
                     "nodes", hss_roster_describe(cluster->roster));
}
