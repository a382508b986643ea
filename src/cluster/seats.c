#include "cluster/seats.h"

#include <stdlib.h>

#include "hssrecon/clock.h"
#include "hssrecon/memory.h"

/* One plane arriving, one being solved and one leaving. */
#define SEATS_PER_WORKER 3

struct hss_seats {
    size_t workers, memory;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    LIST_HEAD(, hss_seat) taken;
    bool closed;
};

struct tally {
    size_t taken, needing_workers, waiting, reserved;
};

/* Of the seats at least as urgent as `priority`. */
static struct tally count_seats(const struct hss_seats *seats, enum hss_priority priority)
{
    struct tally tally = {0};
    for (struct hss_seat *seat = LIST_FIRST(&seats->taken); seat; seat = LIST_NEXT(seat, link)) {
        if (seat->priority > priority)
            continue;
        tally.taken++;
        tally.needing_workers += !seat->nearly_free;
        tally.waiting += seat->wanted > 0;
        tally.reserved += seat->reserved;
    }
    return tally;
}

static bool has_vacancy(const struct hss_seats *seats, enum hss_priority priority)
{
    struct tally tally = count_seats(seats, priority);
    return !seats->closed && tally.needing_workers < seats->workers && tally.waiting == 0 &&
           tally.taken < SEATS_PER_WORKER * seats->workers;
}

struct hss_seats *hss_seats_create(size_t workers, size_t memory, struct hss_error *error)
{
    struct hss_seats *seats = hss_alloc(1, sizeof *seats, error);
    if (seats)
        *seats = (struct hss_seats){.workers = workers,
                                    .memory = memory,
                                    .lock = PTHREAD_MUTEX_INITIALIZER,
                                    .changed = PTHREAD_COND_INITIALIZER};
    return seats;
}

void hss_seats_close(struct hss_seats *seats)
{
    if (!seats)
        return;
    pthread_mutex_lock(&seats->lock);
    seats->closed = true;
    pthread_cond_broadcast(&seats->changed);
    while (!LIST_EMPTY(&seats->taken))
        pthread_cond_wait(&seats->changed, &seats->lock);
    pthread_mutex_unlock(&seats->lock);
}

void hss_seats_destroy(struct hss_seats *seats)
{
    if (!seats)
        return;
    pthread_cond_destroy(&seats->changed);
    pthread_mutex_destroy(&seats->lock);
    free(seats);
}

bool hss_seats_await_vacancy(struct hss_seats *seats, enum hss_priority priority, double seconds)
{
    pthread_mutex_lock(&seats->lock);
    if (!has_vacancy(seats, priority))
        hss_cond_wait_until(&seats->changed, &seats->lock, hss_clock_steady() + seconds);
    bool vacancy = has_vacancy(seats, priority);
    pthread_mutex_unlock(&seats->lock);
    return vacancy;
}

bool hss_seats_take(struct hss_seats *seats, struct hss_seat *seat, enum hss_priority priority)
{
    *seat = (struct hss_seat){.priority = priority};
    pthread_mutex_lock(&seats->lock);
    bool vacancy = has_vacancy(seats, priority);
    if (vacancy)
        LIST_INSERT_HEAD(&seats->taken, seat, link);
    pthread_mutex_unlock(&seats->lock);
    return vacancy;
}

void hss_seats_leave(struct hss_seats *seats, struct hss_seat *seat)
{
    pthread_mutex_lock(&seats->lock);
    LIST_REMOVE(seat, link);
    pthread_cond_broadcast(&seats->changed);
    pthread_mutex_unlock(&seats->lock);
}

static bool fits_beside(const struct hss_seats *seats, enum hss_priority priority, size_t bytes)
{
    return bytes <= seats->memory - count_seats(seats, priority).reserved;
}

static bool may_reserve(const struct hss_seats *seats, const struct hss_seat *seat)
{
    bool urgent_waits = seat->priority > 0 && count_seats(seats, seat->priority - 1).waiting > 0;
    return !urgent_waits && fits_beside(seats, HSS_PRIORITY_COUNT, seat->wanted);
}

bool hss_seats_reserve(struct hss_seats *seats, struct hss_seat *seat, size_t bytes, double seconds)
{
    pthread_mutex_lock(&seats->lock);
    seat->wanted = bytes;
    if (!may_reserve(seats, seat))
        hss_cond_wait_until(&seats->changed, &seats->lock, hss_clock_steady() + seconds);
    bool reserved = may_reserve(seats, seat);
    if (reserved) {
        seat->reserved = bytes;
        seat->wanted = 0;
        pthread_cond_broadcast(&seats->changed);
    }
    pthread_mutex_unlock(&seats->lock);
    return reserved;
}

bool hss_seats_is_in_the_way(struct hss_seats *seats, const struct hss_seat *seat)
{
    bool in_the_way = false;
    pthread_mutex_lock(&seats->lock);
    for (struct hss_seat *other = LIST_FIRST(&seats->taken); other; other = LIST_NEXT(other, link))
        in_the_way |= other->priority < seat->priority && seat->reserved > 0 &&
                      !fits_beside(seats, HSS_PRIORITY_COUNT, other->wanted) &&
                      fits_beside(seats, other->priority, other->wanted);
    pthread_mutex_unlock(&seats->lock);
    return in_the_way;
}

void hss_seats_nearly_free(struct hss_seats *seats, struct hss_seat *seat)
{
    pthread_mutex_lock(&seats->lock);
    if (!seat->nearly_free)
        pthread_cond_broadcast(&seats->changed);
    seat->nearly_free = true;
    pthread_mutex_unlock(&seats->lock);
}
