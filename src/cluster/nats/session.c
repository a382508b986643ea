#include "cluster/nats/session.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "hssrecon/log.h"
#include "hssrecon/memory.h"

/* A server that has hung, or a cable that was pulled, is given up after about five seconds. */
#define PING_MILLISECONDS 1000
#define MOST_UNANSWERED_PINGS 4
#define WRITE_MILLISECONDS 5000
#define SOCKET_BUFFER_BYTES (256 << 10)
/* Holds any message but a chunk, and a chunk of one position for nearly a thousand coils. */
#define LEAST_PAYLOAD_BYTES 8000

static bool is_set(const char *setting)
{
    return setting && *setting;
}

/* libnats's last message on this thread, without the source position that it starts with. */
static const char *last_error(natsStatus status)
{
    const char *text = nats_GetLastError(NULL);
    const char *start = text ? strstr(text, "): ") : NULL;
    return start ? start + strlen("): ") : natsStatus_GetText(status);
}

static void log_server_error(natsConnection *connection, natsSubscription *subscription,
                             natsStatus status, void *context)
{
    (void)connection, (void)subscription, (void)context;
    hss_log(HSS_LOG_WARNING, "the NATS broker reports: %s", natsStatus_GetText(status));
}

static natsStatus set_behaviour(natsOptions *options)
{
    natsOptions_SetAllowReconnect(options, false);
    natsOptions_SetPingInterval(options, PING_MILLISECONDS);
    natsOptions_SetMaxPingsOut(options, MOST_UNANSWERED_PINGS);
    natsOptions_SetWriteDeadline(options, WRITE_MILLISECONDS);
    natsOptions_SetIOBufSize(options, SOCKET_BUFFER_BYTES);
    natsOptions_SetSendAsap(options, true);
    natsOptions_SetNoEcho(options, true);
    natsOptions_SetErrorHandler(options, log_server_error, NULL);
    return natsOptions_SetName(options, "hssrecond");
}

static natsStatus set_login(natsOptions *options, const struct hss_cluster_settings *settings)
{
    natsStatus status = natsOptions_SetURL(options, settings->url);
    if (status == NATS_OK && is_set(settings->user))
        status = natsOptions_SetUserInfo(options, settings->user, settings->password);
    if (status == NATS_OK && is_set(settings->token))
        status = natsOptions_SetToken(options, settings->token);
    if (status == NATS_OK && is_set(settings->credentials_file))
        status = natsOptions_SetUserCredentialsFromFiles(options, settings->credentials_file, NULL);
    return status;
}

static natsStatus set_tls(natsOptions *options, const struct hss_cluster_settings *settings)
{
    /* libnats ignores the scheme, and would send the password in the clear to a tls:// URL. */
    bool wanted = strncasecmp(settings->url, "tls://", strlen("tls://")) == 0 ||
                  is_set(settings->ca_file) || is_set(settings->certificate_file);
    natsStatus status = natsOptions_SetSecure(options, wanted);
    if (status == NATS_OK && is_set(settings->ca_file))
        status = natsOptions_LoadCATrustedCertificates(options, settings->ca_file);
    if (status == NATS_OK && is_set(settings->certificate_file))
        status = natsOptions_LoadCertificatesChain(options, settings->certificate_file,
                                                   settings->key_file);
    return status;
}

static bool check_settings(const struct hss_cluster_settings *settings, struct hss_error *error)
{
    if (!is_set(settings->url))
        return hss_fail(error, HSS_BAD_OPTION, "nats needs a URL");
    if (is_set(settings->user) != is_set(settings->password))
        return hss_fail(error, HSS_BAD_OPTION, "nats-user and nats-password go together");
    if (is_set(settings->certificate_file) != is_set(settings->key_file))
        return hss_fail(error, HSS_BAD_OPTION, "nats-certificate and nats-key go together");
    if (is_set(settings->credentials_file) && access(settings->credentials_file, R_OK) != 0)
        return hss_fail_errno(error, "cannot read nats-credentials %s", settings->credentials_file);
    return true;
}

