#include "scan/lanes.h"

#include <math.h>
#include <stdlib.h>

#include "hssrecon/clock.h"
#include "scan/metrics.h"
#include "scan/plane.h"

#define MOST_LANES ((size_t)512)
#define MOST_HELPERS ((size_t)16)
#define TEND_SECONDS 0.05

struct lane {
    struct hss_lanes *lanes;
    pthread_t thread;
    struct hss_monitor monitor;
    double fraction; /* of its plane */
    struct hss_image *image;
    size_t plane;
    struct hss_piece *piece;
};

struct hss_lanes {
    const struct hss_pipeline *pipeline;
    struct hss_stores *stores;
    atomic_bool halt;
    /* For the pipeline's thread only. */
    size_t plane_bytes, shared_bytes, reserved_bytes, started;

    pthread_mutex_t lock; /* for all that follows, and for the images' progress */
    pthread_cond_t changed;
    struct hss_image **images;
    size_t image_count, image_capacity, promised_images;
    size_t next_image, next_plane;
    size_t allowed; /* the lanes that may take planes */
    bool is_writing, failed;
    struct hss_error error;
    struct hss_progress progress;
    double acceleration_sum, accelerated_planes;
    enum hss_groups groups;
    struct lane each[MOST_LANES];
};

/* Functions whose names end in _locked are called with the lock. */

static void report_locked(struct hss_lanes *lanes, const char *stage)
{
    struct hss_progress *progress = &lanes->progress;
    double done = (double)progress->planes_done, planes = (double)progress->planes;
    for (size_t i = 0; i < MOST_LANES && lanes->each[i].lanes; i++)
        done += lanes->each[i].fraction;
    if (lanes->promised_images > lanes->image_count && lanes->image_count > 0)
        planes *= (double)lanes->promised_images / (double)lanes->image_count;
    progress->fraction = fmax(progress->fraction, planes > 0 ? done / planes : 0);
    progress->stage = stage;
    if (lanes->pipeline->progress)
        lanes->pipeline->progress(lanes->pipeline->context, progress);
}

void hss_lanes_announce(struct hss_lanes *lanes, const char *stage)
{
    pthread_mutex_lock(&lanes->lock);
    report_locked(lanes, stage);
    pthread_mutex_unlock(&lanes->lock);
}

static void fail_locked(struct hss_lanes *lanes, const struct hss_error *error)
{
    if (!lanes->failed)
        lanes->error = *error;
    lanes->failed = true;
    lanes->halt = true;
    pthread_cond_broadcast(&lanes->changed);
}

static void heed_stop_locked(struct hss_lanes *lanes)
{
    if (lanes->pipeline->stop && *lanes->pipeline->stop)
        fail_locked(lanes, &(struct hss_error){HSS_CANCELLED, "the work was cancelled"});
}

static void lane_progress(void *context, const char *stage, double fraction)
{
    struct lane *lane = context;
    pthread_mutex_lock(&lane->lanes->lock);
    lane->fraction = fraction;
    heed_stop_locked(lane->lanes);
    report_locked(lane->lanes, stage);
    pthread_mutex_unlock(&lane->lanes->lock);
}

static bool can_take_locked(const struct hss_lanes *lanes, const struct lane *lane)
{
    if ((size_t)(lane - lanes->each) >= lanes->allowed || lanes->next_image == lanes->image_count)
        return false;
    const struct hss_image *image = lanes->images[lanes->next_image];
    size_t first_pass = image->frame->layout.planes;
    return !image->is_loading &&
           (lanes->next_plane < first_pass || image->planes_done >= first_pass);
}

static bool take_plane_locked(struct hss_lanes *lanes, struct lane *lane)
{
    while (!lanes->halt && !can_take_locked(lanes, lane))
        pthread_cond_wait(&lanes->changed, &lanes->lock);
    if (lanes->halt)
        return false;
    struct hss_image *image = lane->image = lanes->images[lanes->next_image];
    lane->plane = lanes->next_plane++;
    /* The first plane that needs the lines loads them, and the others wait without a worker. */
    image->is_loading = !image->loader && !image->pieces[lane->plane];
    if (lanes->next_plane == hss_plane_count(image->frame)) {
        lanes->next_image++;
        lanes->next_plane = 0;
    }
    return true;
}

