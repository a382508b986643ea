#include "jobs/store.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sqlite3.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "hssrecon/file.h"

/* Of the whole state directory. */
#define FORMAT_VERSION 1
#define SPARE_BYTES ((off_t)1 << 20)
#define BUSY_MILLISECONDS 10000

/* The counts are kept by triggers, since counting rows takes time in proportion. */
static const char schema[] =
    "BEGIN;"
    "CREATE TABLE jobs (id INTEGER PRIMARY KEY, state TEXT NOT NULL, key TEXT,"
    "  submitted REAL NOT NULL, finished REAL, json TEXT NOT NULL, points INTEGER NOT NULL,"
    "  suspect INTEGER NOT NULL, planes_reached INTEGER NOT NULL, place REAL NOT NULL,"
    "  deaths INTEGER NOT NULL);"
    "CREATE INDEX jobs_by_state ON jobs (state, id);"
    "CREATE UNIQUE INDEX jobs_by_key ON jobs (key) WHERE key IS NOT NULL;"
    "CREATE INDEX jobs_by_end ON jobs (finished) WHERE finished IS NOT NULL;"
    "CREATE TABLE counts (state TEXT PRIMARY KEY, jobs INTEGER NOT NULL) WITHOUT ROWID;"
    "INSERT INTO counts VALUES ('queued', 0), ('done', 0), ('failed', 0), ('cancelled', 0);"
    "CREATE TRIGGER count_insert AFTER INSERT ON jobs BEGIN"
    "  UPDATE counts SET jobs = jobs + 1 WHERE state = new.state; END;"
    "CREATE TRIGGER count_delete AFTER DELETE ON jobs BEGIN"
    "  UPDATE counts SET jobs = jobs - 1 WHERE state = old.state; END;"
    "CREATE TRIGGER count_update AFTER UPDATE OF state ON jobs BEGIN"
    "  UPDATE counts SET jobs = jobs - 1 WHERE state = old.state;"
    "  UPDATE counts SET jobs = jobs + 1 WHERE state = new.state; END;"
    "PRAGMA user_version = 1;"
    "COMMIT;";

struct store {
    sqlite3 *writer, *reader;
    pthread_mutex_t read_lock;
    char spare[PATH_MAX];
};

typedef bool row_reader(void *context, sqlite3_stmt *row, struct hss_error *error);

static bool fail_sqlite(sqlite3 *connection, struct hss_error *error)
{
    int result = sqlite3_errcode(connection), cause = sqlite3_system_errno(connection);
    if (result == SQLITE_IOERR && cause != 0) {
        errno = cause;
        return hss_fail_errno(error, "the job database");
    }
    enum hss_code code = result == SQLITE_FULL    ? HSS_DISK_FULL
                         : result == SQLITE_NOMEM ? HSS_OUT_OF_MEMORY
                                                  : HSS_IO;
    return hss_fail(error, code, "the job database: %s", sqlite3_errmsg(connection));
}

/* `types` has a letter for each parameter: i for int64_t, f for double, s for a string or NULL. */
static int bind(sqlite3_stmt *statement, const char *types, va_list values)
{
    int result = SQLITE_OK;
    for (int i = 0; types[i] && result == SQLITE_OK; i++) {
        if (types[i] == 'i')
            result = sqlite3_bind_int64(statement, i + 1, va_arg(values, int64_t));
        else if (types[i] == 'f')
            result = sqlite3_bind_double(statement, i + 1, va_arg(values, double));
        else
            result = sqlite3_bind_text(statement, i + 1, va_arg(values, char *), -1, SQLITE_STATIC);
    }
    return result;
}

static bool run(sqlite3 *connection, row_reader *read_row, void *context, struct hss_error *error,
                const char *sql, const char *types, va_list values)
{
    sqlite3_stmt *statement;
    int result = sqlite3_prepare_v2(connection, sql, -1, &statement, NULL);
    if (result == SQLITE_OK)
        result = bind(statement, types, values);
    bool ok = result == SQLITE_OK || fail_sqlite(connection, error);
    while (ok && (result = sqlite3_step(statement)) == SQLITE_ROW)
        ok = !read_row || read_row(context, statement, error);
    if (ok && result != SQLITE_DONE)
        ok = fail_sqlite(connection, error);
    sqlite3_finalize(statement);
    return ok;
}

static bool query(struct store *store, row_reader *read_row, void *context, struct hss_error *error,
                  const char *sql, const char *types, ...)
{
    va_list values;
    va_start(values, types);
    pthread_mutex_lock(&store->read_lock);
    bool ok = run(store->reader, read_row, context, error, sql, types, values);
    pthread_mutex_unlock(&store->read_lock);
    va_end(values);
    return ok;
}

/* On a full disk, jobs must still be cancelled and deleted. After a checkpoint the log is written
 * over from its start, so a little room lasts for long. */
