#include "local.h"

#include <math.h>
#include <stdlib.h>

#include "hssrecon/clock.h"
#include "hssrecon/fft.h"
#include "hssrecon/import.h"
#include "hssrecon/pipeline.h"
#include "interrupt.h"

#define MEBIBYTE ((size_t)1 << 20)
/* Before this much is done, the time so far says little about the rest. */
#define LEAST_FRACTION_TO_ESTIMATE 0.05

/* With no cache folder the plans are only measured again, so failures are passed over. */
static void keep_wisdom(void)
{
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    char fallback[PATH_MAX], folder[PATH_MAX], path[PATH_MAX];
    struct hss_error ignored;
    if (!cache || *cache != '/') {
        if (!home || !*home || !hss_path_join(fallback, home, ".cache", &ignored))
            return;
        cache = fallback;
    }
    if (hss_directory_make(cache, &ignored) && hss_path_join(folder, cache, "hssrecon", &ignored) &&
        hss_directory_make(folder, &ignored) && hss_path_join(path, folder, "wisdom", &ignored))
        hss_fft_keep_wisdom(path);
}

static size_t memory_budget(const struct invocation *call)
{
    if (call->memory_mib)
        return call->memory_mib * MEBIBYTE;
    return hss_usable_memory() / 2;
}

bool local_load(struct local *local, const char *argument, struct hss_error *error)
{
    char scan[PATH_MAX], converted[PATH_MAX];
    if (!input_locate(scan, argument, &local->scratch, error) ||
        !scratch_join(converted, &local->scratch, "converted.mrd", error))
        return false;
    const char *stream =
        hss_import(scan, converted, local->call->options.hdf5_group, interrupt_flag(), error);
    if (stream)
        snprintf(local->stream, sizeof local->stream, "%s", stream);
    return stream != NULL;
}

static void show_progress(void *context, const struct hss_progress *progress)
{
    struct local *local = context;
    double fraction = ((double)local->run + progress->fraction) / (double)local->runs;
    double seconds_left = NAN;
    if (local->runs == 1 && fraction > LEAST_FRACTION_TO_ESTIMATE)
        seconds_left = (hss_clock_steady() - local->started) * (1 - fraction) / fraction;
    progress_show(&local->bar, local->run_name ? local->run_name : progress->stage, fraction,
                  seconds_left);
}

static bool report_results(const struct local *local, json_t *report, struct hss_error *error)
{
    json_object_set_new(report, "seconds", json_real(hss_clock_steady() - local->started));
    json_t *metrics = hss_pipeline_metrics(local->results, error);
    if (!metrics)
        return false;
    json_object_set_new(report, "metrics", metrics);
    struct hss_results results;
    bool ok = hss_results_open(&results, local->results, HSS_VIEW_MAGNITUDE, error);
    json_object_set_new(report, "images", json_integer((json_int_t)results.count));
    hss_results_close(&results);
    return ok;
}

static bool run_pipeline(struct local *local, const struct hss_options *options, json_t *report,
                         struct hss_error *error)
{
    struct hss_pipeline pipeline = {
        .input = local->stream,
        .directory = local->results,
        .noise_directory = local->call->noise ? local->noise : NULL,
        .options = options,
        .memory_budget = memory_budget(local->call),
        .pool = local->pool,
        .stop = interrupt_flag(),
        .progress = show_progress,
        .context = local,
    };
    local->started = hss_clock_steady();
    /* The pipeline would go on from an earlier run's planes. */
    return hss_path_remove(local->results, error) && hss_directory_make(local->results, error) &&
           hss_pipeline_run(&pipeline, report, error);
}

bool local_reconstruct(struct local *local, const struct hss_options *options, json_t *report,
                       struct hss_error *error)
{
    return run_pipeline(local, options, report, error) && report_results(local, report, error);
}

/* The pipeline keeps a measurement's noise for the scans that name it, as it does in the daemon. */
static bool keep_noise(struct local *local, struct hss_error *error)
{
    struct hss_options options;
    hss_options_init(&options);
    options.recon.method = HSS_METHOD_ZERO_FILLED;
    json_t *summary = json_object();
    bool ok = scratch_join(local->noise, &local->scratch, "noise", error) &&
              hss_directory_make(local->noise, error) &&
              local_load(local, local->call->noise, error) &&
              run_pipeline(local, &options, summary, error);
    if (ok && !json_is_true(json_object_get(json_object_get(summary, "noise"), "kept")))
        ok = hss_fail(error, HSS_MALFORMED, "it has no noise scan under a measurement ID");
    json_decref(summary);
    return ok || hss_fail(error, error->code, "--noise: %s", error->message);
}

bool local_open(struct local *local, const struct invocation *call, struct hss_error *error)
{
    *local = (struct local){.call = call, .bar = {.hidden = call->quiet}, .runs = 1};
    keep_wisdom();
    local->pool = hss_pool_create(call->workers ? call->workers : hss_usable_cores(), error);
    return local->pool && scratch_join(local->results, &local->scratch, "results", error) &&
           (!call->noise || keep_noise(local, error));
}

void local_close(struct local *local)
{
    progress_clear(&local->bar);
    hss_pool_destroy(local->pool);
    scratch_remove(&local->scratch);
}
