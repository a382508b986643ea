#include <stdlib.h>
#include <string.h>

#include "cluster/nats/session.h"
#include "cluster/routine.h"
#include "hssrecon/clock.h"
#include "hssrecon/log.h"
#include "hssrecon/memory.h"

#define REDIAL_SECONDS 0.25
#define RECEIVE_MILLISECONDS 500
#define FLUSH_MILLISECONDS 200

struct hss_broker {
    natsOptions *options;
    uint64_t node;
    struct hss_routine dialler;
    _Atomic uint64_t sent, received;

    pthread_mutex_t lock;
    pthread_cond_t linked;
    struct hss_session *session; /* NULL while there is no link */
    uint64_t sessions;
    size_t message_bytes;
    struct hss_error reason;
    bool hung_up;
};

/* The reason is logged only when it changes. */
static void note_no_link(struct hss_broker *broker, const struct hss_error *reason)
{
    if (strcmp(reason->message, broker->reason.message) != 0)
        hss_log(HSS_LOG_WARNING, "no link to the NATS broker: %s", reason->message);
    broker->reason = *reason;
}

static bool dial(struct hss_broker *broker, struct hss_error *error)
{
    struct hss_session *session = hss_session_open(broker->options, broker->node, error);
    if (!session && error->code == HSS_BAD_OPTION)
        return false;
    size_t most = session ? (size_t)natsConnection_GetMaxPayload(session->connection) : 0;
    pthread_mutex_lock(&broker->lock);
    if (session) {
        hss_log(HSS_LOG_INFO, "linked to the NATS broker");
        session->broker = broker;
        broker->session = session;
        broker->sessions++;
        broker->message_bytes = hss_size_min(most, HSS_MESSAGE_BYTES);
        broker->reason = (struct hss_error){0};
        pthread_cond_broadcast(&broker->linked);
    } else {
        note_no_link(broker, error);
    }
    pthread_mutex_unlock(&broker->lock);
    return true;
}

static double keep_link(void *context)
{
    struct hss_broker *broker = context;
    struct hss_error error;
    if (hss_broker_link(broker, NULL) == 0)
        dial(broker, &error);
    return REDIAL_SECONDS;
}

static void drop_session(struct hss_session *session)
{
    struct hss_broker *broker = session->broker;
    pthread_mutex_lock(&broker->lock);
    bool current = broker->session == session;
    if (current) {
        broker->session = NULL;
        note_no_link(broker, &(struct hss_error){HSS_UNAVAILABLE, "the connection was lost"});
    }
    pthread_mutex_unlock(&broker->lock);
    if (current)
        hss_session_release(session);
}

struct hss_broker *hss_broker_open(const struct hss_cluster_settings *settings, uint64_t node,
                                   struct hss_error *error)
{
    struct hss_broker *broker = hss_alloc(1, sizeof *broker, error);
    if (!broker)
        return NULL;
    pthread_mutex_init(&broker->lock, NULL);
    pthread_cond_init(&broker->linked, NULL);
    broker->node = node;
    broker->message_bytes = HSS_MESSAGE_BYTES;
    broker->options = hss_session_options(settings, error);
    if (broker->options && dial(broker, error) &&
        hss_routine_start(&broker->dialler, "nats-link", keep_link, broker, error))
        return broker;
    hss_broker_close(broker);
    return NULL;
}

void hss_broker_hang_up(struct hss_broker *broker)
{
    if (!broker)
        return;
    hss_routine_stop(&broker->dialler);
    pthread_mutex_lock(&broker->lock);
    struct hss_session *session = broker->session;
    broker->session = NULL;
    broker->hung_up = true;
    pthread_cond_broadcast(&broker->linked);
    pthread_mutex_unlock(&broker->lock);
    if (session) {
        /* libnats closes with a reset, which could lose the last receipts. */
        natsConnection_FlushTimeout(session->connection, FLUSH_MILLISECONDS);
        natsConnection_Close(session->connection);
    }
    hss_session_release(session);
}

void hss_broker_close(struct hss_broker *broker)
{
    if (!broker)
        return;
    hss_broker_hang_up(broker);
    natsOptions_Destroy(broker->options);
    pthread_cond_destroy(&broker->linked);
    pthread_mutex_destroy(&broker->lock);
    free(broker);
}

