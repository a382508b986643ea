/* The default method: split, learn the operator in closed form, then solve under a ridge that
 * adapts to the image and whose strength the held-out groups choose. docs/method.md has the
 * reasons. */
#include <math.h>
#include <stdlib.h>

#include "hssrecon/clock.h"
#include "hssrecon/fft.h"
#include "num/linalg.h"
#include "recon/fast/fast.h"
#include "recon/fast/fill.h"
#include "recon/method.h"
#include "recon/split.h"

#define HELD_OUT_SHARE 0.1

/* A margin is worth its cost once the edges that it keeps apart hold this share of the outer
 * power. */
#define MARGIN ((size_t)4)
#define EDGE_SHARE 0.02F

/* Each round adapts the ridge and solves. The noise is measured once the aliasing has gone. */
#define ROUNDS_BEFORE_NOISE ((size_t)2)
#define FINAL_ROUNDS ((size_t)3)
#define SOLVES (ROUNDS_BEFORE_NOISE + 2 + FINAL_ROUNDS)

/* The squared residual that ends a solve, over the strength and the pixels. So a scan with little
 * noise gets more steps. */
#define FIRST_TOLERANCE 1e-2
#define VISIBLE_TOLERANCE 1e-3
#define FINAL_TOLERANCE 1e-4
#define MOST_STEPS ((size_t)40)

#define FLOOR_OVER_OUTER_POWER 0.75F
/* The strength follows the noise, but not all the way: the model's own errors act as noise too. */
#define STRENGTH_OVER_NOISE 0.55F
#define NOISE_EXPONENT 0.8F
#define LEAST_NOISE_SHARE 1e-3F
#define MOST_NOISE_SHARE 10.0F

static size_t grid_side(size_t length, float edge_ratio)
{
    bool apart = edge_ratio * MARGIN > EDGE_SHARE * (float)length;
    return hss_fft_quick_size(length + (apart ? MARGIN : 0), HSS_GRID_STEP);
}

static bool split(struct hss_fast *fast, const struct hss_recon_settings *settings,
                  struct hss_error *error)
{
    const struct hss_kspace *data = &fast->plane->data;
    struct hss_split groups = {0};
    struct hss_draw draw = {.share = HELD_OUT_SHARE,
                            .protected_rows = HSS_FAST_BLOCK,
                            .protected_columns = HSS_FAST_BLOCK};
    struct hss_drawn drawn = {0};
    uint8_t *held_out = hss_alloc(data->rows, data->columns, error);
    bool ok = held_out && hss_split_alloc(&groups, data, settings->groups, error) &&
              hss_split_draw(&groups, &draw, &(struct hss_random){settings->seed}, held_out, &drawn,
                             error) &&
              hss_samples_gather(&fast->samples, data, held_out, error);
    fast->report->groups = groups.kind;
    fast->report->group_count = (uint32_t)groups.group_count;
    fast->report->held_out_groups = (uint32_t)drawn.groups;
    hss_split_free(&groups);
    free(held_out);
    return ok;
}

static double held_out_energy(const struct hss_samples *samples, const float complex *values)
{
    double energy = 0;
    for (size_t i = 0; i < samples->count; i++)
        for (size_t coil = 0; samples->held_out[i] && coil < samples->coils; coil++)
            energy += hss_power(values[coil * samples->count + i]);
    return energy;
}

/* A geometric mean over the visible positions, so that the model's errors on the few strong samples
 * at the centre count for little. */
static float typical_misfit(const struct hss_system *system)
{
    const struct hss_samples *samples = system->samples;
    double logarithms = 0, count = 0;
    for (size_t i = 0; i < samples->count; i += samples->count / 4096 + 1) {
        if (samples->held_out[i])
            continue;
        float power = 1e-30F;
        for (size_t coil = 0; coil < samples->coils; coil++)
            power += hss_power(system->misfit[coil * samples->count + i]);
        logarithms += logf(power / (float)samples->coils);
        count++;
    }
    return (float)exp(logarithms / count);
}

static double block_power(const struct hss_kspace *block)
{
    const float *values = (const float *)block->values;
    return hss_cg_dot(values, values, 2 * block->coils * block->rows * block->columns);
}

/* The block to learn from. A reference that is weaker than the plane is raised to its power, since
 * the plane's noise sets the threshold for both. */
static bool teaching_block(const struct hss_fast *fast, struct hss_kspace *block,
                           struct hss_error *error)
{
    if (!hss_samples_block(&fast->samples, &fast->plane->data, block, error))
        return false;
    if (!fast->plane->reference.values)
        return true;
    double wanted = block_power(block);
    hss_kspace_free(block);
    if (!hss_samples_block(&fast->samples, &fast->plane->reference, block, error))
        return false;
    double power = block_power(block);
    float gain = power > 0 && power < wanted ? (float)sqrt(wanted / power) : 1;
    for (size_t i = 0; i < block->coils * block->rows * block->columns; i++)
        block->values[i] *= gain;
    return true;
}

static bool learn(struct hss_fast *fast, struct hss_error *error)
{
    const struct hss_plane *plane = fast->plane;
    const struct hss_samples *samples = &fast->samples;
    struct hss_grid grid = {grid_side(plane->data.columns, samples->column_edge_ratio),
                            grid_side(plane->data.rows, samples->row_edge_ratio)};
    struct hss_kspace block = {0};
    struct hss_operator learned = {0};
    bool ok = teaching_block(fast, &block, error) &&
              hss_operator_learn(&learned, &block, samples->outer_power, fast->monitor, error) &&
              hss_maps_find(&fast->maps, grid, &learned, &block, error);
    free(learned.taps);
    hss_kspace_free(&block);
    return ok;
}

