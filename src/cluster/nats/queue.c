/* The JetStream work queue: one stream, with a subject and a consumer for each priority. */
#include <stdio.h>
#include <string.h>

#include "cluster/nats/session.h"
#include "hssrecon/options.h"

#define NANOSECONDS 1e9
/* Clears away a dead owner's tickets when there is no worker to find that they are spent. */
#define TICKET_LIFE_SECONDS 600
/* So that a node which cannot take a plane does not draw its ticket in a tight loop. */
#define RETURN_MILLISECONDS 100
#define MOST_WAITING_NODES 4096

static void name_stream(char name[HSS_SUBJECT_SIZE])
{
    hss_session_name(name, '-', "planes");
}

static void name_subject(char subject[HSS_SUBJECT_SIZE], const char *priority)
{
    char rest[32];
    snprintf(rest, sizeof rest, "planes.%s", priority);
    hss_session_name(subject, '.', rest);
}

static natsStatus add_stream(jsCtx *jetstream, const char *stream)
{
    char subject[HSS_SUBJECT_SIZE];
    name_subject(subject, "*");
    jsStreamConfig config;
    jsStreamConfig_Init(&config);
    config.Name = stream;
    config.Subjects = (const char *[]){subject};
    config.SubjectsLen = 1;
    config.Retention = js_WorkQueuePolicy;
    /* Jobs are durable on their owners, which replace any ticket that the broker loses. */
    config.Storage = js_MemoryStorage;
    config.MaxAge = (int64_t)(TICKET_LIFE_SECONDS * NANOSECONDS);
    return js_AddStream(NULL, jetstream, &config, NULL, NULL);
}

static natsStatus join_consumer(struct hss_session *session, const char *stream,
                                enum hss_priority priority)
{
    char subject[HSS_SUBJECT_SIZE];
    name_subject(subject, hss_priority_names[priority]);
    jsConsumerConfig config;
    jsConsumerConfig_Init(&config);
    config.Durable = hss_priority_names[priority];
    config.FilterSubject = subject;
    config.AckPolicy = js_AckExplicit;
    config.AckWait = (int64_t)(HSS_REDELIVERY_SECONDS * NANOSECONDS);
    config.MaxAckPending = -1;
    config.MaxWaiting = MOST_WAITING_NODES;
    natsStatus status = js_AddConsumer(NULL, session->jetstream, stream, &config, NULL, NULL);
    if (status != NATS_OK)
        return status;

    /* Bound to by name: libnats deletes a consumer that it created itself when one node leaves. */
    jsSubOptions options;
    jsSubOptions_Init(&options);
    options.Stream = stream;
    options.Consumer = config.Durable;
    return js_PullSubscribe(&session->channels[HSS_CHANNEL_QUEUE + priority], session->jetstream,
                            subject, config.Durable, NULL, &options, NULL);
}

natsStatus hss_queue_join(struct hss_session *session)
{
    char stream[HSS_SUBJECT_SIZE];
    name_stream(stream);
    jsOptions options;
    jsOptions_Init(&options);
    options.Wait = HSS_ANSWER_MILLISECONDS;
    natsStatus status =
        natsConnection_JetStream(&session->jetstream, session->connection, &options);
    if (status == NATS_OK)
        status = add_stream(session->jetstream, stream);
    for (enum hss_priority priority = 0; priority < HSS_PRIORITY_COUNT; priority++)
        if (status == NATS_OK)
            status = join_consumer(session, stream, priority);
    return status;
}

uint64_t hss_queue_put(struct hss_broker *broker, enum hss_priority priority,
                       const struct hss_ticket *ticket)
{
    struct hss_session *session = hss_broker_session(broker);
    if (!session)
        return 0;
    char subject[HSS_SUBJECT_SIZE];
    name_subject(subject, hss_priority_names[priority]);
    jsPubAck *receipt = NULL;
    uint64_t place = 0;
    if (js_Publish(&receipt, session->jetstream, subject, ticket, sizeof *ticket, NULL, NULL) ==
        NATS_OK)
        place = receipt->Sequence;
    else /* The stream may have been deleted. The next session creates it, or says why not. */
        natsConnection_Close(session->connection);
    jsPubAck_Destroy(receipt);
    hss_session_release(session);
    return place;
}

enum hss_code hss_queue_find(struct hss_broker *broker, uint64_t place,
                             const struct hss_ticket *ticket)
{
    struct hss_session *session = hss_broker_session(broker);
    if (!session)
        return HSS_UNAVAILABLE;
    char stream[HSS_SUBJECT_SIZE];
    name_stream(stream);
    natsMsg *stored = NULL;
    jsErrCode refusal = 0;
    natsStatus status = js_GetMsg(&stored, session->jetstream, stream, place, NULL, &refusal);
    enum hss_code code = status == NATS_NOT_FOUND || refusal != 0 ? HSS_NOT_FOUND : HSS_UNAVAILABLE;
    /* A restarted broker counts from one again, so the place may now be another ticket's. */
    if (status == NATS_OK)
        code = natsMsg_GetDataLength(stored) == sizeof *ticket &&
                       memcmp(natsMsg_GetData(stored), ticket, sizeof *ticket) == 0
                   ? HSS_OK
                   : HSS_NOT_FOUND;
    natsMsg_Destroy(stored);
    hss_session_release(session);
    return code;
}

void hss_queue_remove(struct hss_broker *broker, uint64_t place)
{
    struct hss_session *session = hss_broker_session(broker);
    if (!session)
        return;
    char stream[HSS_SUBJECT_SIZE];
    name_stream(stream);
    js_DeleteMsg(session->jetstream, stream, place, NULL, NULL);
    hss_session_release(session);
}

/* A receipt that is lost only leads to a redelivery. */
void hss_queue_acknowledge(const struct hss_message *ticket, enum hss_receipt receipt)
{
    if (!ticket->native)
        return;
    if (receipt == HSS_RECEIPT_WORKING)
        natsMsg_InProgress(ticket->native, NULL);
    else if (receipt == HSS_RECEIPT_SPENT)
        natsMsg_Ack(ticket->native, NULL);
    else
        natsMsg_NakWithDelay(ticket->native, RETURN_MILLISECONDS, NULL);
}
