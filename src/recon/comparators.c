/* Low-rank completion of the Hankel matrix, by rounds of truncating its rank, averaging back and
 * restoring the measurements, with Nesterov's momentum.
 *
 * SAKE (Shin et al. 2014) does so on k-space as it is. ALOHA (Jin, Lee and Ye 2016) does so on
 * k-space weighted by a difference filter, whose image is sparse. Each filter is zero on a line, so
 * we take one along each axis and merge the two estimates by least squares.
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "hssrecon/clock.h"
#include "num/cg_kernels.h"
#include "recon/hankel.h"
#include "recon/leading.h"
#include "recon/method.h"

#define WINDOW ((size_t)6)
#define ROUNDS ((size_t)100)
/* Without momentum the rounds are slow, and with all of it they run on to fit the noise. */
#define MOST_MOMENTUM 0.8
#define MOST_FILTERS ((size_t)2)
/* Of the subspace in the first round. Later ones need one each. */
#define FIRST_ITERATIONS ((size_t)8)

/* What outlasts one k-space, since reference lines may teach the subspaces. */
struct completion {
    size_t window, rank, rounds, filters;
    size_t periods[MOST_FILTERS]; /* the scan's rows and columns */
    struct hss_leading subspaces[MOST_FILTERS];
    float complex *matrix;
    const struct hss_monitor *monitor;
    double done, planned; /* rounds */
};

struct grid {
    struct hss_hankel shape;
    const uint8_t *mask;
    struct hss_hankel_map *map;
    float *before, *after; /* [filter][row][column] */
    float complex *estimate, *ahead, *terms[MOST_FILTERS];
    size_t filter, filters;
    float momentum;
};

static struct completion plan(size_t coils, const struct hss_recon_settings *settings)
{
    size_t window = settings->window ? settings->window : WINDOW, area = window * window;
    bool aloha = settings->method == HSS_METHOD_ALOHA;
    size_t rank = aloha && coils == 1 ? area / 2 : 3 * area / 2;
    return (struct completion){
        .window = window,
        .rank = settings->rank ? settings->rank : rank,
        .rounds = settings->rounds ? settings->rounds : ROUNDS,
        .filters = aloha ? 2 : 1,
    };
}

static void set_weights(const struct completion *completion, const struct grid *grid)
{
    size_t rows = grid->shape.rows, columns = grid->shape.columns, positions = rows * columns;
    const size_t centre[] = {rows / 2, columns / 2};
    for (size_t i = 0; i < positions; i++) {
        const size_t at[] = {i / columns, i % columns};
        double energy = 0;
        for (size_t f = 0; f < completion->filters; f++) {
            /* A difference's spectrum, less the phase ramp, which changes no rank. */
            double turns = ((double)at[f] - (double)centre[f]) / (double)completion->periods[f];
            double weight = completion->filters == 1 ? 1 : sin(M_PI * turns);
            grid->before[f * positions + i] = weight;
            energy += weight * weight;
        }
        energy *= (double)hss_hankel_multiplicity(&grid->shape, at[0], at[1]);
        for (size_t f = 0; f < completion->filters; f++)
            grid->after[f * positions + i] =
                energy > 0 ? grid->before[f * positions + i] / energy : 0;
    }
}

static void filter_row(void *context, size_t row, size_t lane)
{
    (void)lane;
    const struct grid *grid = context;
    const struct hss_cg_kernels *kernels = HSS_KERNELS(hss_cg_kernels);
    size_t columns = grid->shape.columns, depth = hss_hankel_depth(&grid->shape);
    const float *weights = grid->before + grid->filter * grid->shape.rows * columns;
    for (size_t i = row * columns; i < (row + 1) * columns; i++) {
        const float *in = (const float *)(grid->ahead + i * depth);
        kernels->update(weights[i], in, 0, in, (float *)(grid->terms[grid->filter] + i * depth),
                        2 * depth);
    }
}

