#include <stdlib.h>
#include <string.h>

#include "interrupt.h"
#include "local.h"
#include "members.h"
#include "montage.h"

struct study {
    struct local local;
    struct comparison comparison;
    struct montage montage; /* no pixels unless a picture is wanted */
    size_t failures;
    enum hss_code first_failure;
};

static bool is_picture(const char *path)
{
    struct hss_error ignored;
    return hss_format_of(path, &ignored) == &hss_formats[HSS_FORMAT_PNG];
}

static bool prepare_outputs(struct study *study, const struct invocation *call,
                            struct hss_error *error)
{
    for (size_t i = 0; i < call->output_count; i++) {
        const char *path = call->outputs[i], *suffix = strrchr(path, '.');
        if (!is_picture(path) && !(suffix && strcasecmp(suffix, ".csv") == 0))
            return hss_fail(error, HSS_BAD_OPTION, "compare writes .csv and .png, not %s", path);
        if (!invocation_check_path(call, path, error))
            return false;
        if (is_picture(path) && !study->montage.grey &&
            !montage_create(&study->montage, &study->comparison, error))
            return false;
    }
    return true;
}

static void run_trial(struct local *local, struct trial *trial)
{
    struct hss_options options = local->call->options;
    options.recon.method = trial->method;
    options.undersample = trial->sampling;
    char name[64];
    snprintf(name, sizeof name, "%s, %s:%g", hss_method_names[trial->method],
             hss_pattern_names[trial->sampling.pattern], trial->sampling.acceleration);
    local->run_name = name;

    json_t *report = json_object();
    struct hss_error error;
    bool ok = local_reconstruct(local, &options, report, &error);
    if (ok) {
        const json_t *metrics = json_object_get(report, "metrics");
        double *figures = trial->figures;
        figures[FIGURE_NET_ACCELERATION] =
            member_number(json_object_get(report, "scan"), "acceleration");
        figures[FIGURE_PSNR] = member_number(metrics, "psnr");
        figures[FIGURE_SSIM] = member_number(metrics, "ssim");
        figures[FIGURE_NMSE] = member_number(metrics, "nmse");
        figures[FIGURE_SECONDS] = member_number(report, "seconds");
    } else {
        trial->error = error;
    }
    if (!ok || json_array_size(json_object_get(report, "warnings")) > 0) {
        progress_clear(&local->bar);
        terminal_line(stderr, "hssrecon: %s, %s: %s", trial->file, name, ok ? "" : error.message);
        terminal_warnings(report);
    }
    json_decref(report);
    local->run_name = NULL;
}

/* A trial that fails costs only its own cell of the table. */
static bool run_file(struct study *study, struct trial *trials, size_t count,
                     struct hss_error *error)
{
    struct local *local = &study->local;
    struct hss_error cause;
    bool loaded = local_load(local, trials->file, &cause);
    if (!loaded) {
        progress_clear(&local->bar);
        terminal_line(stderr, "hssrecon: %s: %s", trials->file, cause.message);
    }
    for (struct trial *trial = trials; trial < trials + count; trial++, local->run++) {
        if (loaded)
            run_trial(local, trial);
        else
            trial->error = cause;
        if (trial->error.code && study->failures++ == 0)
            study->first_failure = trial->error.code;
        if (!interrupt_check(error) ||
            (study->montage.grey && !montage_add(&study->montage, trial, local->results, error)))
            return false;
    }
    return true;
}

static bool run_trials(struct study *study, const struct invocation *call, struct hss_error *error)
{
    const struct comparison *comparison = &study->comparison;
    size_t each = comparison->samplings * comparison->methods;
    bool ok = local_open(&study->local, call, error);
    study->local.runs = comparison_size(comparison);
    for (size_t file = 0; ok && file < comparison->files; file++)
        ok = run_file(study, comparison->trials + file * each, each, error);
    local_close(&study->local);
    return ok;
}

static bool write_picture(void *context, int fd, struct hss_error *error)
{
    const struct montage *montage = &((struct study *)context)->montage;
    return hss_png_write(fd, montage->grey, montage->width, montage->height, error);
}

static bool write_table(void *context, int fd, struct hss_error *error)
{
    return comparison_write_csv(&((struct study *)context)->comparison, fd, error);
}

static bool present(struct study *study, struct invocation *call, struct hss_error *error)
{
    call->report = json_pack("{s:o}", "runs", comparison_to_json(&study->comparison));
    if (!call->json)
        comparison_print(&study->comparison);
    fflush(stdout);
    for (size_t i = 0; i < call->output_count; i++) {
        const char *path = call->outputs[i];
        if (!output_write(path, is_picture(path) ? write_picture : write_table, study, error))
            return false;
        invocation_announce(call, path, 1);
    }
    if (study->montage.grey &&
        study->comparison.files * study->comparison.samplings > MONTAGE_MOST_BANDS)
        fprintf(stderr, "hssrecon: warning: the picture shows only the first %zu pairs of rows\n",
                MONTAGE_MOST_BANDS);
    return study->failures == 0 || hss_fail(error, study->first_failure, "%zu of %zu runs failed",
                                            study->failures, comparison_size(&study->comparison));
}

bool command_compare(struct invocation *call, struct hss_error *error)
{
    struct study study = {0};
    bool ok = comparison_plan(&study.comparison, call, error) &&
              prepare_outputs(&study, call, error) && run_trials(&study, call, error) &&
              present(&study, call, error);
    free(study.montage.grey);
    free(study.comparison.trials);
    return ok;
}
