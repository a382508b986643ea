#include "server/mrd/conversation.h"

#include <math.h>
#include <stdlib.h>

#include "hssrecon/log.h"
#include "server/mrd/courier.h"
#include "server/mrd/inlet.h"
#include "server/mrd/request.h"

/* After an error, the input counts as drained once it pauses for this long. */
#define DRAIN_PAUSE_SECONDS 0.25
/* Closing a socket with input unread resets it, and the client may lose what it was last sent. */
#define LINGER_PAUSE_SECONDS 2.0

struct conversation {
    struct hss_mrd_client *client;
    struct hss_jobs *jobs;
    struct hss_mrd_request request;
    struct hss_courier courier;

    /* The job begins with the first acquisition, when its options are known. */
    struct hss_upload *upload;
    struct hss_buffer unwritten;
    uint64_t whole_length, published_length; /* of the job's stream */
    bool has_header, between_messages;

    struct hss_inlet inlet;
};

/* Hands the job what has arrived. Doing so once for each read keeps tiny acquisitions cheap. */
static bool pass_on(void *context, struct hss_error *error)
{
    struct conversation *talk = context;
    if (!talk->upload)
        return true;
    if (!hss_upload_write(talk->upload, talk->unwritten.data, talk->unwritten.length, error))
        return false;
    talk->unwritten.length = 0;
    if (talk->whole_length > talk->published_length)
        hss_upload_publish(talk->upload, talk->published_length = talk->whole_length);
    return talk->courier.started ||
           hss_courier_start(&talk->courier, talk->jobs, hss_upload_id(talk->upload),
                             &talk->client->outlet, error);
}

static bool keep(struct conversation *talk, const struct hss_mrd_message *message,
                 struct hss_error *error)
{
    if (!hss_inlet_take(&talk->inlet, hss_mrd_size(message), &talk->unwritten, error))
        return false;
    talk->whole_length += hss_mrd_size(message);
    return true;
}

static bool take_header(struct conversation *talk, const struct hss_mrd_message *message,
                        struct hss_error *error)
{
    if (talk->has_header)
        return hss_fail(error, HSS_MALFORMED,
                        "a second XML header arrived: send one scan on each connection");
    talk->has_header = true;
    return keep(talk, message, error);
}

static bool take_acquisition(struct conversation *talk, const struct hss_mrd_message *message,
                             struct hss_error *error)
{
    if (!talk->has_header)
        return hss_fail(error, HSS_MALFORMED, "an acquisition arrived before the XML header");
    if (!talk->upload) {
        struct hss_submission submission = {.options = &talk->request.options, .source = "mrd"};
        talk->upload = hss_upload_begin(talk->jobs, &submission, error);
        if (!talk->upload)
            return false;
        talk->client->has_job = true;
    }
    return keep(talk, message, error);
}

static bool act_on_text(struct conversation *talk, const struct hss_mrd_message *message,
                        const char *text, struct hss_error *error)
{
    struct hss_outlet *outlet = &talk->client->outlet;
    if (message->id == HSS_MRD_QUERY)
        hss_outlet_respond(outlet, message->correlation, hss_mrd_answer_query(text));
    else if (!talk->upload)
        return hss_mrd_request_read(&talk->request, message->id, text, error);
    else if (message->id != HSS_MRD_TEXT || hss_mrd_is_parameters(text))
        hss_outlet_warn(outlet, "settings that came after the first acquisition were ignored");
    return true;
}

static bool take_text(struct conversation *talk, const struct hss_mrd_message *message,
                      struct hss_error *error)
{
    struct hss_buffer text = {.limit = SIZE_MAX};
    bool ok = hss_inlet_take(&talk->inlet, message->head_size, NULL, error) &&
              hss_inlet_take(&talk->inlet, message->body_size, &text, error) &&
              act_on_text(talk, message, text.data ? (const char *)text.data : "", error);
    hss_buffer_free(&text);
    return ok;
}

static bool take_message(struct conversation *talk, const struct hss_mrd_message *message,
                         struct hss_error *error)
{
    switch (message->id) {
    case HSS_MRD_CONFIG_NAME:
    case HSS_MRD_CONFIG_TEXT:
    case HSS_MRD_TEXT:
    case HSS_MRD_QUERY:
        return take_text(talk, message, error);
    case HSS_MRD_HEADER:
        return take_header(talk, message, error);
    case HSS_MRD_ACQUISITION:
        return take_acquisition(talk, message, error);
    case HSS_MRD_CLOSE:
        return keep(talk, message, error);
    default: /* waveforms and images play no part in a reconstruction */
        return hss_inlet_take(&talk->inlet, hss_mrd_size(message), NULL, error);
    }
}

