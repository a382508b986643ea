#include "jobs/record.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "hssrecon/clock.h"

const char *const hss_state_names[HSS_STATE_COUNT] = {
    [HSS_STATE_QUEUED] = "queued", [HSS_STATE_RUNNING] = "running",     [HSS_STATE_DONE] = "done",
    [HSS_STATE_FAILED] = "failed", [HSS_STATE_CANCELLED] = "cancelled",
};

struct hss_job_name hss_job_name(hss_job_id id)
{
    struct hss_job_name name;
    snprintf(name.text, sizeof name.text, "%016" PRIx64, (uint64_t)id);
    return name;
}

bool hss_job_id_parse(const char *text, hss_job_id *id)
{
    *id = strtoll(text, NULL, 16);
    return *id >= 0 && strcmp(text, hss_job_name(*id).text) == 0;
}

static json_t *time_or_null(double seconds)
{
    if (seconds == 0)
        return json_null();
    time_t whole = (time_t)seconds;
    struct tm calendar;
    char text[32];
    strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", gmtime_r(&whole, &calendar));
    return json_sprintf("%s.%03dZ", text, (int)((seconds - (double)whole) * 1000));
}

static json_t *seconds_or_null(bool known, double seconds)
{
    return known && isfinite(seconds) ? json_real(round(fmax(seconds, 0) * 1000) / 1000)
                                      : json_null();
}

/* Messages may quote a file's bytes, or be cut in mid-character, and JSON holds only UTF-8. */
json_t *hss_error_message_to_json(const struct hss_error *error)
{
    json_t *message = json_string(error->message);
    if (message)
        return message;
    struct hss_error plain = *error;
    for (char *c = plain.message; *c; c++)
        if ((unsigned char)*c >= 0x80)
            *c = '?';
    return json_string(plain.message);
}

static json_t *error_to_json(const struct hss_error *error)
{
    return json_pack("{s:s, s:o}", "code", hss_code_name(error->code), "message",
                     hss_error_message_to_json(error));
}

static json_t *progress_to_json(const struct record *record)
{
    const struct hss_progress *progress = &record->progress;
    bool running = record->state == HSS_STATE_RUNNING, done = record->state == HSS_STATE_DONE;
    const char *stage = progress->stage ? progress->stage : hss_state_names[record->state];
    return json_pack("{s:f, s:s, s:I, s:I, s:I, s:o}", "fraction", done ? 1.0 : progress->fraction,
                     "stage", stage, "planes_done", (json_int_t)progress->planes_done, "planes",
                     (json_int_t)progress->planes, "images_done", (json_int_t)progress->images_done,
                     "seconds_left",
                     seconds_or_null(done || (running && record->seconds_left >= 0),
                                     done ? 0 : record->seconds_left));
}

char *hss_record_to_json(const struct record *record, const json_t *summary,
                         struct hss_error *error)
{
    bool started = record->started != 0;
    double until = record->finished != 0 ? record->finished : hss_clock_wall();
    json_t *position = record->state == HSS_STATE_QUEUED
                           ? json_integer((json_int_t)record->queue_position)
                           : json_null();
    // clang-format off
    json_t *object = json_pack(
        "{s:s, s:s, s:s, s:o, s:I, s:o, s:o, s:o, s:o, s:o, s:o, s:i, s:o, s:[]}",
        "id", hss_job_name(record->id).text,
        "state", hss_state_names[record->state],
        "source", record->source,
        "options", hss_options_to_json(&record->options),
        "input_bytes", (json_int_t)record->input_bytes,
        "submitted", time_or_null(record->submitted),
        "started", time_or_null(record->started),
        "finished", time_or_null(record->finished),
        "queue_seconds", seconds_or_null(started, record->started - record->submitted),
        "run_seconds", seconds_or_null(started, until - record->started),
        "queue_position", position,
        "attempts", (int)record->attempts,
        "progress", progress_to_json(record),
        "warnings");
    // clang-format on
    bool ok = object && (!summary || json_object_update_new(object, json_deep_copy(summary)) == 0);
    if (ok && record->state == HSS_STATE_FAILED)
        ok = json_object_set_new(object, "error", error_to_json(&record->error)) == 0;
    char *text = ok ? json_dumps(object, HSS_JSON_STYLE) : NULL;
    json_decref(object);
    if (!text)
        hss_error_set(error, HSS_OUT_OF_MEMORY, "cannot describe a job");
    return text;
}

static bool read_back(struct record *record, json_t *object, struct hss_error *error)
{
    const char *source;
    json_t *options;
    json_int_t input_bytes;
    int attempts;
    hss_options_init(&record->options);
    if (json_unpack(object, "{s:s, s:o, s:I, s:i}", "source", &source, "options", &options,
                    "input_bytes", &input_bytes, "attempts", &attempts) != 0)
        return hss_fail(error, HSS_INTERNAL, "the job's stored record is damaged");
    snprintf(record->source, sizeof record->source, "%s", source);
    record->input_bytes = (uint64_t)input_bytes;
    record->attempts = (unsigned)attempts;
    return hss_options_from_json(&record->options, options, error);
}

bool hss_record_from_json(struct record *record, const char *json, struct hss_error *error)
{
    json_t *object = json_loads(json, 0, NULL);
    bool ok = read_back(record, object, error);
    json_decref(object);
    return ok;
}

static struct hss_job_status status_of(enum hss_state state, size_t images_done)
{
    struct hss_job_status status = {.state = state, .images_done = images_done};
    if (state == HSS_STATE_CANCELLED)
        hss_error_set(&status.error, HSS_CANCELLED, "the job was cancelled");
    return status;
}

struct hss_job_status hss_record_status(const struct record *record)
{
    struct hss_job_status status = status_of(record->state, record->progress.images_done);
    if (record->state == HSS_STATE_FAILED)
        status.error = record->error;
    return status;
}

struct hss_job_status hss_record_status_from_json(enum hss_state state, const char *json)
{
    json_t *object = json_loads(json, 0, NULL);
    const json_t *images = json_object_get(json_object_get(object, "progress"), "images_done");
    struct hss_job_status status = status_of(state, (size_t)json_integer_value(images));
    const char *code, *message;
    if (json_unpack(json_object_get(object, "error"), "{s:s, s:s}", "code", &code, "message",
                    &message) == 0)
        hss_error_set(&status.error, hss_code_from_name(code), "%s", message);
    json_decref(object);
    return status;
}
