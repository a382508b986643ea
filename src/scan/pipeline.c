/* Index, plan, reconstruct, finish. scan.h has the data model. */
#include "hssrecon/pipeline.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "hssrecon/file.h"
#include "scan/metrics.h"
#include "scan/plan.h"
#include "scan/summary.h"

struct run {
    const struct hss_pipeline *pipeline;
    struct hss_monitor monitor;
    struct hss_stores stores;
    struct hss_lanes *lanes;
    bool resumed;

    struct hss_noise *own_noise;
    size_t noise_lines; /* that it was measured from */
    bool noise_is_kept;

    /* For tasks on the pool. */
    struct hss_frame *candidate;
    size_t image_count;
};

/* With a solver, the local workers may be busy with other nodes' planes for minutes. */
static bool run_task(struct run *run, hss_task *task, struct hss_error *error)
{
    const struct hss_pipeline *pipeline = run->pipeline;
    return pipeline->solver ? task(run, error)
                            : hss_pool_run(pipeline->pool, pipeline->options->priority,
                                           &run->monitor, task, run, error);
}

static bool measure_noise(struct run *run, struct hss_error *error)
{
    struct hss_scan *scan = &run->stores.scan;
    const char *directory = run->pipeline->noise_directory;
    if (run->own_noise && run->noise_lines == scan->noise.line_count)
        return true;
    if (run->own_noise && scan->options->whiten)
        hss_scan_warn(scan,
                      "Noise lines that arrived after the first slice was begun were not used.");
    free(run->own_noise);
    run->noise_lines = scan->options->whiten || scan->frame_count == 0 ? scan->noise.line_count : 0;
    run->own_noise = hss_noise_measure(scan, run->noise_lines, &run->monitor, error);
    return run->own_noise &&
           (!directory || run->own_noise->source == HSS_NOISE_NONE ||
            hss_noise_keep(scan, run->own_noise, directory, &run->noise_is_kept, error));
}

/* Before the first image: settles the noise for good, and opens the results. */
static bool begin(struct run *run, size_t channels, struct hss_error *error)
{
    const struct hss_pipeline *pipeline = run->pipeline;
    struct hss_stores *stores = &run->stores;
    if (stores->views)
        return true;
    if (!measure_noise(run, error))
        return false;
    struct hss_noise *noise =
        hss_noise_choose(&stores->scan, run->own_noise, channels, pipeline->noise_directory, error);
    if (!noise)
        return false;
    stores->views = hss_views_open(&stores->scan, pipeline->directory, run->resumed, error);
    stores->metrics = stores->views ? hss_metrics_open(pipeline->directory, error) : -1;
    if (stores->metrics >= 0 && !run->resumed)
        return hss_journal_begin(stores->journal, noise, error);
    free(noise);
    return stores->metrics >= 0;
}

static bool plan_candidate(void *context, struct hss_error *error)
{
    (void)error;
    struct run *run = context;
    if (!hss_plan_early(&run->stores.scan, run->candidate, &run->monitor))
        run->candidate = NULL;
    return true;
}

static bool start_early(struct run *run, struct hss_frame *frame, struct hss_error *error)
{
    run->candidate = frame;
    if (!run_task(run, plan_candidate, error))
        return false;
    return !run->candidate ||
           (begin(run, frame->channels, error) &&
            hss_lanes_add(run->lanes, &frame, 1, hss_plan_promised_images(frame->encoding), error));
}

/* Indexes the input as it arrives, and starts the frames that are proven complete. A resumed run
 * waits for it all instead, since its first images already have their places. */
static bool follow_feed(struct run *run, uint64_t *length, struct hss_error *error)
{
    const struct hss_feed *feed = run->pipeline->feed;
    for (bool complete = false; !complete;) {
        if (!feed->wait(feed->context, length, &complete, error))
            return false;
        struct hss_frame *flagged = NULL;
        do {
            if (!hss_scan_index(&run->stores.scan, *length, &run->monitor,
                                run->resumed ? NULL : &flagged, error) ||
                (flagged && !start_early(run, flagged, error)) ||
                !hss_lanes_tend(run->lanes, error))
                return false;
        } while (flagged);
    }
    return true;
}

static bool read_input(struct run *run, struct hss_error *error)
{
    struct hss_scan *scan = &run->stores.scan;
    uint64_t length = 0;
    hss_lanes_announce(run->lanes, run->pipeline->feed ? "receive" : "read");
    if (run->pipeline->feed)
        return follow_feed(run, &length, error) && hss_scan_check_end(scan, length, error);
    struct stat status;
    if (fstat(scan->fd, &status) != 0)
        return hss_fail_errno(error, "cannot read the scan");
    length = (uint64_t)status.st_size;
    return hss_scan_index(scan, length, &run->monitor, NULL, error) &&
           hss_scan_check_end(scan, length, error);
}

static bool plan_scan(void *context, struct hss_error *error)
{
    struct run *run = context;
    return hss_plan_scan(&run->stores.scan, &run->monitor, &run->image_count, error);
}