static bool compute(void *context, struct hss_error *error)
{
    struct lane *lane = context;
    struct hss_lanes *lanes = lane->lanes;
    struct hss_image *image = lane->image;
    const struct hss_stores *stores = lanes->stores;
    double start = hss_clock_steady();
    if (!image->loader) {
        struct hss_loader *loader =
            hss_loader_open(&stores->scan, image->frame, hss_journal_noise(stores->journal),
                            lanes->pipeline->directory, &lane->monitor, error);
        if (!loader)
            return false;
        pthread_mutex_lock(&lanes->lock);
        image->loader = loader;
        image->is_loading = false;
        pthread_cond_broadcast(&lanes->changed);
        pthread_mutex_unlock(&lanes->lock);
    }
    double seconds = hss_clock_steady() - start;
    lane->piece =
        hss_plane_make(lanes->pipeline, stores->journal, image, lane->plane, &lane->monitor, error);
    if (lane->piece)
        lane->piece->load_seconds += seconds;
    return lane->piece != NULL;
}

/* Computes the plane and stores it, unless an earlier run has. Gives the head of its piece. */
static bool obtain(struct lane *lane, struct hss_piece *head, struct hss_error *error)
{
    const struct hss_pipeline *pipeline = lane->lanes->pipeline;
    struct hss_journal *journal = lane->lanes->stores->journal;
    const struct hss_frame *frame = lane->image->frame;
    uint64_t *offset = &lane->image->pieces[lane->plane];
    if (*offset)
        return hss_journal_read(journal, head, sizeof *head, *offset, error);
    /* A solver's planes must not queue behind the local workers' long ones. */
    if (!(pipeline->solver ? compute(lane, error)
                           : hss_pool_run(pipeline->pool, pipeline->options->priority,
                                          &lane->monitor, compute, lane, error))) {
        hss_frame_blame(frame, error);
        return false;
    }
    *head = *lane->piece;
    size_t size = hss_slab_offset(frame, pipeline->options, lane->plane, HSS_SLAB_COUNT);
    bool ok = hss_journal_append(journal, lane->piece, size, offset, error);
    free(lane->piece);
    return ok;
}

static bool count_plane_locked(struct hss_lanes *lanes, struct lane *lane, struct hss_piece *piece,
                               struct hss_error *error)
{
    struct hss_image *image = lane->image;
    hss_image_count_piece(image, piece);
    if (lane->plane < image->frame->layout.planes) {
        lanes->acceleration_sum += piece->report.acceleration;
        lanes->accelerated_planes++;
        if (lanes->groups == HSS_GROUPS_AUTO)
            lanes->groups = piece->report.groups;
    }
    lanes->progress.planes_done++;
    lane->fraction = 0;
    pthread_cond_broadcast(&lanes->changed);
    piece->image = image->number;
    bool is_scored = hss_view_is_made(lanes->pipeline->options, HSS_VIEW_REFERENCE);
    return hss_metrics_add_plane(lanes->stores->metrics, piece, is_scored, error);
}

/* Appends the images that are next in order and finished, unless another lane is doing so. */
static bool write_images_locked(struct hss_lanes *lanes, struct lane *lane, struct hss_error *error)
{
    const struct hss_stores *stores = lanes->stores;
    bool ok = true;
    while (ok && !lanes->is_writing && lanes->progress.images_done < lanes->image_count) {
        struct hss_image *image = lanes->images[lanes->progress.images_done];
        if (image->planes_done < hss_plane_count(image->frame))
            break;
        lanes->is_writing = true;
        pthread_mutex_unlock(&lanes->lock);
        ok = hss_views_append(stores->views, stores->journal, image, &lane->monitor, error);
        pthread_mutex_lock(&lanes->lock);
        if (ok && hss_view_is_made(lanes->pipeline->options, HSS_VIEW_REFERENCE))
            ok = hss_metrics_add_image(stores->metrics, image, error);
        lanes->is_writing = !ok;
        lanes->progress.images_done += ok;
        report_locked(lanes, lanes->progress.stage);
        pthread_cond_broadcast(&lanes->changed);
    }
    return ok;
}

