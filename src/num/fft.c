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
#include "num/vector_kernels.h"

/* Transforms that hss_fft_centred does at once: two cache lines of each sample. */
#define TILE ((size_t)16)

struct hss_fft_plan {
    size_t length;
    fftwf_plan plan;
    struct hss_fft_plan *next;
};

static pthread_mutex_t planner = PTHREAD_MUTEX_INITIALIZER;
/* Only ever gains a new head, so finding a plan does not wait for one that is being measured. */
static struct hss_fft_plan *_Atomic plans;
static char wisdom_path[PATH_MAX];

/* Measured by the build, so that a first job need not wait for the usual lengths. FFTW ignores it
 * on another kind of processor. Called with the lock. */
static void load_built_in_wisdom(void)
{
    static const char wisdom[] = {
#include "src/num/fftw-wisdom.inc"
        0};
    static bool loaded;
    if (!loaded)
        fftwf_import_wisdom_from_string(wisdom);
    loaded = true;
}

void hss_fft_keep_wisdom(const char *path)
{
    pthread_mutex_lock(&planner);
    load_built_in_wisdom();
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
    /* FFTW's best codelets make these twice as quick as the other products of small primes. */
    static const size_t odd_parts[] = {1, 3, 5, 15, 25};
    size_t best = SIZE_MAX;
    for (size_t i = 0; i < HSS_COUNT(odd_parts); i++) {
        size_t candidate = odd_parts[i] * multiple;
        while (candidate < size)
            candidate *= 2;
        best = hss_size_min(best, candidate);
    }
    return best;
}

static const struct hss_fft_plan *find_plan(size_t length)
{
    const struct hss_fft_plan *plan = plans;
    while (plan && plan->length != length)
        plan = plan->next;
    return plan;
}

static const struct hss_fft_plan *make_plan(size_t length, struct hss_error *error)
{
    struct hss_fft_plan *plan = hss_alloc(1, sizeof *plan, error), *made = NULL;
    float complex *input = hss_alloc(length, sizeof *input, error);
    float complex *output = hss_alloc(length, sizeof *output, error);
    if (!plan || !input || !output)
        goto out;
    load_built_in_wisdom();
    /* Inner loops run on quick sizes. Any other length is passed over once or twice a plane, which
     * never repays a tenth of a second's measuring. */
    bool quick = hss_fft_quick_size(length, 16) == length;
    plan->plan = fftwf_plan_dft_1d((int)length, input, output, FFTW_FORWARD,
                                   quick ? FFTW_MEASURE | FFTW_WISDOM_ONLY : FFTW_ESTIMATE);
    if (!plan->plan) {
        plan->plan = fftwf_plan_dft_1d((int)length, input, output, FFTW_FORWARD, FFTW_MEASURE);
        save_wisdom();
    }
    if (!plan->plan) {
        hss_error_set(error, HSS_INTERNAL, "cannot plan a transform of length %zu", length);
        goto out;
    }
    plan->length = length;
    plan->next = plans;
    plans = made = plan;
    plan = NULL;
out:
    free(output);
    free(input);
    free(plan);
    return made;
}

const struct hss_fft_plan *hss_fft_plan(size_t length, struct hss_error *error)
{
    const struct hss_fft_plan *plan = find_plan(length);
    if (plan)
        return plan;
    pthread_mutex_lock(&planner);
    plan = find_plan(length);
    if (!plan)
        plan = make_plan(length, error);
    pthread_mutex_unlock(&planner);
    return plan;
}

void hss_fft_run(const struct hss_fft_plan *plan, const float complex *input, float complex *output)
{
    fftwf_execute_dft(plan->plan, (fftwf_complex *)input, output);
}

struct centred {
    float complex *values, *scratch;
    size_t length, inner, transforms, pitch;
    float sign; /* of the imaginary parts */
    const struct hss_fft_plan *plan;
};

/* Copies `count` values of each of `lines` lines, times real and imaginary factors. */
static void copy_lines(const float complex *from, size_t from_step, size_t from_line,
                       float complex *to, size_t to_step, size_t to_line, size_t count,
                       size_t lines, const float factors[2])
{
    typedef float pair __attribute__((vector_size(8), aligned(4), may_alias));
    const pair factor = {factors[0], factors[1]};
    if (from_step == 1 && to_step == 1 && lines == 1) {
        HSS_KERNELS(hss_vector_kernels)
            ->scale_parts(factors, (const float *)from, (float *)to, 2 * count);
        return;
    }
    for (size_t i = 0; i < count; i++)
        for (size_t line = 0; line < lines; line++)
            *(pair *)(to + i * to_step + line * to_line) =
                factor * *(const pair *)(from + i * from_step + line * from_line);
}

static void transform_tile(void *context, size_t tile, size_t lane)
{
    const struct centred *job = context;
    size_t length = job->length, inner = job->inner, pitch = job->pitch;
    size_t before = length / 2, after = length - before;
    float complex *input = job->scratch + lane * 2 * TILE * pitch, *output = input + TILE * pitch;
    float scale = 1 / sqrtf((float)length);
    const float entering[2] = {1, job->sign}, leaving[2] = {scale, scale * job->sign};

    size_t end = hss_size_min((tile + 1) * TILE, job->transforms);
    for (size_t transform = tile * TILE, lines; transform < end; transform += lines) {
        /* Lines that lie side by side are copied together. */
        lines = hss_size_min(end - transform, inner - transform % inner);
        float complex *first = job->values + transform / inner * length * inner + transform % inner;
        float complex *centre = first + before * inner;
        copy_lines(centre, inner, 1, input, 1, pitch, after, lines, entering);
        copy_lines(first, inner, 1, input + after, 1, pitch, before, lines, entering);
        for (size_t line = 0; line < lines; line++)
            hss_fft_run(job->plan, input + line * pitch, output + line * pitch);
        copy_lines(output + after, 1, pitch, first, inner, 1, before, lines, leaving);
        copy_lines(output, 1, pitch, centre, inner, 1, after, lines, leaving);
    }
}

bool hss_fft_centred(float complex *values, size_t outer, size_t length, size_t inner,
                     enum hss_fft_direction direction, struct hss_error *error)
{
    if (length <= 1 || outer * inner == 0)
        return true;
    struct centred job = {.values = values,
                          .length = length,
                          .inner = inner,
                          .transforms = outer * inner,
                          .pitch = hss_size_round_up(length, 16) + 8,
                          .sign = direction == HSS_FFT_FORWARD ? 1 : -1,
                          .plan = hss_fft_plan(length, error)};
    if (!job.plan)
        return false;
    job.scratch = hss_alloc_uncleared(hss_parallel_lanes() * 2 * TILE * job.pitch,
                                      sizeof *job.scratch, error);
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
