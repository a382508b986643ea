#include "cluster/owner.h"

#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "cluster/chunk.h"
#include "hssrecon/clock.h"
#include "hssrecon/memory.h"

/* Two losses may be bad luck, or another plane's fault. */
#define LOSSES_BEFORE_ALONE 2
#define MOST_STAGES 64

static const char waiting_stage[] = "waiting for a worker";
static const char solving_stage[] = "solve";

struct hss_offer {
    LIST_ENTRY(hss_offer) link;
    struct hss_owner *owner;
    uint64_t number;
    struct hss_plane *plane;
    const struct hss_recon_settings *settings;
    pthread_cond_t changed;

    uint64_t claim; /* zero while nobody holds the plane */
    double heard_at;
    bool begun, lent; /* by the present holder */
    size_t written;   /* positions, by the present holder */
    unsigned losses;
    bool touched; /* some missing samples may not be zero */

    const char *stage; /* NULL until a holder names one */
    double fraction;
    bool ending, finished;
    struct hss_outcome outcome;
};

struct hss_owner {
    double claim_seconds;
    pthread_mutex_t lock;
    LIST_HEAD(, hss_offer) offers;
    uint64_t planes_sent;
    /* Monitors keep the pointers that they are given. */
    char stages[MOST_STAGES][HSS_STAGE_SIZE];
    size_t stage_count;
};

/* What follows the head of a call, and the room after the verdict of its answer. */
struct exchange {
    struct hss_call call;
    const uint8_t *body;
    size_t body_length;
    uint8_t *answer;
    size_t room, answer_length;
};

struct hss_owner *hss_owner_create(double claim_seconds, struct hss_error *error)
{
    struct hss_owner *owner = hss_alloc(1, sizeof *owner, error);
    if (owner)
        *owner =
            (struct hss_owner){.claim_seconds = claim_seconds, .lock = PTHREAD_MUTEX_INITIALIZER};
    return owner;
}

void hss_owner_destroy(struct hss_owner *owner)
{
    if (owner)
        pthread_mutex_destroy(&owner->lock);
    free(owner);
}

uint64_t hss_owner_planes_sent(struct hss_owner *owner)
{
    pthread_mutex_lock(&owner->lock);
    uint64_t planes = owner->planes_sent;
    pthread_mutex_unlock(&owner->lock);
    return planes;
}

struct hss_offer *hss_offer_begin(struct hss_owner *owner, uint64_t number, struct hss_plane *plane,
                                  const struct hss_recon_settings *settings,
                                  struct hss_error *error)
{
    struct hss_offer *offer = hss_alloc(1, sizeof *offer, error);
    if (!offer)
        return NULL;
    *offer = (struct hss_offer){.owner = owner,
                                .number = number,
                                .plane = plane,
                                .settings = settings,
                                .changed = PTHREAD_COND_INITIALIZER};
    pthread_mutex_lock(&owner->lock);
    LIST_INSERT_HEAD(&owner->offers, offer, link);
    pthread_mutex_unlock(&owner->lock);
    return offer;
}

static bool is_held(const struct hss_offer *offer)
{
    return offer->lent ||
           (offer->claim && hss_clock_steady() < offer->heard_at + offer->owner->claim_seconds);
}

static bool holds_any(const struct hss_owner *owner)
{
    const struct hss_offer *offer = LIST_FIRST(&owner->offers);
    while (offer && !is_held(offer))
        offer = LIST_NEXT(offer, link);
    return offer != NULL;
}

struct hss_offer_news hss_offer_wait(struct hss_offer *offer, bool linked, double seconds)
{
    pthread_mutex_lock(&offer->owner->lock);
    if (!linked)
        offer->begun = false;
    if (!offer->finished && seconds > 0)
        hss_cond_wait_until(&offer->changed, &offer->owner->lock, hss_clock_steady() + seconds);
    struct hss_offer_news news = {offer->stage, offer->fraction, is_held(offer),
                                  holds_any(offer->owner), offer->finished};
    if (!news.stage || (offer->claim && !news.held))
        news.stage = news.held ? solving_stage : waiting_stage;
    pthread_mutex_unlock(&offer->owner->lock);
    return news;
}