static void *run_lane(void *argument)
{
    struct lane *lane = argument;
    struct hss_lanes *lanes = lane->lanes;
    pthread_setname_np(pthread_self(), "lane");
    pthread_mutex_lock(&lanes->lock);
    while (take_plane_locked(lanes, lane)) {
        struct hss_piece piece;
        struct hss_error error;
        pthread_mutex_unlock(&lanes->lock);
        bool ok = obtain(lane, &piece, &error);
        pthread_mutex_lock(&lanes->lock);
        ok = ok && count_plane_locked(lanes, lane, &piece, &error);
        if (ok && lane->image->planes_done == hss_plane_count(lane->image->frame)) {
            struct hss_loader *loader = lane->image->loader;
            lane->image->loader = NULL;
            pthread_mutex_unlock(&lanes->lock);
            hss_loader_free(loader);
            pthread_mutex_lock(&lanes->lock);
        }
        report_locked(lanes, lanes->progress.stage);
        if (!ok || !write_images_locked(lanes, lane, &error))
            fail_locked(lanes, &error);
    }
    pthread_mutex_unlock(&lanes->lock);
    return NULL;
}

struct hss_lanes *hss_lanes_create(const struct hss_pipeline *pipeline, struct hss_stores *stores,
                                   struct hss_error *error)
{
    struct hss_lanes *lanes = hss_alloc(1, sizeof *lanes, error);
    if (!lanes)
        return NULL;
    lanes->pipeline = pipeline;
    lanes->stores = stores;
    pthread_mutex_init(&lanes->lock, NULL);
    pthread_cond_init(&lanes->changed, NULL);
    return lanes;
}

struct hss_tally hss_lanes_free(struct hss_lanes *lanes)
{
    if (!lanes)
        return (struct hss_tally){.acceleration = NAN};
    pthread_mutex_lock(&lanes->lock);
    lanes->halt = true;
    pthread_cond_broadcast(&lanes->changed);
    pthread_mutex_unlock(&lanes->lock);
    for (size_t i = 0; i < lanes->started; i++)
        pthread_join(lanes->each[i].thread, NULL);
    struct hss_tally tally = {lanes->image_count, lanes->progress.planes, lanes->reserved_bytes,
                              lanes->acceleration_sum / lanes->accelerated_planes, lanes->groups};
    for (size_t i = 0; i < lanes->image_count; i++)
        hss_image_free(lanes->images[i]);
    free(lanes->images);
    pthread_cond_destroy(&lanes->changed);
    pthread_mutex_destroy(&lanes->lock);
    free(lanes);
    return tally;
}

static size_t fixed_bytes(const struct hss_lanes *lanes)
{
    return lanes->stores->scan.index_bytes + lanes->shared_bytes;
}

bool hss_lanes_add(struct hss_lanes *lanes, struct hss_frame *const *frames, size_t count,
                   size_t promised, struct hss_error *error)
{
    const struct hss_pipeline *pipeline = lanes->pipeline;
    /* Idle workers help to load a frame, each with blocks of its own. */
    size_t helpers = hss_size_min(hss_pool_workers(pipeline->pool), MOST_HELPERS);
    for (size_t i = 0; i < count; i++) {
        size_t shared = helpers * hss_readouts_memory(frames[i]) +
                        hss_views_memory(frames[i], pipeline->options);
        lanes->plane_bytes =
            hss_size_max(lanes->plane_bytes, hss_plane_memory(pipeline, frames[i]));
        lanes->shared_bytes = hss_size_max(lanes->shared_bytes, shared);
    }
    size_t least = hss_size_add(fixed_bytes(lanes), lanes->plane_bytes);
    if (least > pipeline->memory_budget)
        return hss_fail(error, HSS_TOO_LARGE,
                        "one plane of the scan needs %zu MB of memory, and the budget is %zu MB",
                        least >> 20, pipeline->memory_budget >> 20);

    pthread_mutex_lock(&lanes->lock);
    struct hss_image **images = hss_grow(lanes->images, &lanes->image_capacity,
                                         lanes->image_count + count, sizeof *images, error);
    bool ok = images != NULL;
    lanes->images = ok ? images : lanes->images;
    for (size_t i = 0; ok && i < count; i++) {
        images[lanes->image_count] = hss_image_create(
            frames[i], lanes->image_count, pipeline->options, lanes->stores->journal, error);
        ok = images[lanes->image_count] != NULL;
        lanes->image_count += ok;
        lanes->progress.planes += hss_plane_count(frames[i]);
        frames[i]->started = true;
    }
    lanes->promised_images = promised;
    /* Until there is memory for these planes, which may be larger. */
    lanes->allowed = 0;
    report_locked(lanes, "read");
    pthread_mutex_unlock(&lanes->lock);
    return ok && hss_lanes_tend(lanes, error);
}