static void advance_row(void *context, size_t row, size_t lane)
{
    (void)lane;
    const struct grid *grid = context;
    const struct hss_cg_kernels *kernels = HSS_KERNELS(hss_cg_kernels);
    size_t columns = grid->shape.columns, floats = 2 * hss_hankel_depth(&grid->shape);
    for (size_t i = row * columns; i < (row + 1) * columns; i++) {
        if (grid->mask[i] == HSS_SAMPLE_ACQUIRED)
            continue;
        float *next = (float *)grid->terms[0] + i * floats;
        float *estimate = (float *)grid->estimate + i * floats;
        for (size_t f = 1; f < grid->filters; f++)
            kernels->update(1, (const float *)grid->terms[f] + i * floats, 1, next, next, floats);
        kernels->update(1 + grid->momentum, next, -grid->momentum, estimate,
                        (float *)grid->ahead + i * floats, floats);
        memcpy(estimate, next, floats * sizeof *next);
    }
}

static bool go_on(const struct completion *completion, struct hss_error *error)
{
    return hss_monitor_step(completion->monitor, "completing",
                            completion->done / completion->planned, error);
}

static bool learn_subspace(struct completion *completion, struct grid *grid, size_t iterations,
                           struct hss_error *error)
{
    hss_parallel(grid->shape.rows, filter_row, grid);
    return go_on(completion, error) &&
           hss_hankel_gram(&grid->shape, grid->terms[grid->filter], grid->shape.columns,
                           completion->matrix, error) &&
           go_on(completion, error) &&
           hss_leading_refine(&completion->subspaces[grid->filter], completion->matrix, iterations,
                              error);
}

static bool run_rounds(struct completion *completion, struct grid *grid, size_t rounds, bool learn,
                       struct hss_error *error)
{
    size_t positions = grid->shape.rows * grid->shape.columns;
    double pace = 1;
    for (size_t round = 0; round < rounds; round++, completion->done++) {
        for (size_t f = 0; f < completion->filters; f++) {
            grid->filter = f;
            size_t iterations = round == 0 ? FIRST_ITERATIONS : 1;
            if ((learn && !learn_subspace(completion, grid, iterations, error)) ||
                !go_on(completion, error))
                return false;
            hss_leading_projector(&completion->subspaces[f], completion->matrix);
            hss_hankel_map_set(grid->map, completion->matrix);
            struct hss_hankel_weights weights = {grid->before + f * positions,
                                                 grid->after + f * positions, NULL};
            hss_hankel_map_apply(grid->map, &weights, grid->ahead, grid->terms[f]);
        }
        double next_pace = (1 + sqrt(1 + 4 * pace * pace)) / 2;
        grid->momentum = fmin((pace - 1) / next_pace, MOST_MOMENTUM);
        pace = next_pace;
        hss_parallel(grid->shape.rows, advance_row, grid);
    }
    return true;
}

static bool check(const struct completion *completion, const struct hss_kspace *kspace,
                  const char *method, struct hss_error *error)
{
    struct hss_hankel shape = hss_hankel_of(kspace, completion->window);
    if (!hss_hankel_check(&shape, error))
        return false;
    size_t windows = (shape.rows - shape.window + 1) * (shape.columns - shape.window + 1);
    size_t full_rank = hss_size_min(windows, hss_hankel_features(&shape));
    if (completion->rank >= full_rank)
        return hss_fail(
            error, HSS_UNSUPPORTED,
            "method %s would fill nothing in: its rank, %zu, must be below the %zu that "
            "%zu coils of %zu x %zu can have",
            method, completion->rank, full_rank, shape.coils, shape.rows, shape.columns);
    if (completion->filters > 1 &&
        kspace->mask[shape.rows / 2 * shape.columns + shape.columns / 2] != HSS_SAMPLE_ACQUIRED)
        return hss_fail(
            error, HSS_UNRECOVERABLE,
            "method %s needs the sample at the centre of k-space, where its filters are zero",
            method);
    return true;
}

static float largest_part(const struct hss_kspace *kspace)
{
    const float *parts = (const float *)kspace->values;
    float largest = 0;
    for (size_t i = 0; i < 2 * kspace->coils * kspace->rows * kspace->columns; i++)
        largest = fabsf(parts[i]) > largest ? fabsf(parts[i]) : largest;
    return largest;
}

/* Positions outside the scanned extent are unknown like the missing ones. Writes the missing ones
 * to `out`, unless that is NULL. */