/* Solvers count on zeros where nothing was acquired. */
static void clear_estimates(struct hss_kspace *kspace)
{
    size_t positions = kspace->rows * kspace->columns;
    for (size_t coil = 0; coil < kspace->coils; coil++)
        for (size_t i = 0; i < positions; i++)
            if (kspace->mask[i] != HSS_SAMPLE_ACQUIRED)
                kspace->values[coil * positions + i] = 0;
}

bool hss_offer_end(struct hss_offer *offer, struct hss_outcome *outcome)
{
    struct hss_owner *owner = offer->owner;
    pthread_mutex_lock(&owner->lock);
    offer->ending = true;
    while (offer->lent)
        pthread_cond_wait(&offer->changed, &owner->lock);
    LIST_REMOVE(offer, link);
    pthread_mutex_unlock(&owner->lock);

    bool finished = offer->finished;
    if (finished)
        *outcome = offer->outcome;
    pthread_cond_destroy(&offer->changed);
    free(offer);
    return finished;
}

static struct hss_offer *find_offer(struct hss_owner *owner, uint64_t number)
{
    struct hss_offer *offer = LIST_FIRST(&owner->offers);
    while (offer && offer->number != number)
        offer = LIST_NEXT(offer, link);
    return offer;
}

struct hss_plane *hss_owner_lend(struct hss_owner *owner, uint64_t number, uint64_t claim)
{
    pthread_mutex_lock(&owner->lock);
    struct hss_offer *offer = find_offer(owner, number);
    bool holds = offer && offer->claim == claim && !offer->ending && !offer->finished;
    bool touched = holds && offer->touched;
    if (holds)
        offer->lent = offer->touched = true;
    pthread_mutex_unlock(&owner->lock);
    if (touched)
        clear_estimates(&offer->plane->data);
    return holds ? offer->plane : NULL;
}

static void drop_holder(struct hss_offer *offer)
{
    offer->claim = offer->written = 0;
    offer->begun = offer->lent = false;
    pthread_cond_signal(&offer->changed);
}

static enum hss_verdict give_up(struct hss_offer *offer, enum hss_code code, const char *reason)
{
    offer->outcome = (struct hss_outcome){0};
    hss_error_set(&offer->outcome.error, code, "%s", reason);
    offer->finished = true;
    drop_holder(offer);
    return HSS_VERDICT_GONE;
}

static enum hss_verdict refuse_damage(struct hss_offer *offer)
{
    return give_up(offer, HSS_MALFORMED, "a worker node sent a damaged message about a plane");
}

static enum hss_verdict answer_claim(struct hss_offer *offer, struct exchange *exchange)
{
    if (offer->claim != exchange->call.claim) {
        if (is_held(offer))
            return HSS_VERDICT_TAKEN;
        offer->losses += offer->begun;
        if (offer->losses == HSS_MOST_LOST_HOLDERS)
            return give_up(offer, HSS_CRASHED,
                           "one worker node after another died while it held the same plane");
        drop_holder(offer);
        offer->claim = exchange->call.claim;
    }
    const struct hss_plane *plane = offer->plane;
    bool has_reference = plane->reference.values != NULL;
    struct hss_order order = {.coils = plane->data.coils,
                              .rows = plane->data.rows,
                              .columns = plane->data.columns,
                              .reference_rows = has_reference ? plane->reference.rows : 0,
                              .reference_columns = has_reference ? plane->reference.columns : 0,
                              .alone = offer->losses >= LOSSES_BEFORE_ALONE,
                              .noise_variance = plane->noise_variance,
                              .settings = *offer->settings};
    memcpy(exchange->answer, &order, sizeof order);
    exchange->answer_length = sizeof order;
    return HSS_VERDICT_GO;
}

static enum hss_verdict answer_read(struct hss_offer *offer, struct exchange *exchange)
{
    const struct hss_kspace *kspace =
        exchange->call.reference ? &offer->plane->reference : &offer->plane->data;
    struct hss_span span = {.first = exchange->call.first};
    exchange->answer_length =
        hss_chunk_pack(kspace, HSS_SAMPLE_ACQUIRED, &span, exchange->answer, exchange->room);
    offer->begun = true;
    return exchange->answer_length > 0 ? HSS_VERDICT_GO : refuse_damage(offer);
}