/* How many lanes may work, once their memory is reserved. */
static bool reserve(struct hss_lanes *lanes, size_t *allowed, struct hss_error *error)
{
    const struct hss_pipeline *pipeline = lanes->pipeline;
    const struct hss_plane_solver *solver = pipeline->solver;
    size_t width = solver ? solver->width(solver->context) : hss_pool_workers(pipeline->pool);
    size_t spare =
        pipeline->memory_budget - hss_size_min(fixed_bytes(lanes), pipeline->memory_budget);
    size_t fitting = hss_size_max(spare / lanes->plane_bytes, 1);
    width =
        hss_size_min(hss_size_min(hss_size_max(width, 1), MOST_LANES - 1), lanes->progress.planes);
    /* One more lane than workers keeps them busy while a plane is stored. */
    *allowed = fitting < width ? fitting : width + (!solver && width < lanes->progress.planes);
    size_t bytes = fixed_bytes(lanes) + hss_size_min(fitting, width) * lanes->plane_bytes;
    bytes = hss_size_min(bytes, pipeline->memory_budget);
    if (bytes <= lanes->reserved_bytes)
        return true;
    lanes->reserved_bytes = bytes;
    return !pipeline->reserve || pipeline->reserve(pipeline->context, bytes, error);
}

static bool start_lanes_locked(struct hss_lanes *lanes, struct hss_error *error)
{
    for (; lanes->started < lanes->allowed; lanes->started++) {
        struct lane *lane = &lanes->each[lanes->started];
        *lane = (struct lane){.lanes = lanes, .monitor = {&lanes->halt, lane_progress, lane}};
        if (pthread_create(&lane->thread, NULL, run_lane, lane) != 0)
            return lanes->started > 0 ||
                   hss_fail(error, HSS_OUT_OF_MEMORY, "cannot start a thread");
    }
    return true;
}

bool hss_lanes_tend(struct hss_lanes *lanes, struct hss_error *error)
{
    size_t allowed = 0;
    if (lanes->image_count > 0 && !reserve(lanes, &allowed, error))
        return false;
    pthread_mutex_lock(&lanes->lock);
    if (allowed != lanes->allowed)
        pthread_cond_broadcast(&lanes->changed);
    lanes->allowed = allowed;
    heed_stop_locked(lanes);
    if (lanes->failed)
        *error = lanes->error;
    bool ok = !lanes->failed && start_lanes_locked(lanes, error);
    pthread_mutex_unlock(&lanes->lock);
    return ok;
}

bool hss_lanes_finish(struct hss_lanes *lanes, struct hss_error *error)
{
    for (bool finished = false; !finished;) {
        if (!hss_lanes_tend(lanes, error))
            return false;
        pthread_mutex_lock(&lanes->lock);
        if (!lanes->failed && lanes->progress.images_done < lanes->image_count)
            hss_cond_wait_until(&lanes->changed, &lanes->lock, hss_clock_steady() + TEND_SECONDS);
        finished = lanes->progress.images_done == lanes->image_count;
        pthread_mutex_unlock(&lanes->lock);
    }
    return true;
}