static void make_room(struct store *store)
{
    unlink(store->spare);
    sqlite3_wal_checkpoint_v2(store->writer, NULL, SQLITE_CHECKPOINT_RESTART, NULL, NULL);
}

static bool change(struct store *store, struct hss_error *error, const char *sql, const char *types,
                   ...)
{
    va_list values, again;
    va_start(values, types);
    va_copy(again, values);
    bool ok = run(store->writer, NULL, NULL, error, sql, types, values);
    if (!ok && error->code == HSS_DISK_FULL) {
        make_room(store);
        ok = run(store->writer, NULL, NULL, error, sql, types, again);
    }
    va_end(again);
    va_end(values);
    return ok;
}

void hss_store_keep_spare_space(struct store *store)
{
    int fd = open(store->spare, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return;
    if (posix_fallocate(fd, 0, SPARE_BYTES) != 0)
        unlink(store->spare);
    close(fd);
}

static bool execute(sqlite3 *connection, const char *sql, struct hss_error *error)
{
    return sqlite3_exec(connection, sql, NULL, NULL, NULL) == SQLITE_OK ||
           fail_sqlite(connection, error);
}

static bool connect_to(const char *path, sqlite3 **connection, struct hss_error *error)
{
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    if (sqlite3_open_v2(path, connection, flags, NULL) != SQLITE_OK)
        return fail_sqlite(*connection, error);
    sqlite3_busy_timeout(*connection, BUSY_MILLISECONDS);
    /* The log keeps its space after a stop, so that the daemon can start again on a full disk. */
    sqlite3_file_control(*connection, NULL, SQLITE_FCNTL_PERSIST_WAL, &(int){1});
    return true;
}

static bool read_integer(void *context, sqlite3_stmt *row, struct hss_error *error)
{
    (void)error;
    *(int *)context = sqlite3_column_int(row, 0);
    return true;
}

static bool prepare_schema(struct store *store, struct hss_error *error)
{
    int version = 0;
    if (!query(store, read_integer, &version, error, "PRAGMA user_version", ""))
        return false;
    if (version > FORMAT_VERSION)
        return hss_fail(error, HSS_UNSUPPORTED,
                        "the state directory has format %d, from a newer hssrecond; this one "
                        "reads format %d",
                        version, FORMAT_VERSION);
    /* A label may name a patient, so a deleted row is overwritten. */
    return execute(store->writer,
                   "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                   "PRAGMA secure_delete = ON; PRAGMA wal_autocheckpoint = 200",
                   error) &&
           (version > 0 || execute(store->writer, schema, error));
}

struct store *hss_store_open(const char *directory, struct hss_error *error)
{
    struct store *store = hss_alloc(1, sizeof *store, error);
    if (!store)
        return NULL;
    pthread_mutex_init(&store->read_lock, NULL);
    char path[PATH_MAX];
    bool ok = hss_path_join(path, directory, "jobs.sqlite", error) &&
              hss_path_join(store->spare, directory, "jobs.sqlite-spare", error) &&
              connect_to(path, &store->writer, error) && connect_to(path, &store->reader, error);
    if (ok && !prepare_schema(store, error)) {
        if (error->code == HSS_DISK_FULL)
            make_room(store);
        ok = error->code == HSS_DISK_FULL && prepare_schema(store, error);
    }
    if (ok)
        return store;
    hss_store_close(store);
    return NULL;
}

void hss_store_close(struct store *store)
{
    if (!store)
        return;
    sqlite3_close(store->reader);
    sqlite3_close(store->writer);
    pthread_mutex_destroy(&store->read_lock);
    free(store);
}

bool hss_store_put(struct store *store, const struct record *record, const json_t *summary,
                   struct hss_error *error)
{
    char *json = hss_record_to_json(record, summary, error);
    if (!json)
        return false;
    enum hss_state state = hss_state_has_ended(record->state) ? record->state : HSS_STATE_QUEUED;
    const struct blame *blame = &record->blame;
    bool ok =
        change(store, error,
               "INSERT INTO jobs VALUES (?1, ?2, nullif(?3, ''), ?4, nullif(?5, 0), ?6, ?7,"
               "  ?8, ?9, ?10, ?11) ON CONFLICT (id) DO UPDATE SET state = ?2,"
               "  finished = nullif(?5, 0), json = ?6, points = ?7, suspect = ?8,"
               "  planes_reached = ?9, place = ?10, deaths = ?11",
               "issffsiiifi", record->id, hss_state_names[state], record->key, record->submitted,
               record->finished, json, (int64_t)blame->points, (int64_t)blame->suspect,
               (int64_t)blame->planes_reached, blame->place, (int64_t)blame->deaths);
    free(json);
    return ok;
}

bool hss_store_delete(struct store *store, hss_job_id id, struct hss_error *error)
{
    return change(store, error, "DELETE FROM jobs WHERE id = ?", "i", id);
}

static const char *column_text(sqlite3_stmt *row, int column)
{
    const unsigned char *text = sqlite3_column_text(row, column);
    return text ? (const char *)text : "";
}

static enum hss_state column_state(sqlite3_stmt *row, int column)
{
    for (enum hss_state state = 0; state < HSS_STATE_COUNT; state++)
        if (strcmp(column_text(row, column), hss_state_names[state]) == 0)
            return state;
    return HSS_STATE_FAILED;
}

#define SELECT_ROWS "SELECT id, state, json FROM jobs "

static bool append_row(void *context, sqlite3_stmt *row, struct hss_error *error)
{
    struct rows *rows = context;
    struct row *items =
        hss_grow(rows->items, &rows->capacity, rows->count + 1, sizeof *items, error);
    if (!items)
        return false;
    rows->items = items;
    char *json = strdup(column_text(row, 2));
    if (!json)
        return hss_fail_errno(error, "cannot read a job");
    items[rows->count++] = (struct row){sqlite3_column_int64(row, 0), column_state(row, 1), json};
    return true;
}

void hss_rows_free(struct rows *rows)
{
    for (size_t i = 0; i < rows->count; i++)
        free(rows->items[i].json);
    free(rows->items);
    *rows = (struct rows){0};
}

bool hss_store_find(struct store *store, hss_job_id id, struct rows *rows, struct hss_error *error)
{
    return query(store, append_row, rows, error, SELECT_ROWS "WHERE id = ?", "i", id);
}

bool hss_store_find_key(struct store *store, const char *key, struct rows *rows,
                        struct hss_error *error)
{
    return query(store, append_row, rows, error, SELECT_ROWS "WHERE key = ?", "s", key);
}

bool hss_store_find_newest(struct store *store, struct rows *rows, struct hss_error *error)
{
    return query(store, append_row, rows, error, SELECT_ROWS "ORDER BY id DESC LIMIT 1", "");
}

static const char *state_if_wanted(const struct hss_job_filter *filter, enum hss_state state)
{
    return filter->states[state] ? hss_state_names[state] : NULL;
}

bool hss_store_list(struct store *store, const struct hss_job_filter *filter, struct rows *rows,
                    struct hss_error *error)
{
    /* A union, so that SQLite merges three runs of the index and never sorts or skips rows. */
    return query(
        store, append_row, rows, error,
        SELECT_ROWS "WHERE state = ?1 AND id < ?4 UNION ALL " //
        SELECT_ROWS "WHERE state = ?2 AND id < ?4 UNION ALL " //
        SELECT_ROWS "WHERE state = ?3 AND id < ?4 ORDER BY id DESC LIMIT ?5",
        "sssii", state_if_wanted(filter, HSS_STATE_DONE), state_if_wanted(filter, HSS_STATE_FAILED),
        state_if_wanted(filter, HSS_STATE_CANCELLED), filter->before, (int64_t)filter->limit);
}

bool hss_store_find_expired(struct store *store, double before, struct rows *rows,
                            struct hss_error *error)
{
    return query(store, append_row, rows, error, SELECT_ROWS "WHERE finished < ? LIMIT 100", "f",
                 before);
}

static bool read_count(void *context, sqlite3_stmt *row, struct hss_error *error)
{
    (void)error;
    ((uint64_t *)context)[column_state(row, 0)] = (uint64_t)sqlite3_column_int64(row, 1);
    return true;
}

bool hss_store_count(struct store *store, uint64_t counts[HSS_STATE_COUNT], struct hss_error *error)
{
    return query(store, read_count, counts, error, "SELECT state, jobs FROM counts", "");
}

struct visit {
    store_visitor *visit;
    void *context;
};

static bool read_record(void *context, sqlite3_stmt *row, struct hss_error *error)
{
    struct record record = {
        .id = sqlite3_column_int64(row, 0),
        .submitted = sqlite3_column_double(row, 2),
        .blame = {.points = (unsigned)sqlite3_column_int(row, 4),
                  .suspect = sqlite3_column_int(row, 5) != 0,
                  .planes_reached = (size_t)sqlite3_column_int64(row, 6),
                  .place = sqlite3_column_double(row, 7),
                  .deaths = (unsigned)sqlite3_column_int(row, 8)},
    };
    snprintf(record.key, sizeof record.key, "%s", column_text(row, 1));
    hss_record_from_json(&record, column_text(row, 3), &record.error);
    const struct visit *visit = context;
    return visit->visit(visit->context, &record, error);
}

bool hss_store_each_queued(struct store *store, store_visitor *visit, void *context,
                           struct hss_error *error)
{
    return query(store, read_record, &(struct visit){visit, context}, error,
                 "SELECT id, key, submitted, json, points, suspect, planes_reached, place, deaths"
                 "  FROM jobs WHERE state = 'queued' ORDER BY id",
                 "");
}