static enum hss_verdict answer_write(struct hss_offer *offer, const struct exchange *exchange)
{
    struct hss_span span;
    if (!hss_chunk_unpack(&offer->plane->data, HSS_SAMPLE_MISSING, &span, exchange->body,
                          exchange->body_length) ||
        span.first > offer->written)
        return refuse_damage(offer);
    offer->touched = true;
    offer->written = hss_size_max(offer->written, span.first + span.count);
    return HSS_VERDICT_GO;
}

static const char *keep_stage(struct hss_owner *owner, const char name[HSS_STAGE_SIZE])
{
    for (size_t i = 0; i < owner->stage_count; i++)
        if (strcmp(owner->stages[i], name) == 0)
            return owner->stages[i];
    if (owner->stage_count == MOST_STAGES)
        return solving_stage;
    return memcpy(owner->stages[owner->stage_count++], name, HSS_STAGE_SIZE);
}

static enum hss_verdict answer_stage(struct hss_offer *offer, const struct exchange *exchange)
{
    struct hss_stage stage;
    if (!hss_stage_read(&stage, exchange->body, exchange->body_length))
        return refuse_damage(offer);
    offer->stage = *stage.name ? keep_stage(offer->owner, stage.name) : NULL;
    offer->fraction = stage.fraction;
    if (exchange->call.verb == HSS_VERB_RELEASE)
        drop_holder(offer);
    return HSS_VERDICT_GO;
}

static enum hss_verdict answer_finish(struct hss_offer *offer, const struct exchange *exchange)
{
    if (!hss_outcome_read(&offer->outcome, exchange->body, exchange->body_length))
        return refuse_damage(offer);
    const struct hss_kspace *kspace = &offer->plane->data;
    if (offer->outcome.error.code == HSS_OK && !offer->lent) {
        if (offer->written != kspace->rows * kspace->columns)
            return refuse_damage(offer);
        offer->owner->planes_sent++;
    }
    offer->finished = true;
    drop_holder(offer);
    return HSS_VERDICT_GONE;
}

static enum hss_verdict answer_holder(struct hss_offer *offer, struct exchange *exchange)
{
    switch (exchange->call.verb) {
    case HSS_VERB_READ:
        return answer_read(offer, exchange);
    case HSS_VERB_WRITE:
        return answer_write(offer, exchange);
    case HSS_VERB_PROGRESS:
    case HSS_VERB_RELEASE:
        return answer_stage(offer, exchange);
    case HSS_VERB_FINISH:
        return answer_finish(offer, exchange);
    default:
        return refuse_damage(offer);
    }
}

static enum hss_verdict judge(struct hss_owner *owner, struct exchange *exchange)
{
    const struct hss_call *call = &exchange->call;
    struct hss_offer *offer = find_offer(owner, call->plane);
    if (!offer || offer->finished)
        return HSS_VERDICT_GONE;
    bool from_holder = call->claim != 0 && call->claim == offer->claim;
    bool gives_back = call->verb == HSS_VERB_FINISH || call->verb == HSS_VERB_RELEASE;
    if (offer->ending && !(from_holder && gives_back))
        return HSS_VERDICT_GONE;

    enum hss_verdict verdict = HSS_VERDICT_TAKEN;
    if (call->verb == HSS_VERB_CLAIM && call->claim != 0)
        verdict = answer_claim(offer, exchange);
    else if (from_holder)
        verdict = answer_holder(offer, exchange);
    if (verdict == HSS_VERDICT_GO)
        offer->heard_at = hss_clock_steady();
    return verdict;
}

size_t hss_owner_answer(struct hss_owner *owner, const uint8_t *call, size_t length,
                        uint8_t *answer, size_t room)
{
    uint64_t verdict = HSS_VERDICT_GONE;
    struct exchange exchange = {.answer = answer + sizeof verdict, .room = room - sizeof verdict};
    if (length >= sizeof exchange.call) {
        memcpy(&exchange.call, call, sizeof exchange.call);
        exchange.body = call + sizeof exchange.call;
        exchange.body_length = length - sizeof exchange.call;
        pthread_mutex_lock(&owner->lock);
        verdict = judge(owner, &exchange);
        pthread_mutex_unlock(&owner->lock);
    }
    memcpy(answer, &verdict, sizeof verdict);
    return sizeof verdict + exchange.answer_length;
}
