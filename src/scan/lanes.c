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
    struct hss_lanes *all;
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
    struct lane lanes[MOST_LANES];
};

/* Functions whose names end in _locked are called with the lock. */

static void report_locked(struct hss_lanes *all, const char *stage)
{
    struct hss_progress *progress = &all->progress;
    double done = (double)progress->planes_done, planes = (double)progress->planes;
    for (size_t i = 0; i < MOST_LANES && all->lanes[i].all; i++)
        done += all->lanes[i].fraction;
    if (all->promised_images > all->image_count && all->image_count > 0)
        planes *= (double)all->promised_images / (double)all->image_count;
    progress->fraction = fmax(progress->fraction, planes > 0 ? done / planes : 0);
    progress->stage = stage;
    if (all->pipeline->progress)
        all->pipeline->progress(all->pipeline->context, progress);
}

void hss_lanes_announce(struct hss_lanes *all, const char *stage)
{
    pthread_mutex_lock(&all->lock);
    report_locked(all, stage);
    pthread_mutex_unlock(&all->lock);
}

static void fail_locked(struct hss_lanes *all, const struct hss_error *error)
{
    if (!all->failed)
        all->error = *error;
    all->failed = true;
    all->halt = true;
    pthread_cond_broadcast(&all->changed);
}

static void heed_stop_locked(struct hss_lanes *all)
{
    if (all->pipeline->stop && *all->pipeline->stop)
        fail_locked(all, &(struct hss_error){HSS_CANCELLED, "the work was cancelled"});
}

static void lane_progress(void *context, const char *stage, double fraction)
{
    struct lane *lane = context;
    pthread_mutex_lock(&lane->all->lock);
    lane->fraction = fraction;
    heed_stop_locked(lane->all);
    report_locked(lane->all, stage);
    pthread_mutex_unlock(&lane->all->lock);
}

static bool can_take_locked(const struct hss_lanes *all, const struct lane *lane)
{
    if ((size_t)(lane - all->lanes) >= all->allowed || all->next_image == all->image_count)
        return false;
    const struct hss_image *image = all->images[all->next_image];
    size_t first_pass = image->frame->layout.planes;
    return !image->is_loading && (all->next_plane < first_pass || image->planes_done >= first_pass);
}

static bool take_plane_locked(struct hss_lanes *all, struct lane *lane)
{
    while (!all->halt && !can_take_locked(all, lane))
        pthread_cond_wait(&all->changed, &all->lock);
    if (all->halt)
        return false;
    struct hss_image *image = lane->image = all->images[all->next_image];
    lane->plane = all->next_plane++;
    /* The first plane that needs the lines loads them, and the others wait without a worker. */
    image->is_loading = !image->loader && !image->pieces[lane->plane];
    if (all->next_plane == hss_plane_count(image->frame)) {
        all->next_image++;
        all->next_plane = 0;
    }
    return true;
}

static bool compute(void *context, struct hss_error *error)
{
    struct lane *lane = context;
    struct hss_lanes *all = lane->all;
    struct hss_image *image = lane->image;
    const struct hss_stores *stores = all->stores;
    double start = hss_clock_steady();
    if (!image->loader) {
        struct hss_loader *loader =
            hss_loader_open(&stores->scan, image->frame, hss_journal_noise(stores->journal),
                            all->pipeline->directory, &lane->monitor, error);
        if (!loader)
            return false;
        pthread_mutex_lock(&all->lock);
        image->loader = loader;
        image->is_loading = false;
        pthread_cond_broadcast(&all->changed);
        pthread_mutex_unlock(&all->lock);
    }
    double seconds = hss_clock_steady() - start;
    lane->piece =
        hss_plane_make(all->pipeline, stores->journal, image, lane->plane, &lane->monitor, error);
    if (lane->piece)
        lane->piece->load_seconds += seconds;
    return lane->piece != NULL;
}