/* For one of the solves, which are counted for the sake of progress. */
static struct hss_system_goal goal(struct hss_fast *fast, double tolerance)
{
    double solves = SOLVES, done = (double)fast->solves++;
    double pixels = (double)(fast->plane->data.rows * fast->plane->data.columns);
    return (struct hss_system_goal){
        .course = {.steps = MOST_STEPS,
                   .monitor = fast->monitor,
                   .stage = "solve",
                   .from = (done + 1) / (solves + 1),
                   .to = (done + 2) / (solves + 1)},
        .residual = sqrt(tolerance * fast->system.strength * pixels),
    };
}

static bool refine(struct hss_fast *fast, double tolerance, struct hss_error *error)
{
    struct hss_system_goal next = goal(fast, tolerance);
    float floor = FLOOR_OVER_OUTER_POWER * fast->samples.outer_power;
    return hss_system_refine(&fast->system, floor, &next, error);
}

static bool solve_visible(struct hss_fast *fast, struct hss_error *error)
{
    struct hss_system *system = &fast->system;
    float outer_power = fast->samples.outer_power;
    hss_system_measure(system);
    hss_system_use(system, false);
    system->strength = STRENGTH_OVER_NOISE * outer_power;
    for (size_t round = 0; round < ROUNDS_BEFORE_NOISE; round++)
        if (!refine(fast, round == 0 ? FIRST_TOLERANCE : VISIBLE_TOLERANCE, error))
            return false;

    /* What the coils' redundancy cannot explain is noise, however far the signal reaches. */
    double squared_scale = (double)fast->samples.scale * fast->samples.scale;
    double noise = fast->plane->noise_variance * squared_scale;
    if (!(noise > 0)) {
        hss_system_measure(system);
        noise = typical_misfit(system);
    }
    fast->report->noise_variance = noise / squared_scale;
    float share = fminf(fmaxf((float)noise / outer_power, LEAST_NOISE_SHARE), MOST_NOISE_SHARE);
    system->strength *= powf(share, NOISE_EXPONENT);
    if (!refine(fast, VISIBLE_TOLERANCE, error))
        return false;
    hss_system_measure(system);
    return true;
}

bool hss_fast_predict(struct hss_fast *fast, const struct hss_recon_settings *settings,
                      struct hss_error *error)
{
    struct hss_plane_report *report = fast->report;
    double start = hss_clock_steady();
    if (!split(fast, settings, error))
        return false;
    report->split_seconds = hss_clock_steady() - start;
    if (!learn(fast, error))
        return false;
    report->learn_seconds = hss_clock_steady() - start - report->split_seconds;
    return hss_system_alloc(&fast->system, &fast->samples, &fast->maps, &fast->plane->data,
                            error) &&
           solve_visible(fast, error);
}

static bool finish(struct hss_fast *fast, struct hss_error *error)
{
    struct hss_system *system = &fast->system;
    const struct hss_samples *samples = &fast->samples;
    struct hss_plane_report *report = fast->report;
    double measured = held_out_energy(samples, samples->values);
    if (measured > 0)
        report->held_out_error = sqrt(held_out_energy(samples, system->misfit) / measured);
    struct hss_system_goal tuning = goal(fast, VISIBLE_TOLERANCE);
    if (measured > 0 && !hss_system_tune(system, &tuning, error))
        return false;
    hss_system_use(system, true);
    for (size_t round = 0; round < FINAL_ROUNDS; round++)
        if (!refine(fast, FINAL_TOLERANCE, error))
            return false;
    if (!isfinite(system->cg.last_residual))
        return hss_fail(error, HSS_UNRECOVERABLE, "the solver broke down on these values");
    report->strength = system->strength / samples->outer_power;
    report->iterations = (uint32_t)system->iterations;
    report->residual = system->cg.last_residual / samples->scale;
    return hss_fill_missing(&fast->plane->data, samples, &fast->maps, system->images, error);
}

void hss_fast_free(struct hss_fast *fast)
{
    hss_system_free(&fast->system);
    hss_maps_free(&fast->maps);
    hss_samples_free(&fast->samples);
}

static bool run(struct hss_plane *plane, const struct hss_recon_settings *settings,
                const struct hss_monitor *monitor, struct hss_plane_report *report,
                struct hss_error *error)
{
    double start = hss_clock_steady();
    struct hss_fast fast = {.plane = plane, .monitor = monitor, .report = report};
    bool ok = hss_fast_predict(&fast, settings, error) && finish(&fast, error);
    hss_fast_free(&fast);
    report->solve_seconds =
        hss_clock_steady() - start - report->split_seconds - report->learn_seconds;
    return ok;
}

static size_t memory(size_t coils, size_t rows, size_t columns,
                     const struct hss_recon_settings *settings)
{
    (void)settings;
    struct hss_grid grid = {grid_side(columns, INFINITY), grid_side(rows, INFINITY)};
    size_t kept = hss_size_min(coils, HSS_FAST_MOST_COILS), features = 25 * kept;
    size_t maps = hss_size_min(coils, HSS_MOST_MAPS), size = sizeof(float complex);
    size_t lists =
        hss_size_multiply(hss_size_max(coils + kept, 3 * kept) + 2, rows * columns * size);
    size_t images = 6 * maps * hss_grid_pixels(grid) * size; /* the system's three, and CG's */
    return hss_size_add(lists, images + hss_maps_memory(grid, kept) + hss_ridge_memory(grid) +
                                   2 * hss_encoding_memory(grid) + 4 * features * features * size);
}

const struct hss_method_ops hss_fast_ops = {.run = run, .memory = memory};
