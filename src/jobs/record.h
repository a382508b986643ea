/* What is known of a job, as plain data, and how users see it. */
#ifndef HSSRECON_JOBS_RECORD_H
#define HSSRECON_JOBS_RECORD_H

#include "hssrecon/jobs.h"
#include "hssrecon/options.h"

/* A job's part in the daemon's deaths: see recovery.c. */
struct blame {
    unsigned deaths, points; /* since it last finished a plane */
    bool suspect;            /* it runs alone until it finishes a plane */
    size_t planes_reached;   /* the most that any attempt finished */
    double place;            /* how far the last attempt came, in planes */
};

struct record {
    hss_job_id id;
    enum hss_state state;
    struct hss_options options;
    char source[8];
    char key[HSS_IDEMPOTENCY_KEY_LIMIT + 1]; /* empty if there is none */
    uint64_t input_bytes;
    double submitted, started, finished; /* on the wall clock; 0 until then */
    unsigned attempts;
    struct blame blame;
    struct hss_error error;

    size_t queue_position;
    struct hss_progress progress;
    double seconds_left; /* negative without an estimate */
};

/* `summary` is the pipeline's, and may be NULL. The caller frees the text. */
char *hss_record_to_json(const struct record *record, const json_t *summary,
                         struct hss_error *error);
/* Reads back what a job needs to run again. */
bool hss_record_from_json(struct record *record, const char *json, struct hss_error *error);

struct hss_job_status hss_record_status(const struct record *record);
/* The same from the JSON of a job that has ended. */
struct hss_job_status hss_record_status_from_json(enum hss_state state, const char *json);

#endif
