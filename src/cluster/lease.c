#include "cluster/lease.h"

#include <stdlib.h>
#include <string.h>

#include "cluster/line.h"
#include "hssrecon/clock.h"
#include "hssrecon/memory.h"

/* The next plane is fetched when this one has so long to go. Any sooner, and it could sit here
 * while another node is idle. */
#define LOOK_AHEAD_SECONDS 0.2

struct lease {
    struct hss_node *node;
    enum hss_priority priority;
    struct hss_message delivery;
    struct hss_seat seat;
    struct hss_line line;
    struct hss_order order;
    struct hss_plane copy, *plane; /* the plane is the copy, unless this node owns it */
    struct hss_outcome outcome;
    const char *excuse; /* the stage that the job shows if the plane is given back */

    /* Shared with the solver. */
    double started_at;
    _Atomic(const char *) stage;
    _Atomic double fraction;
    atomic_bool stop;
    pthread_mutex_t lock;
    pthread_cond_t ended;
    bool solver_done;
};

/* Nothing was settled, so the plane goes back to the queue. */
#define GIVE_BACK HSS_VERDICT_SILENT

static bool has_failed(const struct lease *lease)
{
    return lease->outcome.error.code != HSS_OK;
}

static enum hss_verdict report_progress(struct lease *lease)
{
    if (lease->node->stopping || hss_seats_is_in_the_way(lease->node->seats, &lease->seat))
        return GIVE_BACK;
    return hss_line_progress(&lease->line, lease->stage, lease->fraction);
}

static size_t memory_needed(const struct hss_order *order)
{
    size_t positions = order->rows * order->columns;
    positions += order->reference_rows * order->reference_columns;
    return hss_size_add(
        positions * (order->coils * sizeof(float complex) + 1),
        hss_recon_memory(order->coils, order->rows, order->columns, &order->settings));
}

static enum hss_verdict reserve_memory(struct lease *lease)
{
    size_t budget = lease->node->memory_budget, bytes = memory_needed(&lease->order);
    /* A job of this node's own has been held to the budget already. */
    if (bytes > budget && !lease->plane) {
        lease->excuse = "waiting for a node with enough memory";
        return GIVE_BACK;
    }
    if (bytes > budget || lease->order.alone)
        bytes = budget;
    enum hss_verdict verdict = HSS_VERDICT_GO;
    while (verdict == HSS_VERDICT_GO &&
           !hss_seats_reserve(lease->node->seats, &lease->seat, bytes, HSS_PROGRESS_SECONDS))
        verdict = report_progress(lease);
    return verdict;
}

static enum hss_verdict fetch_plane(struct lease *lease)
{
    const struct hss_order *order = &lease->order;
    struct hss_error *error = &lease->outcome.error;
    struct hss_plane *plane = lease->plane = &lease->copy;
    plane->noise_variance = order->noise_variance;
    if (!hss_kspace_alloc(&plane->data, order->coils, order->rows, order->columns, error))
        return HSS_VERDICT_GO;
    if (order->reference_rows > 0 &&
        !hss_kspace_alloc(&plane->reference, order->coils, order->reference_rows,
                          order->reference_columns, error))
        return HSS_VERDICT_GO;
    return hss_line_read(&lease->line, plane, error);
}

static void note_progress(void *context, const char *stage, double fraction)
{
    struct lease *lease = context;
    lease->stage = stage;
    lease->fraction = fraction;
    double spent = hss_clock_steady() - lease->started_at;
    if (spent * (1 - fraction) < LOOK_AHEAD_SECONDS * fraction)
        hss_seats_nearly_free(lease->node->seats, &lease->seat);
}

static bool reconstruct(void *context, struct hss_error *error)
{
    struct lease *lease = context;
    struct hss_monitor monitor = {&lease->stop, note_progress, lease};
    lease->started_at = hss_clock_steady();
    return hss_recon_plane(lease->plane, &lease->order.settings, &monitor, &lease->outcome.report,
                           error);
}

