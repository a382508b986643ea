/* FFTW enters here. Only its execution is thread-safe, so one lock guards the rest. */
#include "hssrecon/fft.h"

#include <fftw3.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "hssrecon/file.h"
#include "hssrecon/log.h"
#include "hssrecon/pool.h"

/* Transforms that hss_fft_centred does at once: a cache line of each sample. */
#define TILE ((size_t)8)

struct hss_fft_plan {
    struct hss_fft_batch batch;
    fftwf_plan plan;
    struct hss_fft_plan *next;
};

static pthread_mutex_t planner = PTHREAD_MUTEX_INITIALIZER;
/* Only ever gains a new head, so finding a plan does not wait for one that is being measured. */
static struct hss_fft_plan *_Atomic plans;
static char wisdom_path[PATH_MAX];

void hss_fft_keep_wisdom(const char *path)
{
    pthread_mutex_lock(&planner);
    snprintf(wisdom_path, sizeof wisdom_path, "%s", path);
    fftwf_import_wisdom_from_filename(path);
    pthread_mutex_unlock(&planner);
}

static void save_wisdom(void)
{
    char *wisdom = wisdom_path[0] ? fftwf_export_wisdom_to_string() : NULL;
    struct hss_error error;
    if (wisdom && !hss_file_replace(wisdom_path, wisdom, strlen(wisdom), &error))
        hss_log(HSS_LOG_WARNING, "FFT plans will be measured again: %s", error.message);
    free(wisdom);
}

size_t hss_fft_quick_size(size_t size, size_t multiple)
{
    for (size = hss_size_round_up(hss_size_max(size, 1), multiple);; size += multiple) {
        size_t rest = size;
        for (size_t factor = 2; factor <= 7; factor++)
            while (rest % factor == 0)
                rest /= factor;
        if (rest == 1)
            return size;
    }
}

static bool same_layout(struct hss_fft_layout a, struct hss_fft_layout b)
{
    return a.stride == b.stride && a.distance == b.distance;
}

static const struct hss_fft_plan *find_plan(const struct hss_fft_batch *wanted)
{
    for (const struct hss_fft_plan *plan = plans; plan; plan = plan->next) {
        const struct hss_fft_batch *batch = &plan->batch;
        if (batch->length == wanted->length && batch->count == wanted->count &&
            batch->direction == wanted->direction && batch->in_place == wanted->in_place &&
            same_layout(batch->input, wanted->input) && same_layout(batch->output, wanted->output))
            return plan;
    }
    return NULL;
}

static float complex *alloc_for(const struct hss_fft_batch *batch, struct hss_fft_layout layout,
                                struct hss_error *error)
{
    size_t span = (batch->length - 1) * layout.stride + (batch->count - 1) * layout.distance + 1;
    return hss_alloc_uncleared(span, sizeof(float complex), error);
}

static const struct hss_fft_plan *measure_plan(const struct hss_fft_batch *batch,
                                               struct hss_error *error)
{
    struct hss_fft_plan *plan = hss_alloc(1, sizeof *plan, error), *measured = NULL;
    float complex *input = alloc_for(batch, batch->input, error);
    float complex *separate = alloc_for(batch, batch->output, error);
    if (!plan || !input || !separate)
        goto out;
    float complex *output = batch->in_place ? input : separate;
    fftwf_iodim64 along = {batch->length, batch->input.stride, batch->output.stride};
    fftwf_iodim64 across = {batch->count, batch->input.distance, batch->output.distance};
    plan->plan = fftwf_plan_guru64_dft(1, &along, 1, &across, input, output, batch->direction,
                                       FFTW_MEASURE | FFTW_WISDOM_ONLY);
    if (!plan->plan) {
        plan->plan = fftwf_plan_guru64_dft(1, &along, 1, &across, input, output, batch->direction,
                                           FFTW_MEASURE);
        save_wisdom();
    }
    if (!plan->plan) {
        hss_error_set(error, HSS_INTERNAL, "cannot plan a transform of %zu", batch->length);
        goto out;
    }
    plan->batch = *batch;
    plan->next = plans;
    plans = measured = plan;
    plan = NULL;
out:
    free(separate);
    free(input);
    free(plan);
    return measured;
}

const struct hss_fft_plan *hss_fft_plan(const struct hss_fft_batch *batch, struct hss_error *error)
{
    const struct hss_fft_plan *plan = find_plan(batch);
    if (plan)
        return plan;
    pthread_mutex_lock(&planner);
    plan = find_plan(batch);
    if (!plan)
        plan = measure_plan(batch, error);
    pthread_mutex_unlock(&planner);
    return plan;
}

void hss_fft_run(const struct hss_fft_plan *plan, const float complex *input, float complex *output)
{
    fftwf_execute_dft(plan->plan, (fftwf_complex *)input, output);
}

struct centred {
    float complex *values, *scratch;
    size_t length, inner, transforms;
    enum hss_fft_direction direction;
    const struct hss_fft_plan *plan;
};

static void transform_tile(void *context, size_t tile, size_t lane)
{
    const struct centred *job = context;
    size_t length = job->length, centre = length / 2;
    size_t count = hss_size_min(TILE, job->transforms - tile * TILE);
    float complex *input = job->scratch + lane * 2 * TILE * length, *output = input + TILE * length;
    float complex *line[TILE];
    for (size_t t = 0; t < count; t++) {
        size_t transform = tile * TILE + t;
        line[t] =
            job->values + transform / job->inner * length * job->inner + transform % job->inner;
    }
    for (size_t i = 0; i < length; i++) {
        size_t shifted = i < centre ? i + length - centre : i - centre;
        for (size_t t = 0; t < count; t++)
            input[t * length + shifted] = line[t][i * job->inner];
    }
    hss_fft_run(job->plan, input, output);
    float scale = 1 / sqrtf((float)length);
    for (size_t i = 0; i < length; i++) {
        size_t shifted = i < centre ? i + length - centre : i - centre;
        for (size_t t = 0; t < count; t++)
            line[t][i * job->inner] = scale * output[t * length + shifted];
    }
}

bool hss_fft_centred(float complex *values, size_t outer, size_t length, size_t inner,
                     enum hss_fft_direction direction, struct hss_error *error)
{
    if (length <= 1 || outer * inner == 0)
        return true;
    struct hss_fft_batch batch = {length, TILE, {1, length}, {1, length}, direction, false};
    struct centred job = {.values = values,
                          .length = length,
                          .inner = inner,
                          .transforms = outer * inner,
                          .plan = hss_fft_plan(&batch, error)};
    if (!job.plan)
        return false;
    job.scratch = hss_alloc(hss_parallel_lanes() * 2 * TILE * length, sizeof *job.scratch, error);
    if (!job.scratch)
        return false;
    hss_parallel((job.transforms + TILE - 1) / TILE, transform_tile, &job);
    free(job.scratch);
    return true;
}

bool hss_fft_centred_2d(float complex *values, size_t count, size_t rows, size_t columns,
                        enum hss_fft_direction direction, struct hss_error *error)
{
    return hss_fft_centred(values, count * rows, columns, 1, direction, error) &&
           hss_fft_centred(values, count, rows, columns, direction, error);
}
