#include "scan/journal.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "hssrecon/clock.h"
#include "hssrecon/file.h"
#include "scan/digest.h"

#define FILE_NAME "planes.journal"
#define SYNC_SECONDS 1.0
/* Seeds every digest, so that a release with other pieces starts afresh. Raise it with any change
 * to their meaning. */
#define FORMAT ((uint64_t)1 << 32 | sizeof(struct hss_piece))

struct record {
    uint64_t size, digest; /* of the bytes that follow */
};

struct hss_journal {
    const char *directory;
    int fd;
    struct hss_noise *noise;
    struct hss_entry *entries; /* by key, then by offset */
    size_t entry_count, entry_capacity;

    pthread_mutex_t lock;
    uint64_t length;
    double synced_at;
    bool is_listed; /* its name is durable */
};

/* Takes over `bytes`, which are the record at the end of what has been replayed. */
static bool note_record(struct hss_journal *journal, void *bytes, size_t size,
                        struct hss_error *error)
{
    uint64_t offset = journal->length + sizeof(struct record);
    journal->length = offset + size;
    if (!journal->noise) {
        journal->noise = bytes;
        return true;
    }
    struct hss_entry *entries = hss_grow(journal->entries, &journal->entry_capacity,
                                         journal->entry_count + 1, sizeof *entries, error);
    if (entries) {
        const struct hss_piece *piece = bytes;
        struct hss_entry *entry = &entries[journal->entry_count++];
        *entry = (struct hss_entry){{0}, piece->lines, piece->image, piece->plane, offset, size};
        memcpy(entry->key, piece->key, sizeof entry->key);
        journal->entries = entries;
    }
    free(bytes);
    return entries != NULL;
}

/* Reads up to the first record that is not whole. */
static bool replay(struct hss_journal *journal, uint64_t length, const struct hss_monitor *monitor,
                   struct hss_error *error)
{
    struct record record;
    while (length - journal->length >= sizeof record) {
        uint64_t offset = journal->length + sizeof record;
        if (!hss_monitor_step(monitor, "resume", 0, error) ||
            !hss_journal_read(journal, &record, sizeof record, journal->length, error))
            return false;
        if (record.size > length - offset)
            break;
        void *bytes = hss_alloc_uncleared(record.size, 1, error);
        if (!bytes || !hss_journal_read(journal, bytes, record.size, offset, error)) {
            free(bytes);
            return false;
        }
        if (hss_digest(FORMAT, bytes, record.size) != record.digest ||
            !(journal->noise ? record.size >= sizeof(struct hss_piece)
                             : hss_noise_is_sound(bytes, record.size))) {
            free(bytes);
            break;
        }
        if (!note_record(journal, bytes, record.size, error))
            return false;
    }
    return journal->length == length || ftruncate(journal->fd, (off_t)journal->length) == 0 ||
           hss_fail_errno(error, "cannot repair the journal");
}

static int compare_entries(const void *first, const void *second)
{
    const struct hss_entry *a = first, *b = second;
    int order = hss_key_compare(a->key, b->key, HSS_KEY_COUNT);
    return order ? order : HSS_ORDER(a->offset, b->offset);
}

struct hss_journal *hss_journal_open(const char *directory, const struct hss_monitor *monitor,
                                     struct hss_error *error)
{
    char path[PATH_MAX];
    if (!hss_path_join(path, directory, FILE_NAME, error))
        return NULL;
    struct hss_journal *journal = hss_alloc(1, sizeof *journal, error);
    if (!journal)
        return NULL;
    journal->directory = directory;
    journal->synced_at = hss_clock_steady();
    pthread_mutex_init(&journal->lock, NULL);
    journal->fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    struct stat status;
    if (journal->fd < 0 || fstat(journal->fd, &status) != 0) {
        hss_error_set_errno(error, "cannot open the journal");
    } else if (replay(journal, (uint64_t)status.st_size, monitor, error)) {
        if (journal->entries)
            qsort(journal->entries, journal->entry_count, sizeof *journal->entries,
                  compare_entries);
        return journal;
    }
    hss_journal_close(journal);
    return NULL;
}

void hss_journal_close(struct hss_journal *journal)
{
    if (!journal)
        return;
    if (journal->fd >= 0)
        close(journal->fd);
    pthread_mutex_destroy(&journal->lock);
    free(journal->entries);
    free(journal->noise);
    free(journal);
}

bool hss_journal_remove(const char *directory, struct hss_error *error)
{
    char path[PATH_MAX];
    return hss_path_join(path, directory, FILE_NAME, error) && hss_path_remove(path, error);
}

const struct hss_noise *hss_journal_noise(const struct hss_journal *journal)
{
    return journal->noise;
}

const struct hss_entry *hss_journal_entries(const struct hss_journal *journal,
                                            const struct hss_frame *frame, size_t *count)
{
    size_t first = 0, end = journal->entry_count;
    while (first < end) {
        size_t middle = (first + end) / 2;
        if (hss_key_compare(journal->entries[middle].key, frame->key, HSS_KEY_COUNT) < 0)
            first = middle + 1;
        else
            end = middle;
    }
    while (end < journal->entry_count &&
           hss_key_compare(journal->entries[end].key, frame->key, HSS_KEY_COUNT) == 0)
        end++;
    *count = end - first;
    return *count > 0 ? &journal->entries[first] : NULL;
}

static bool append(struct hss_journal *journal, const void *bytes, size_t size, uint64_t *offset,
                   struct hss_error *error)
{
    struct record record = {size, hss_digest(FORMAT, bytes, size)};
    pthread_mutex_lock(&journal->lock);
    *offset = journal->length + sizeof record;
    bool ok = hss_write_at(journal->fd, &record, sizeof record, journal->length, error) &&
              hss_write_at(journal->fd, bytes, size, *offset, error);
    if (ok)
        journal->length = *offset + size;
    pthread_mutex_unlock(&journal->lock);
    return ok;
}

bool hss_journal_begin(struct hss_journal *journal, struct hss_noise *noise,
                       struct hss_error *error)
{
    uint64_t offset;
    journal->noise = noise;
    return append(journal, noise, hss_noise_size(noise->channels), &offset, error);
}

bool hss_journal_append(struct hss_journal *journal, const struct hss_piece *piece, size_t size,
                        uint64_t *offset, struct hss_error *error)
{
    if (!append(journal, piece, size, offset, error))
        return false;
    const struct hss_plane_report *report = &piece->report;
    double now = hss_clock_steady();
    pthread_mutex_lock(&journal->lock);
    bool is_due = now - journal->synced_at >= SYNC_SECONDS ||
                  report->learn_seconds + report->solve_seconds >= SYNC_SECONDS;
    bool is_listed = journal->is_listed;
    if (is_due) {
        journal->synced_at = now;
        journal->is_listed = true;
    }
    pthread_mutex_unlock(&journal->lock);
    if (is_due && fdatasync(journal->fd) != 0)
        return hss_fail_errno(error, "cannot flush the journal");
    return !is_due || is_listed || hss_path_sync(journal->directory, error);
}

bool hss_journal_read(const struct hss_journal *journal, void *bytes, size_t length,
                      uint64_t offset, struct hss_error *error)
{
    return hss_read_at(journal->fd, bytes, length, offset, error);
}
