/* Whole reads and writes, and files that survive a power cut. */
#ifndef HSSRECON_FILE_H
#define HSSRECON_FILE_H

#include <limits.h>
#include <stdint.h>

#include "hssrecon/memory.h"

bool hss_path_join(char path[PATH_MAX], const char *directory, const char *name,
                   struct hss_error *error);

bool hss_write_all(int fd, const void *bytes, size_t length, struct hss_error *error);
bool hss_write_at(int fd, const void *bytes, size_t length, uint64_t offset,
                  struct hss_error *error);
/* Fails with HSS_MALFORMED if the file ends first. */
bool hss_read_at(int fd, void *bytes, size_t length, uint64_t offset, struct hss_error *error);

/* Appends the file to `contents`, up to that buffer's limit. */
bool hss_file_read(const char *path, struct hss_buffer *contents, struct hss_error *error);
/* After a crash the file is whole, old or new. Only its owner can read it. */
bool hss_file_replace(const char *path, const void *bytes, size_t length, struct hss_error *error);
/* Flushes a file, or a directory's entries. */
bool hss_path_sync(const char *path, struct hss_error *error);
/* Private to its owner. One that exists is fine. */
bool hss_directory_make(const char *path, struct hss_error *error);
/* A file or a whole tree, without following links. One that is missing is fine. */
bool hss_path_remove(const char *path, struct hss_error *error);

#endif
