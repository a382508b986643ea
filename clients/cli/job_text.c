#include "job_text.h"

#include <math.h>

#include "members.h"

#define TABLE_ROW "%-16s  %-9s  %4s  %-11s  %-8s  %-24s  %s"

void job_show_progress(const json_t *job, struct progress_bar *bar)
{
    const json_t *progress = json_object_get(job, "progress");
    const char *stage = member_text(progress, "stage");
    double position = member_number(job, "queue_position");
    char queued[48];
    if (!isnan(position)) {
        snprintf(queued, sizeof queued, "queued at position %.0f", position);
        stage = queued;
    }
    progress_show(bar, stage, member_number(progress, "fraction"),
                  member_number(progress, "seconds_left"));
}

static void print_text(const char *title, const char *text)
{
    if (*text)
        terminal_line(stdout, "%-10s %s", title, text);
}

static void print_number(const char *title, double number, int decimals, const char *unit)
{
    if (!isnan(number))
        printf("%-10s %.*f%s\n", title, decimals, number, unit);
}

void job_print(const json_t *job)
{
    const json_t *options = json_object_get(job, "options");
    const json_t *progress = json_object_get(job, "progress");
    print_text("id", member_text(job, "id"));
    print_text("state", member_text(job, "state"));
    print_text("label", member_text(options, "label"));
    print_text("method", member_text(options, "method"));
    print_text("priority", member_text(options, "priority"));
    print_text("submitted", member_text(job, "submitted"));
    print_number("position", member_number(job, "queue_position"), 0, " in the queue");
    print_number("progress", 100 * member_number(progress, "fraction"), 0, "%");
    print_number("images", member_number(progress, "images_done"), 0, "");
    print_number("run time", member_number(job, "run_seconds"), 2, " s");
    print_number("time left", member_number(progress, "seconds_left"), 0, " s");
    print_text("error", member_text(json_object_get(job, "error"), "code"));
}

void job_print_table(const json_t *jobs)
{
    terminal_line(stdout, TABLE_ROW, "ID", "STATE", "DONE", "METHOD", "PRIORITY", "SUBMITTED",
                  "LABEL");
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        const json_t *job = json_array_get(jobs, i), *options = json_object_get(job, "options");
        char done[16];
        snprintf(done, sizeof done, "%.0f%%",
                 100 * member_number(json_object_get(job, "progress"), "fraction"));
        terminal_line(stdout, TABLE_ROW, member_text(job, "id"), member_text(job, "state"), done,
                      member_text(options, "method"), member_text(options, "priority"),
                      member_text(job, "submitted"), member_text(options, "label"));
    }
}