uint64_t hss_broker_link(struct hss_broker *broker, struct hss_error *reason)
{
    pthread_mutex_lock(&broker->lock);
    uint64_t link = broker->session ? broker->sessions : 0;
    if (reason)
        *reason = broker->reason;
    pthread_mutex_unlock(&broker->lock);
    return link;
}

size_t hss_broker_message_bytes(struct hss_broker *broker)
{
    pthread_mutex_lock(&broker->lock);
    size_t bytes = broker->message_bytes;
    pthread_mutex_unlock(&broker->lock);
    return bytes;
}

struct hss_traffic hss_broker_traffic(struct hss_broker *broker)
{
    return (struct hss_traffic){broker->sent, broker->received};
}

static struct hss_session *await_session(struct hss_broker *broker, double seconds)
{
    pthread_mutex_lock(&broker->lock);
    if (!broker->session && !broker->hung_up && seconds > 0)
        hss_cond_wait_until(&broker->linked, &broker->lock, hss_clock_steady() + seconds);
    struct hss_session *session = broker->session;
    if (session)
        session->holders++;
    pthread_mutex_unlock(&broker->lock);
    return session;
}

struct hss_session *hss_broker_session(struct hss_broker *broker)
{
    return await_session(broker, 0);
}

/* Takes over the caller's hold on the session, since libnats's messages point into it. */
static bool wrap_message(struct hss_session *session, natsMsg *native, struct hss_message *message)
{
    if (!native) {
        if (natsConnection_IsClosed(session->connection))
            drop_session(session);
        hss_session_release(session);
        return false;
    }
    *message = (struct hss_message){.bytes = (const uint8_t *)natsMsg_GetData(native),
                                    .length = (size_t)natsMsg_GetDataLength(native),
                                    .session = session,
                                    .native = native};
    session->broker->received += message->length;
    return true;
}

void hss_message_free(struct hss_message *message)
{
    natsMsg_Destroy(message->native);
    hss_session_release(message->session);
    *message = (struct hss_message){0};
}

static natsMsg *draw_ticket(struct hss_session *session, enum hss_channel channel)
{
    natsMsgList list = {0};
    natsStatus status =
        natsSubscription_Fetch(&list, session->channels[channel], 1, RECEIVE_MILLISECONDS, NULL);
    if (status != NATS_OK) {
        /* The consumer may have been deleted. The next session creates it, or says why not. */
        if (status != NATS_TIMEOUT)
            natsConnection_Close(session->connection);
        return NULL;
    }
    natsMsg *ticket = list.Msgs[0];
    list.Msgs[0] = NULL;
    natsMsgList_Destroy(&list);
    return ticket;
}

bool hss_broker_receive(struct hss_broker *broker, enum hss_channel channel,
                        struct hss_message *message)
{
    struct hss_session *session = await_session(broker, RECEIVE_MILLISECONDS / 1e3);
    if (!session)
        return false;
    natsMsg *native = NULL;
    if (channel < HSS_CHANNEL_CALLS)
        native = draw_ticket(session, channel);
    else
        natsSubscription_NextMsg(&native, session->channels[channel], RECEIVE_MILLISECONDS);
    return wrap_message(session, native, message);
}

void hss_broker_announce(struct hss_broker *broker, const char *beacon)
{
    struct hss_session *session = hss_broker_session(broker);
    if (session)
        natsConnection_PublishString(session->connection, HSS_BEACON_SUBJECT, beacon);
    hss_session_release(session);
}

enum hss_code hss_broker_call(struct hss_broker *broker, uint64_t node, const void *bytes,
                              size_t length, struct hss_message *answer)
{
    struct hss_session *session = hss_broker_session(broker);
    if (!session)
        return HSS_UNAVAILABLE;
    char subject[HSS_SUBJECT_SIZE];
    hss_session_node_subject(subject, node);
    natsMsg *native = NULL;
    natsStatus status = natsConnection_Request(&native, session->connection, subject, bytes,
                                               (int)length, HSS_ANSWER_MILLISECONDS);
    broker->sent += length;
    if (wrap_message(session, native, answer))
        return HSS_OK;
    return status == NATS_NO_RESPONDERS ? HSS_NOT_FOUND : HSS_UNAVAILABLE;
}

void hss_message_answer(const struct hss_message *call, const void *bytes, size_t length)
{
    const char *subject = natsMsg_GetReply(call->native);
    if (subject &&
        natsConnection_Publish(call->session->connection, subject, bytes, (int)length) == NATS_OK)
        call->session->broker->sent += length;
}