static bool complete(struct completion *completion, const struct hss_kspace *kspace, size_t rounds,
                     bool learn, float complex *out, struct hss_error *error)
{
    struct grid grid = {.shape = hss_hankel_of(kspace, completion->window),
                        .mask = kspace->mask,
                        .filters = completion->filters};
    size_t weights = grid.filters * kspace->rows * kspace->columns;
    size_t values = hss_hankel_values(&grid.shape);
    float peak = largest_part(kspace);
    if (peak == 0)
        return hss_fail(error, HSS_UNRECOVERABLE, "there is no signal to learn from");
    grid.map = hss_hankel_map_create(&grid.shape, HSS_HANKEL_EXACT, error);
    grid.before = hss_alloc(2 * weights, sizeof(float), error);
    grid.estimate = hss_alloc_uncleared((2 + grid.filters) * values, sizeof(float complex), error);
    bool ok = grid.map && grid.before && grid.estimate;
    if (!ok)
        goto out;
    grid.after = grid.before + weights;
    grid.ahead = grid.estimate + values;
    for (size_t f = 0; f < grid.filters; f++)
        grid.terms[f] = grid.ahead + (f + 1) * values;
    set_weights(completion, &grid);
    hss_hankel_pack(&grid.shape, kspace->values, 1 / peak, grid.estimate);
    memcpy(grid.ahead, grid.estimate, values * sizeof *grid.ahead);
    ok = run_rounds(completion, &grid, rounds, learn, error);
    if (ok && out)
        hss_hankel_unpack(&grid.shape, grid.estimate, peak, kspace->mask, out);
out:
    free(grid.estimate);
    free(grid.before);
    hss_hankel_map_destroy(grid.map);
    return ok;
}

static size_t reference_rounds(const struct completion *completion,
                               const struct hss_kspace *reference)
{
    if (!reference->values)
        return 0;
    for (size_t i = 0; i < reference->rows * reference->columns; i++)
        if (reference->mask[i] != HSS_SAMPLE_ACQUIRED)
            return completion->rounds;
    return 1;
}

static bool run(struct hss_plane *plane, const struct hss_recon_settings *settings,
                const struct hss_monitor *monitor, struct hss_plane_report *report,
                struct hss_error *error)
{
    double start = hss_clock_steady();
    struct hss_kspace *data = &plane->data, *reference = &plane->reference;
    struct completion completion = plan(data->coils, settings);
    size_t teaching = reference_rounds(&completion, reference);
    const char *method = hss_method_names[settings->method];
    if (!check(&completion, data, method, error) ||
        (teaching > 0 && !check(&completion, reference, method, error)))
        return false;
    size_t features = data->coils * completion.window * completion.window;
    completion.periods[0] = data->rows;
    completion.periods[1] = data->columns;
    completion.monitor = monitor;
    completion.planned = (double)(teaching + completion.rounds);
    completion.matrix = hss_alloc(features * features, sizeof *completion.matrix, error);
    bool ok = completion.matrix != NULL;
    for (size_t f = 0; ok && f < completion.filters; f++)
        ok = hss_leading_alloc(&completion.subspaces[f], features, completion.rank, error);
    ok = ok && (teaching == 0 || complete(&completion, reference, teaching, true, NULL, error)) &&
         complete(&completion, data, completion.rounds, teaching == 0, data->values, error);
    for (size_t f = 0; f < completion.filters; f++)
        hss_leading_free(&completion.subspaces[f]);
    free(completion.matrix);
    report->iterations = completion.rounds;
    report->solve_seconds = hss_clock_steady() - start;
    return ok;
}

static size_t memory(size_t coils, size_t rows, size_t columns,
                     const struct hss_recon_settings *settings)
{
    struct completion completion = plan(coils, settings);
    struct hss_hankel shape = {coils, rows, columns, completion.window};
    size_t features = hss_hankel_features(&shape), filters = completion.filters;
    /* The Gram matrix, and its blocks while it is summed. */
    size_t matrices =
        features * (features + 2 * hss_hankel_depth(&shape) * shape.window * shape.window);
    return ((2 + filters) * hss_hankel_values(&shape) + matrices) * sizeof(float complex) +
           filters * (2 * rows * columns * sizeof(float) +
                      hss_leading_memory(features, completion.rank)) +
           hss_hankel_map_memory(&shape, false);
}

const struct hss_method_ops hss_sake_ops = {run, memory}, hss_aloha_ops = {run, memory};
