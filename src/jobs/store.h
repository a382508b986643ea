/* The table of jobs, in SQLite. A row is queued or has ended: that a job runs is not stored.
 * Reads never wait for a write. The caller makes one write at a time. */
#ifndef HSSRECON_JOBS_STORE_H
#define HSSRECON_JOBS_STORE_H

#include "jobs/record.h"

struct store;

struct store *hss_store_open(const char *directory, struct hss_error *error);
void hss_store_close(struct store *store);

/* These are on disk when they return. */
bool hss_store_put(struct store *store, const struct record *record, const json_t *summary,
                   struct hss_error *error);
bool hss_store_delete(struct store *store, hss_job_id id, struct hss_error *error);
/* Sets space aside, if there is any, which a later write falls back on when the disk is full. */
void hss_store_keep_spare_space(struct store *store);

struct row {
    hss_job_id id;
    enum hss_state state;
    char *json;
};

/* Start from zero. */
struct rows {
    struct row *items;
    size_t count, capacity;
};

void hss_rows_free(struct rows *rows);

/* These append what they find, which may be nothing. */
bool hss_store_find(struct store *store, hss_job_id id, struct rows *rows, struct hss_error *error);
bool hss_store_find_key(struct store *store, const char *key, struct rows *rows,
                        struct hss_error *error);
bool hss_store_find_newest(struct store *store, struct rows *rows, struct hss_error *error);
/* Newest first, and only jobs that have ended. */
bool hss_store_list(struct store *store, const struct hss_job_filter *filter, struct rows *rows,
                    struct hss_error *error);
/* Some of those that ended before a time on the wall clock. */
bool hss_store_find_expired(struct store *store, double before, struct rows *rows,
                            struct hss_error *error);

bool hss_store_count(struct store *store, uint64_t counts[HSS_STATE_COUNT],
                     struct hss_error *error);

/* Visits the queued jobs, oldest first. One that cannot be read back has its `error` set. */
typedef bool store_visitor(void *context, const struct record *record, struct hss_error *error);
bool hss_store_each_queued(struct store *store, store_visitor *visit, void *context,
                           struct hss_error *error);

#endif