/* Queues every frame that has not started early. */
static bool start_rest(struct run *run, struct hss_error *error)
{
    struct hss_scan *scan = &run->stores.scan;
    struct hss_frame **waiting = hss_alloc(run->image_count, sizeof *waiting, error);
    if (!waiting)
        return false;
    size_t count = 0, channels = 0;
    for (size_t i = 0; i < run->image_count; i++) {
        channels = hss_size_max(channels, scan->frames[i]->channels);
        if (!scan->frames[i]->started)
            waiting[count++] = scan->frames[i];
    }
    bool ok = begin(run, channels, error) &&
              hss_images_restore_order(run->stores.journal, waiting, count, error) &&
              hss_lanes_add(run->lanes, waiting, count, 0, error);
    free(waiting);
    return ok;
}

static void explain_noise(struct run *run)
{
    struct hss_scan *scan = &run->stores.scan;
    const struct hss_noise *noise = hss_journal_noise(run->stores.journal);
    if (run->image_count == 0)
        hss_scan_warn(scan, "The measurement holds only noise, so there are no images. It %s.",
                      run->noise_is_kept ? "is kept for the scans that depend on it"
                      : *scan->header->measurement.id
                          ? "is not kept"
                          : "has no measurementID, so no later scan can use it");
    for (size_t i = 0; noise->source != HSS_NOISE_NONE && i < run->image_count; i++)
        if (scan->frames[i]->channels != noise->channels)
            hss_scan_warn(scan, "Images with another channel count than the noise's were not "
                                "whitened.");
}

/* Partial Fourier alone stays under twofold, and folds nothing over. */
static void explain_folding(struct hss_scan *scan, const struct hss_tally *tally)
{
    if (tally->groups == HSS_GROUPS_LINES && tally->acceleration > 2 &&
        tally->acceleration > (double)scan->frames[0]->channels)
        hss_scan_warn(scan,
                      "The lines are undersampled %.1f-fold, which is more than the number of "
                      "coils (%zu), so some fold-over may remain.",
                      tally->acceleration, scan->frames[0]->channels);
}

static bool reconstruct(struct run *run, struct hss_error *error)
{
    const struct hss_pipeline *pipeline = run->pipeline;
    struct hss_stores *stores = &run->stores;
    if (!hss_scan_open(&stores->scan, pipeline->input, pipeline->options, pipeline->memory_budget,
                       error) ||
        !hss_directory_make(pipeline->directory, error) ||
        !(run->lanes = hss_lanes_create(pipeline, stores, error)) ||
        !(stores->journal = hss_journal_open(pipeline->directory, &run->monitor, error)))
        return false;
    run->resumed = hss_journal_noise(stores->journal) != NULL;
    /* Noise is kept even if the rest of its measurement cannot be reconstructed. */
    if (!read_input(run, error) || !measure_noise(run, error) || !run_task(run, plan_scan, error) ||
        !start_rest(run, error))
        return false;
    explain_noise(run);
    return hss_lanes_finish(run->lanes, error);
}

/* Whether running again in the same directory could succeed. */
static bool may_be_resumed(const struct hss_error *error)
{
    return error->code == HSS_CANCELLED || error->code == HSS_DISK_FULL || error->code == HSS_IO ||
           error->code == HSS_UNAVAILABLE || error->code == HSS_OUT_OF_MEMORY;
}

/* For a run that was killed between finishing and being recorded as finished. */
static bool recall(const struct hss_pipeline *pipeline, json_t *earlier, json_t *summary,
                   struct hss_error *error)
{
    json_int_t planes = 0, images = 0;
    json_unpack(earlier, "{s{sI sI}}", "scan", "planes", &planes, "images", &images);
    json_object_update_new(summary, earlier);
    if (pipeline->progress)
        pipeline->progress(pipeline->context,
                           &(struct hss_progress){"store", 1, planes, planes, images});
    return hss_journal_remove(pipeline->directory, error);
}

bool hss_pipeline_run(const struct hss_pipeline *pipeline, json_t *summary, struct hss_error *error)
{
    json_t *earlier = hss_metrics_summary(pipeline->directory);
    if (earlier)
        return recall(pipeline, earlier, summary, error);

    struct run run = {.pipeline = pipeline, .monitor.stop = pipeline->stop, .stores.metrics = -1};
    struct hss_stores *stores = &run.stores;
    bool ok = reconstruct(&run, error);
    struct hss_tally tally = hss_lanes_free(run.lanes);
    if (ok)
        explain_folding(&stores->scan, &tally);
    hss_summarise(summary, stores, &tally, run.noise_is_kept);
    ok = ok && hss_views_finish(stores->views, error) &&
         hss_path_sync(pipeline->directory, error) &&
         hss_metrics_finish(stores->metrics, summary, error);

    struct hss_error ignored;
    if (ok || !may_be_resumed(error))
        hss_journal_remove(pipeline->directory, &ignored);
    if (stores->metrics >= 0)
        close(stores->metrics);
    hss_views_close(stores->views);
    hss_journal_close(stores->journal);
    hss_scan_close(&stores->scan);
    free(run.own_noise);
    return ok;
}
