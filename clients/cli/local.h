/* The daemon's import and pipeline, run in this process. */
#ifndef HSSRECON_CLI_LOCAL_H
#define HSSRECON_CLI_LOCAL_H

#include "command.h"
#include "files.h"
#include "terminal.h"

struct local {
    const struct invocation *call;
    struct scratch scratch;
    struct hss_pool *pool;
    char stream[PATH_MAX];  /* the loaded scan */
    char results[PATH_MAX]; /* the folder of the latest reconstruction */
    char noise[PATH_MAX];   /* the folder that holds the noise from --noise */

    struct progress_bar bar;
    /* For the progress bar: which of how many reconstructions this is, and its name or NULL. */
    size_t run, runs;
    const char *run_name;
    double started;
};

/* Close it whatever the outcome. */
bool local_open(struct local *local, const struct invocation *call, struct hss_error *error);
void local_close(struct local *local);

/* Takes the place of the scan loaded before. */
bool local_load(struct local *local, const char *argument, struct hss_error *error);
/* Whatever the outcome, `report` gains the pipeline's summary; and on success `metrics`, `seconds`
 * and `images`, their count. */
bool local_reconstruct(struct local *local, const struct hss_options *options, json_t *report,
                       struct hss_error *error);

#endif
