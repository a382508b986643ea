/* A run's finished planes, in one append-only file, so that a restart does not repeat them. It
 * opens with the noise that the run whitens with, so that a restart uses the same.
 *
 * A killed process loses nothing that it has written. Against a power cut the file is flushed once
 * a second of work is at stake, and records carry a digest. */
#ifndef HSSRECON_SCAN_JOURNAL_H
#define HSSRECON_SCAN_JOURNAL_H

#include "scan/noise.h"
#include "scan/piece.h"

struct hss_journal;

/* What an earlier run finished. */
struct hss_entry {
    uint16_t key[HSS_KEY_COUNT];
    uint64_t lines, image, plane;
    uint64_t offset, size;
};

/* `directory` must outlast the journal. */
struct hss_journal *hss_journal_open(const char *directory, const struct hss_monitor *monitor,
                                     struct hss_error *error);
void hss_journal_close(struct hss_journal *journal);
bool hss_journal_remove(const char *directory, struct hss_error *error);

/* NULL until this run or an earlier one has begun. The journal owns it. */
const struct hss_noise *hss_journal_noise(const struct hss_journal *journal);
/* Takes over the noise. */
bool hss_journal_begin(struct hss_journal *journal, struct hss_noise *noise,
                       struct hss_error *error);

/* An earlier run's entries for a frame, in the order that they were written. */
const struct hss_entry *hss_journal_entries(const struct hss_journal *journal,
                                            const struct hss_frame *frame, size_t *count);

/* These may be called on several threads at once. A piece's offset is never 0. */
bool hss_journal_append(struct hss_journal *journal, const struct hss_piece *piece, size_t size,
                        uint64_t *offset, struct hss_error *error);
bool hss_journal_read(const struct hss_journal *journal, void *bytes, size_t length,
                      uint64_t offset, struct hss_error *error);

#endif