/* Up to and including the client's close. */
static bool take_stream(struct conversation *talk, struct hss_error *error)
{
    struct hss_mrd_message message;
    do {
        if (!hss_inlet_peek(&talk->inlet, &message, error)) {
            talk->between_messages = talk->inlet.ended && !hss_inlet_has_bytes(&talk->inlet);
            return false;
        }
        if (!take_message(talk, &message, error))
            return false;
    } while (message.id != HSS_MRD_CLOSE);
    if (talk->has_header && !talk->upload)
        return hss_fail(error, HSS_MALFORMED, "the stream has no acquisitions");
    return true;
}

static bool commit(struct conversation *talk, struct hss_error *error)
{
    return !talk->upload || (pass_on(talk, error) && hss_upload_commit(talk->upload, error));
}

/* The client left between two messages, perhaps with all its data sent. The pipeline accepts such
 * a stream only if it is provably whole. If not, it is a cut-off upload and leaves nothing. */
static void remove_if_cut_off(struct conversation *talk, hss_job_id job)
{
    struct hss_job_status status;
    struct hss_error error;
    do {
        if (!hss_jobs_wait(talk->jobs, job, SIZE_MAX, talk->client->idle_seconds, &status, &error))
            return;
    } while (!hss_state_has_ended(status.state));
    if (status.state != HSS_STATE_FAILED)
        return;
    hss_log(HSS_LOG_WARNING, "MRD client %s left without a close, so job %s is dropped: %s",
            talk->client->address, hss_job_name(job).text, status.error.message);
    hss_jobs_delete(talk->jobs, job, &error);
}

static bool run_scan(struct conversation *talk, struct hss_error *error)
{
    bool closed = take_stream(talk, error);
    bool left = talk->between_messages && !talk->client->outlet.dismissed;
    bool ok = (closed || (left && talk->upload)) && commit(talk, error);
    if (!ok)
        hss_courier_recall(&talk->courier);
    if (!talk->upload)
        return ok;
    hss_job_id job = hss_upload_id(talk->upload);
    hss_upload_close(talk->upload);
    hss_courier_join(&talk->courier);
    if (ok && !closed)
        remove_if_cut_off(talk, job);
    return ok;
}

static void report_failure(struct conversation *talk, const struct hss_error *error)
{
    /* A connection that brought no scan and then left is most often a health check. */
    bool is_probe = talk->between_messages && !talk->has_header;
    hss_log(is_probe ? HSS_LOG_DEBUG : HSS_LOG_WARNING, "MRD client %s: %s", talk->client->address,
            error->message);
    if (!talk->request.asks_for_noise || talk->has_header)
        hss_outlet_error(&talk->client->outlet, error, NULL);
    hss_inlet_drain(&talk->inlet, DRAIN_PAUSE_SECONDS, talk->client->idle_seconds);
}

void hss_mrd_converse(struct hss_mrd_client *client, struct hss_jobs *jobs)
{
    struct hss_error error = client->refusal;
    struct conversation *talk = hss_alloc(1, sizeof *talk, &error);
    if (!talk) {
        hss_outlet_dismiss(&client->outlet, &error);
        return;
    }
    talk->client = client;
    talk->jobs = jobs;
    talk->unwritten.limit = SIZE_MAX;
    talk->inlet.socket = client->outlet.socket;
    talk->inlet.before_reading = pass_on;
    talk->inlet.context = talk;
    hss_mrd_request_init(&talk->request);

    if (error.code != HSS_OK || !run_scan(talk, &error))
        report_failure(talk, &error);
    else if (*talk->request.ignored)
        hss_outlet_warn(&client->outlet, "these parameters are not options and were ignored: %s",
                        talk->request.ignored);
    hss_outlet_close(&client->outlet);
    client->has_job = false;
    hss_inlet_drain(&talk->inlet, fmin(LINGER_PAUSE_SECONDS, client->idle_seconds),
                    client->idle_seconds);
    hss_buffer_free(&talk->unwritten);
    free(talk);
}
