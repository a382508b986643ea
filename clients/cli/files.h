/* The files that a command reads and writes, and the scratch folder in between. */
#ifndef HSSRECON_CLI_FILES_H
#define HSSRECON_CLI_FILES_H

#include "hssrecon/file.h"

/* A private folder under $TMPDIR. Start from {0}. */
struct scratch {
    char path[PATH_MAX];
};

bool scratch_create(struct scratch *scratch, struct hss_error *error);
/* Also fine if it was never created. */
void scratch_remove(struct scratch *scratch);

/* Sets `scan` to a regular file with the scan that `argument` names: the file itself, or else a
 * copy in `scratch` of a pipe or a BART array. "-" is standard input. */
bool input_locate(char scan[PATH_MAX], const char *argument, const struct scratch *scratch,
                  struct hss_error *error);

/* Fails now, before long work, if `path` could not be written or is one of the inputs. */
bool output_check(const char *path, char *const *inputs, size_t input_count,
                  struct hss_error *error);

typedef bool output_writer(void *context, int fd, struct hss_error *error);

/* Gives the writer an empty file, which takes the place of `path` only once it is whole. */
bool output_write(const char *path, output_writer *writer, void *context, struct hss_error *error);

#endif
