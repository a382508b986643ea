/* The daemon's jobs, as people read them. Whatever the JSON lacks is shown as empty. */
#ifndef HSSRECON_CLI_JOB_TEXT_H
#define HSSRECON_CLI_JOB_TEXT_H

#include "terminal.h"

void job_show_progress(const json_t *job, struct progress_bar *bar);
void job_print(const json_t *job);
void job_print_table(const json_t *jobs);

#endif