/* Computes the plane and stores it, unless an earlier run has. Gives the head of its piece. */
static bool obtain(struct lane *lane, struct hss_piece *head, struct hss_error *error)
{
    const struct hss_pipeline *pipeline = lane->all->pipeline;
    struct hss_journal *journal = lane->all->stores->journal;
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

static bool count_plane_locked(struct hss_lanes *all, struct lane *lane, struct hss_piece *piece,
                               struct hss_error *error)
{
    struct hss_image *image = lane->image;
    hss_image_count_piece(image, piece);
    if (lane->plane < image->frame->layout.planes) {
        all->acceleration_sum += piece->report.acceleration;
        all->accelerated_planes++;
        if (all->groups == HSS_GROUPS_AUTO)
            all->groups = piece->report.groups;
    }
    all->progress.planes_done++;
    lane->fraction = 0;
    pthread_cond_broadcast(&all->changed);
    piece->image = image->number;
    bool is_scored = hss_view_is_made(all->pipeline->options, HSS_VIEW_REFERENCE);
    return hss_metrics_add_plane(all->stores->metrics, piece, is_scored, error);
}

/* Appends the images that are next in order and finished, unless another lane is doing so. */
static bool write_images_locked(struct hss_lanes *all, struct lane *lane, struct hss_error *error)
{
    const struct hss_stores *stores = all->stores;
    bool ok = true;
    while (ok && !all->is_writing && all->progress.images_done < all->image_count) {
        struct hss_image *image = all->images[all->progress.images_done];
        if (image->planes_done < hss_plane_count(image->frame))
            break;
        all->is_writing = true;
        pthread_mutex_unlock(&all->lock);
        ok = hss_views_append(stores->views, stores->journal, image, &lane->monitor, error);
        pthread_mutex_lock(&all->lock);
        if (ok && hss_view_is_made(all->pipeline->options, HSS_VIEW_REFERENCE))
            ok = hss_metrics_add_image(stores->metrics, image, error);
        all->is_writing = !ok;
        all->progress.images_done += ok;
        report_locked(all, all->progress.stage);
        pthread_cond_broadcast(&all->changed);
    }
    return ok;
}

static void *run_lane(void *argument)
{
    struct lane *lane = argument;
    struct hss_lanes *all = lane->all;
    pthread_setname_np(pthread_self(), "lane");
    pthread_mutex_lock(&all->lock);
    while (take_plane_locked(all, lane)) {
        struct hss_piece piece;
        struct hss_error error;
        pthread_mutex_unlock(&all->lock);
        bool ok = obtain(lane, &piece, &error);
        pthread_mutex_lock(&all->lock);
        ok = ok && count_plane_locked(all, lane, &piece, &error);
        if (ok && lane->image->planes_done == hss_plane_count(lane->image->frame)) {
            struct hss_loader *loader = lane->image->loader;
            lane->image->loader = NULL;
            pthread_mutex_unlock(&all->lock);
            hss_loader_free(loader);
            pthread_mutex_lock(&all->lock);
        }
        report_locked(all, all->progress.stage);
        if (!ok || !write_images_locked(all, lane, &error))
            fail_locked(all, &error);
    }
    pthread_mutex_unlock(&all->lock);
    return NULL;
}

struct hss_lanes *hss_lanes_create(const struct hss_pipeline *pipeline, struct hss_stores *stores,
                                   struct hss_error *error)
{
    struct hss_lanes *all = hss_alloc(1, sizeof *all, error);
    if (!all)
        return NULL;
    all->pipeline = pipeline;
    all->stores = stores;
    pthread_mutex_init(&all->lock, NULL);
    pthread_cond_init(&all->changed, NULL);
    return all;
}

struct hss_tally hss_lanes_free(struct hss_lanes *all)
{
    if (!all)
        return (struct hss_tally){.acceleration = NAN};
    pthread_mutex_lock(&all->lock);
    all->halt = true;
    pthread_cond_broadcast(&all->changed);
    pthread_mutex_unlock(&all->lock);
    for (size_t i = 0; i < all->started; i++)
        pthread_join(all->lanes[i].thread, NULL);
    struct hss_tally tally = {all->image_count, all->progress.planes, all->reserved_bytes,
                              all->acceleration_sum / all->accelerated_planes, all->groups};
    for (size_t i = 0; i < all->image_count; i++)
        hss_image_free(all->images[i]);
    free(all->images);
    pthread_cond_destroy(&all->changed);
    pthread_mutex_destroy(&all->lock);
    free(all);
    return tally;
}

static size_t fixed_bytes(const struct hss_lanes *all)
{
    return all->stores->scan.index_bytes + all->shared_bytes;
}

bool hss_lanes_add(struct hss_lanes *all, struct hss_frame *const *frames, size_t count,
                   size_t promised, struct hss_error *error)
{
    const struct hss_pipeline *pipeline = all->pipeline;
    /* Idle workers help to load a frame, each with blocks of its own. */
    size_t helpers = hss_size_min(hss_pool_workers(pipeline->pool), MOST_HELPERS);
    for (size_t i = 0; i < count; i++) {
        size_t shared = helpers * hss_readouts_memory(frames[i]) +
                        hss_views_memory(frames[i], pipeline->options);
        all->plane_bytes = hss_size_max(all->plane_bytes, hss_plane_memory(pipeline, frames[i]));
        all->shared_bytes = hss_size_max(all->shared_bytes, shared);
    }
    size_t least = hss_size_add(fixed_bytes(all), all->plane_bytes);
    if (least > pipeline->memory_budget)
        return hss_fail(error, HSS_TOO_LARGE,
                        "one plane of the scan needs %zu MB of memory, and the budget is %zu MB",
                        least >> 20, pipeline->memory_budget >> 20);

    pthread_mutex_lock(&all->lock);
    struct hss_image **images = hss_grow(all->images, &all->image_capacity,
                                         all->image_count + count, sizeof *images, error);
    bool ok = images != NULL;
    all->images = ok ? images : all->images;
    for (size_t i = 0; ok && i < count; i++) {
        images[all->image_count] = hss_image_create(frames[i], all->image_count, pipeline->options,
                                                    all->stores->journal, error);
        ok = images[all->image_count] != NULL;
        all->image_count += ok;
        all->progress.planes += hss_plane_count(frames[i]);
        frames[i]->started = true;
    }
    all->promised_images = promised;
    /* Until there is memory for these planes, which may be larger. */
    all->allowed = 0;
    report_locked(all, "read");
    pthread_mutex_unlock(&all->lock);
    return ok && hss_lanes_tend(all, error);
}

/* How many lanes may work, once their memory is reserved. */
static bool reserve(struct hss_lanes *all, size_t *lanes, struct hss_error *error)
{
    const struct hss_pipeline *pipeline = all->pipeline;
    const struct hss_plane_solver *solver = pipeline->solver;
    size_t width = solver ? solver->width(solver->context) : hss_pool_workers(pipeline->pool);
    size_t spare =
        pipeline->memory_budget - hss_size_min(fixed_bytes(all), pipeline->memory_budget);
    size_t fitting = hss_size_max(spare / all->plane_bytes, 1);
    width =
        hss_size_min(hss_size_min(hss_size_max(width, 1), MOST_LANES - 1), all->progress.planes);
    /* One more lane than workers keeps them busy while a plane is stored. */
    *lanes = fitting < width ? fitting : width + (!solver && width < all->progress.planes);
    size_t bytes = fixed_bytes(all) + hss_size_min(fitting, width) * all->plane_bytes;
    bytes = hss_size_min(bytes, pipeline->memory_budget);
    if (bytes <= all->reserved_bytes)
        return true;
    all->reserved_bytes = bytes;
    return !pipeline->reserve || pipeline->reserve(pipeline->context, bytes, error);
}

static bool start_lanes_locked(struct hss_lanes *all, struct hss_error *error)
{
    for (; all->started < all->allowed; all->started++) {
        struct lane *lane = &all->lanes[all->started];
        *lane = (struct lane){.all = all, .monitor = {&all->halt, lane_progress, lane}};
        if (pthread_create(&lane->thread, NULL, run_lane, lane) != 0)
            return all->started > 0 || hss_fail(error, HSS_OUT_OF_MEMORY, "cannot start a thread");
    }
    return true;
}

bool hss_lanes_tend(struct hss_lanes *all, struct hss_error *error)
{
    size_t lanes = 0;
    if (all->image_count > 0 && !reserve(all, &lanes, error))
        return false;
    pthread_mutex_lock(&all->lock);
    if (lanes != all->allowed)
        pthread_cond_broadcast(&all->changed);
    all->allowed = lanes;
    heed_stop_locked(all);
    if (all->failed)
        *error = all->error;
    bool ok = !all->failed && start_lanes_locked(all, error);
    pthread_mutex_unlock(&all->lock);
    return ok;
}

bool hss_lanes_finish(struct hss_lanes *all, struct hss_error *error)
{
    for (bool finished = false; !finished;) {
        if (!hss_lanes_tend(all, error))
            return false;
        pthread_mutex_lock(&all->lock);
        if (!all->failed && all->progress.images_done < all->image_count)
            hss_cond_wait_until(&all->changed, &all->lock, hss_clock_steady() + TEND_SECONDS);
        finished = all->progress.images_done == all->image_count;
        pthread_mutex_unlock(&all->lock);
    }
    return true;
}