natsOptions *hss_session_options(const struct hss_cluster_settings *settings,
                                 struct hss_error *error)
{
    if (!check_settings(settings, error))
        return NULL;
    natsOptions *options = NULL;
    natsStatus status = natsOptions_Create(&options);
    if (status == NATS_OK)
        status = set_behaviour(options);
    if (status == NATS_OK)
        status = set_login(options, settings);
    if (status == NATS_OK)
        status = set_tls(options, settings);
    if (status == NATS_OK)
        return options;
    hss_error_set(error, HSS_BAD_OPTION, "cannot use the nats settings: %s", last_error(status));
    natsOptions_Destroy(options);
    return NULL;
}

void hss_session_name(char name[HSS_SUBJECT_SIZE], char separator, const char *rest)
{
    char dialect[] = HSS_DIALECT;
    for (char *dot = dialect; (dot = strchr(dot, '.'));)
        *dot = '_';
    snprintf(name, HSS_SUBJECT_SIZE, "hssrecon%c%s%c%s", separator, dialect, separator, rest);
}

void hss_session_node_subject(char subject[HSS_SUBJECT_SIZE], uint64_t node)
{
    char rest[32];
    snprintf(rest, sizeof rest, "node.%016" PRIx64, node);
    hss_session_name(subject, '.', rest);
}

static bool dial(struct hss_session *session, natsOptions *options, struct hss_error *error)
{
    natsStatus status = natsConnection_Connect(&session->connection, options);
    /* libnats quotes the part of a URL that it cannot read, and that may be the password. */
    if (status == NATS_INVALID_ARG)
        return hss_fail(error, HSS_BAD_OPTION, "nats is not a URL such as tls://HOST:4222");
    if (status != NATS_OK)
        return hss_fail(error, HSS_UNAVAILABLE, "cannot connect: %s", last_error(status));
    if (natsConnection_GetMaxPayload(session->connection) < LEAST_PAYLOAD_BYTES)
        return hss_fail(error, HSS_UNAVAILABLE, "the broker's max_payload is below %d bytes",
                        LEAST_PAYLOAD_BYTES);
    return true;
}

static bool subscribe(struct hss_session *session, uint64_t node, struct hss_error *error)
{
    char calls[HSS_SUBJECT_SIZE];
    hss_session_node_subject(calls, node);
    natsSubscription **channels = session->channels;
    natsStatus status =
        natsConnection_SubscribeSync(&channels[HSS_CHANNEL_CALLS], session->connection, calls);
    if (status == NATS_OK)
        status = natsConnection_SubscribeSync(&channels[HSS_CHANNEL_BEACONS], session->connection,
                                              HSS_BEACON_SUBJECT);
    if (status == NATS_OK)
        status = hss_queue_join(session);
    if (status == NATS_NO_RESPONDERS)
        return hss_fail(error, HSS_UNAVAILABLE, "the broker does not have JetStream enabled");
    if (status != NATS_OK)
        return hss_fail(error, HSS_UNAVAILABLE, "cannot set up the JetStream queue: %s",
                        last_error(status));
    return true;
}

struct hss_session *hss_session_open(natsOptions *options, uint64_t node, struct hss_error *error)
{
    struct hss_session *session = hss_alloc(1, sizeof *session, error);
    if (!session)
        return NULL;
    session->holders = 1;
    if (dial(session, options, error) && subscribe(session, node, error))
        return session;
    hss_session_release(session);
    return NULL;
}

void hss_session_release(struct hss_session *session)
{
    if (!session || --session->holders > 0)
        return;
    natsConnection_Close(session->connection);
    for (size_t channel = 0; channel < HSS_CHANNEL_COUNT; channel++)
        natsSubscription_Destroy(session->channels[channel]);
    jsCtx_Destroy(session->jetstream);
    natsConnection_Destroy(session->connection);
    free(session);
}