static void *wait_for_worker(void *argument)
{
    struct lease *lease = argument;
    struct hss_monitor monitor = {.stop = &lease->stop};
    struct hss_error error;
    if (hss_pool_run(lease->node->pool, lease->priority, &monitor, reconstruct, lease, &error))
        lease->node->planes_solved++;
    else
        lease->outcome.error = error;
    hss_seats_nearly_free(lease->node->seats, &lease->seat);
    pthread_mutex_lock(&lease->lock);
    lease->solver_done = true;
    pthread_cond_signal(&lease->ended);
    pthread_mutex_unlock(&lease->lock);
    return NULL;
}

static bool solver_ends_soon(struct lease *lease)
{
    pthread_mutex_lock(&lease->lock);
    if (!lease->solver_done)
        hss_cond_wait_until(&lease->ended, &lease->lock, hss_clock_steady() + HSS_PROGRESS_SECONDS);
    bool done = lease->solver_done;
    pthread_mutex_unlock(&lease->lock);
    return done;
}

/* This thread stays free to talk to the owner, even while an urgent plane has taken the worker. */
static enum hss_verdict solve(struct lease *lease)
{
    pthread_t waiter;
    if (pthread_create(&waiter, NULL, wait_for_worker, lease) != 0)
        return GIVE_BACK;
    enum hss_verdict verdict = HSS_VERDICT_GO;
    while (verdict == HSS_VERDICT_GO && !solver_ends_soon(lease))
        verdict = report_progress(lease);
    lease->stop = true;
    pthread_join(waiter, NULL);
    return verdict;
}

/* A step that fails leaves the cause in the outcome, which still goes to the owner. */
static enum hss_verdict work(struct lease *lease)
{
    enum hss_verdict verdict = hss_line_claim(&lease->line, &lease->order, &lease->outcome.error);
    if (verdict != HSS_VERDICT_GO)
        return verdict;
    lease->plane = hss_line_borrow(&lease->line);
    bool borrowed = lease->plane != NULL;
    if (!has_failed(lease))
        verdict = reserve_memory(lease);
    if (verdict == HSS_VERDICT_GO && !has_failed(lease) && !borrowed)
        verdict = fetch_plane(lease);
    if (verdict == HSS_VERDICT_GO && !has_failed(lease))
        verdict = solve(lease);
    if (verdict == HSS_VERDICT_GO && !has_failed(lease) && !borrowed)
        verdict = hss_line_write(&lease->line, &lease->plane->data);
    if (verdict == HSS_VERDICT_GO)
        return hss_line_finish(&lease->line, &lease->outcome);
    if (verdict == GIVE_BACK || borrowed)
        hss_line_release(&lease->line, lease->excuse);
    return verdict;
}

static void *run_lease(void *argument)
{
    struct lease *lease = argument;
    pthread_setname_np(pthread_self(), "nats-lease");
    enum hss_verdict verdict = work(lease);
    if (verdict != HSS_VERDICT_TAKEN)
        hss_queue_acknowledge(&lease->delivery,
                              verdict == GIVE_BACK ? HSS_RECEIPT_RETURNED : HSS_RECEIPT_SPENT);

    hss_line_close(&lease->line);
    hss_message_free(&lease->delivery);
    hss_kspace_free(&lease->copy.data);
    hss_kspace_free(&lease->copy.reference);
    hss_seats_leave(lease->node->seats, &lease->seat);
    free(lease);
    return NULL;
}

bool hss_lease_start(struct hss_node *node, enum hss_priority priority, struct hss_ticket ticket,
                     const struct hss_message *delivery)
{
    struct hss_error error;
    struct lease *lease = hss_alloc(1, sizeof *lease, &error);
    if (!lease)
        return false;
    *lease = (struct lease){.node = node,
                            .priority = priority,
                            .delivery = *delivery,
                            .excuse = "",
                            .stage = "",
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .ended = PTHREAD_COND_INITIALIZER};
    memcpy(lease->outcome.node, node->name, sizeof node->name);
    if (hss_line_open(&lease->line, node, ticket, &lease->delivery, &error) &&
        hss_seats_take(node->seats, &lease->seat, priority)) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, run_lease, lease) == 0) {
            pthread_detach(thread);
            return true;
        }
        hss_seats_leave(node->seats, &lease->seat);
    }
    hss_line_close(&lease->line);
    free(lease);
    return false;
}
