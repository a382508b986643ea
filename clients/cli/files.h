/* The files that a command reads and writes, and the scratch folder in between. */
#ifndef HSSRECON_CLI_FILES_H
#define HSSRECON_CLI_FILES_H

#include "hssrecon/file.h"

/* A private folder under $TMPDIR. Start from {0}. */
struct scratch {
    char path[PATH_MAX];
};

/* The path of `name` in the folder, which is created on first use. */
bool scratch_join(char path[PATH_MAX], struct scratch *scratch, const char *name,
                  struct hss_error *error);
/* Also fine if it was never created. */
void scratch_remove(struct scratch *scratch);

/* Sets `scan` to a regular file with the scan that `argument` names: the file itself, or else a
 * copy in `scratch` of a pipe or a BART array. "-" is standard input. */
bool input_locate(char scan[PATH_MAX], const char *argument, struct scratch *scratch,
                  struct hss_error *error);
/* Whether the two lead to one file. */
bool input_is_at(const char *argument, const char *path);

/* Whether output_write can be expected to succeed. */
bool output_check(const char *path, struct hss_error *error);

typedef bool output_writer(void *context, int fd, struct hss_error *error);

/* Gives the writer an empty file, which takes the place of `path` only once it is whole. */
bool output_write(const char *path, output_writer *writer, void *context, struct hss_error *error);

#endif
