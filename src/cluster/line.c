#include "cluster/line.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cluster/chunk.h"
#include "hssrecon/clock.h"
#include "hssrecon/memory.h"

/* Work on a plane is kept through a restart of the broker that takes less than this. */
#define PATIENCE_SECONDS 10.0
#define RECALL_MICROSECONDS 100000

bool hss_line_open(struct hss_line *line, struct hss_node *node, struct hss_ticket ticket,
                   const struct hss_message *delivery, struct hss_error *error)
{
    double now = hss_clock_steady();
    *line = (struct hss_line){.node = node,
                              .delivery = delivery,
                              .ticket = ticket,
                              .claim = hss_unique_number(),
                              .link = hss_broker_link(node->broker, NULL),
                              .answered_at = now,
                              .extended_at = now};
    line->buffer = hss_alloc_uncleared(HSS_MESSAGE_BYTES, 1, error);
    return line->buffer != NULL;
}

void hss_line_close(struct hss_line *line)
{
    hss_message_free(&line->answer);
    free(line->buffer);
}

static bool is_own(const struct hss_line *line)
{
    return line->ticket.owner == line->node->id;
}

static uint8_t *call_body(const struct hss_line *line)
{
    return line->buffer + sizeof(struct hss_call);
}

static enum hss_code exchange(struct hss_line *line, size_t length)
{
    hss_message_free(&line->answer);
    if (!is_own(line))
        return hss_broker_call(line->node->broker, line->ticket.owner, line->buffer, length,
                               &line->answer);
    uint8_t *answer = line->buffer + length;
    line->answer.bytes = answer;
    line->answer.length = hss_owner_answer(line->node->owner, line->buffer, length, answer,
                                           HSS_MESSAGE_BYTES - length);
    return HSS_OK;
}

/* The body is already in place. Leaves line->answer at what follows the verdict. */
static enum hss_verdict call_once(struct hss_line *line, struct hss_call call, size_t body_length)
{
    if (hss_clock_steady() > line->extended_at + HSS_PROGRESS_SECONDS) {
        hss_queue_acknowledge(line->delivery, HSS_RECEIPT_WORKING);
        line->extended_at = hss_clock_steady();
    }
    call.plane = line->ticket.plane;
    call.claim = line->claim;
    memcpy(line->buffer, &call, sizeof call);
    enum hss_code code = exchange(line, sizeof call + body_length);
    /* After a restart of the broker, the owner may just be later than this node in coming back. */
    if (code == HSS_NOT_FOUND && line->link == hss_broker_link(line->node->broker, NULL))
        return HSS_VERDICT_GONE;

    uint64_t verdict;
    if (code != HSS_OK || line->answer.length < sizeof verdict)
        return HSS_VERDICT_SILENT;
    memcpy(&verdict, line->answer.bytes, sizeof verdict);
    if (verdict >= HSS_VERDICT_SILENT)
        return HSS_VERDICT_SILENT;
    line->answer.bytes += sizeof verdict;
    line->answer.length -= sizeof verdict;
    line->answered_at = hss_clock_steady();
    line->link = hss_broker_link(line->node->broker, NULL);
    return (enum hss_verdict)verdict;
}

static bool is_patient(const struct hss_line *line)
{
    return !line->node->stopping && hss_clock_steady() < line->answered_at + PATIENCE_SECONDS;
}

static enum hss_verdict call_patiently(struct hss_line *line, struct hss_call call,
                                       size_t body_length)
{
    enum hss_verdict verdict;
    while ((verdict = call_once(line, call, body_length)) == HSS_VERDICT_SILENT && is_patient(line))
        usleep(RECALL_MICROSECONDS);
    return verdict;
}

enum hss_verdict hss_line_claim(struct hss_line *line, struct hss_order *order,
                                struct hss_error *error)
{
    enum hss_verdict verdict = call_once(line, (struct hss_call){.verb = HSS_VERB_CLAIM}, 0);
    if (verdict == HSS_VERDICT_GO)
        hss_order_read(order, line->answer.bytes, line->answer.length, error);
    /* The broker takes minutes to notice a machine that lost power, and its tickets would keep
     * workers waiting all that time. An owner that is alive replaces a ticket that was dropped. */
    return verdict == HSS_VERDICT_SILENT ? HSS_VERDICT_GONE : verdict;
}

struct hss_plane *hss_line_borrow(struct hss_line *line)
{
    return is_own(line) ? hss_owner_lend(line->node->owner, line->ticket.plane, line->claim) : NULL;
}

static enum hss_verdict read_kspace(struct hss_line *line, struct hss_kspace *kspace,
                                    bool reference, struct hss_error *error)
{
    struct hss_call call = {.verb = HSS_VERB_READ, .reference = reference};
    enum hss_verdict verdict = HSS_VERDICT_GO;
    for (struct hss_span span; call.first < kspace->rows * kspace->columns;
         call.first += span.count) {
        verdict = call_patiently(line, call, 0);
        if (verdict != HSS_VERDICT_GO)
            break;
        if (!hss_chunk_unpack(kspace, HSS_SAMPLE_ACQUIRED, &span, line->answer.bytes,
                              line->answer.length) ||
            span.first != call.first) {
            hss_error_set(error, HSS_MALFORMED, "the samples of a plane arrived damaged");
            break;
        }
    }
    return verdict;
}

enum hss_verdict hss_line_read(struct hss_line *line, struct hss_plane *plane,
                               struct hss_error *error)
{
    enum hss_verdict verdict = read_kspace(line, &plane->data, false, error);
    return verdict == HSS_VERDICT_GO ? read_kspace(line, &plane->reference, true, error) : verdict;
}

static enum hss_verdict send_stage(struct hss_line *line, enum hss_verb verb, const char *name,
                                   double fraction)
{
    struct hss_stage stage = {.fraction = fmin(fmax(fraction, 0), 1)};
    snprintf(stage.name, sizeof stage.name, "%s", name);
    memcpy(call_body(line), &stage, sizeof stage);
    return call_once(line, (struct hss_call){.verb = verb}, sizeof stage);
}

enum hss_verdict hss_line_progress(struct hss_line *line, const char *stage, double fraction)
{
    enum hss_verdict verdict = send_stage(line, HSS_VERB_PROGRESS, stage, fraction);
    return verdict == HSS_VERDICT_SILENT && is_patient(line) ? HSS_VERDICT_GO : verdict;
}

void hss_line_release(struct hss_line *line, const char *stage)
{
    send_stage(line, HSS_VERB_RELEASE, stage, 0);
}

enum hss_verdict hss_line_write(struct hss_line *line, const struct hss_kspace *kspace)
{
    size_t room = hss_broker_message_bytes(line->node->broker) - sizeof(struct hss_call);
    enum hss_verdict verdict = HSS_VERDICT_GO;
    for (struct hss_span span = {0}; verdict == HSS_VERDICT_GO; span.first += span.count) {
        size_t length = hss_chunk_pack(kspace, HSS_SAMPLE_MISSING, &span, call_body(line), room);
        if (length == 0)
            break;
        verdict = call_patiently(line, (struct hss_call){.verb = HSS_VERB_WRITE}, length);
    }
    return verdict;
}

enum hss_verdict hss_line_finish(struct hss_line *line, const struct hss_outcome *outcome)
{
    memcpy(call_body(line), outcome, sizeof *outcome);
    return call_patiently(line, (struct hss_call){.verb = HSS_VERB_FINISH}, sizeof *outcome);
}
