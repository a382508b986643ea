#include "recon/fast/system.h"

#include <math.h>
#include <stdlib.h>

/* Of the maps' own penalty. Under 1, because the ridge already confines the image to the body. */
#define CONFINEMENT 0.3F
/* The ridge adapts to the new strength, which carries a step further than its slope foretells. */
#define TUNING_GAIN 0.7
/* In the strength's logarithm. Held-out groups leave wider gaps than the scan has, so they favour
 * too strong a ridge and may only correct what the noise suggests. */
#define LONGEST_TUNING_STEP 0.3

/* A solve that starts near its goal still brings the residual down to this share. */
#define LEAST_FALL 0.7

/* y = a x + b y */
static void combine(float a, const float complex *x, float b, float complex *y, size_t length)
{
    hss_cg_combine(a, (const float *)x, b, (const float *)y, (float *)y, 2 * length);
}

/* y = a x, whatever y held. Unlike memcpy and memset, this uses every core. */
static void assign(float a, const float complex *x, float complex *y, size_t length)
{
    hss_cg_combine(a, (const float *)x, 0, (const float *)x, (float *)y, 2 * length);
}

bool hss_system_alloc(struct hss_system *system, const struct hss_samples *samples,
                      const struct hss_maps *maps, const struct hss_kspace *plane,
                      struct hss_error *error)
{
    size_t length = maps->count * hss_grid_pixels(maps->grid);
    size_t values = samples->coils * samples->count, size = sizeof(float complex);
    *system = (struct hss_system){
        .samples = samples,
        .encoding = hss_encoding_create(maps, plane->rows, plane->columns, samples->positions,
                                        samples->count, error),
        .ridge = hss_ridge_create(maps, error),
        .length = length,
        .images = hss_alloc_uncleared(length, size, error),
        .pull = hss_alloc_uncleared(length, size, error),
        .slope = hss_alloc_uncleared(length, size, error),
        .misfit = hss_alloc_uncleared(values, size, error),
        .predicted = hss_alloc_uncleared(values, size, error),
    };
    if (!system->encoding || !system->ridge || !system->images || !system->pull || !system->slope ||
        !system->misfit || !system->predicted || !hss_cg_alloc(&system->cg, 2 * length, error)) {
        hss_system_free(system);
        return false;
    }
    system->cg.layers = maps->count;
    hss_encoding_leave_out(system->encoding, samples->held_out);
    hss_encoding_adjoint(system->encoding, samples->values, system->images);
    return true;
}

void hss_system_free(struct hss_system *system)
{
    hss_cg_free(&system->cg);
    free(system->predicted);
    free(system->misfit);
    free(system->slope);
    free(system->pull);
    free(system->images);
    hss_ridge_destroy(system->ridge);
    hss_encoding_destroy(system->encoding);
    *system = (struct hss_system){0};
}

void hss_system_measure(struct hss_system *system)
{
    const struct hss_samples *samples = system->samples;
    hss_encoding_forward(system->encoding, system->images, system->misfit);
    combine(1, samples->values, -1, system->misfit, samples->coils * samples->count);
}

void hss_system_use(struct hss_system *system, bool held_out_too)
{
    hss_encoding_leave_out(system->encoding, held_out_too ? NULL : system->samples->held_out);
    hss_encoding_adjoint(system->encoding, system->misfit, system->pull);
}

double hss_system_apply(void *context, const float *in, float *out)
{
    struct hss_system *system = context;
    const float complex *images = (const float complex *)in;
    hss_encoding_normal(system->encoding, images, (float complex *)out);
    return hss_ridge_add(system->ridge, system->strength, CONFINEMENT, images,
                         (float complex *)out);
}

/* From the residual that the workspace holds. */
static bool solve(struct hss_system *system, const struct hss_system_goal *goal, float complex *x,
                  struct hss_error *error)
{
    struct hss_cg *cg = &system->cg;
    struct hss_cg_problem problem = goal->course;
    problem.apply = hss_system_apply;
    problem.context = system;
    problem.residual_known = true;
    double first = sqrt(hss_cg_dot(cg->residual, cg->residual, cg->length));
    problem.tolerance = first > 0 ? fmin(goal->residual / first, LEAST_FALL) : 0;
    bool ok = hss_cg_solve(cg, &problem, (float *)x, error);
    system->iterations += cg->steps;
    return ok;
}

bool hss_system_refine(struct hss_system *system, float floor, const struct hss_system_goal *goal,
                       struct hss_error *error)
{
    /* The pull carries over from one ridge to the next, which saves transforming every coil. */
    float complex *residual = (float complex *)system->cg.residual;
    hss_ridge_adapt(system->ridge, system->images, floor);
    assign(1, system->pull, residual, system->length);
    hss_ridge_add(system->ridge, -system->strength, -CONFINEMENT, system->images, residual);
    if (!solve(system, goal, system->images, error))
        return false;
    assign(1, residual, system->pull, system->length);
    hss_ridge_add(system->ridge, system->strength, CONFINEMENT, system->images, system->pull);
    return true;
}

bool hss_system_tune(struct hss_system *system, const struct hss_system_goal *goal,
                     struct hss_error *error)
{
    const struct hss_samples *samples = system->samples;
    float complex *residual = (float complex *)system->cg.residual;
    assign(0, system->images, residual, system->length);
    assign(0, system->images, system->slope, system->length);
    hss_ridge_add(system->ridge, -system->strength, 0, system->images, residual);
    if (!solve(system, goal, system->slope, error))
        return false;
    hss_encoding_forward(system->encoding, system->slope, system->predicted);

    double along = 0, power = 0;
    for (size_t i = 0; i < samples->count; i++) {
        for (size_t coil = 0; samples->held_out[i] && coil < samples->coils; coil++) {
            float complex change = system->predicted[coil * samples->count + i];
            along += crealf(conjf(change) * system->misfit[coil * samples->count + i]);
            power += crealf(conjf(change) * change);
        }
    }
    double step = power > 0 ? TUNING_GAIN * along / power : 0;
    step = fmin(fmax(step, -LONGEST_TUNING_STEP), LONGEST_TUNING_STEP);
    system->strength *= (float)exp(step);
    combine((float)step, system->slope, 1, system->images, system->length);
    combine(-(float)step, system->predicted, 1, system->misfit, samples->coils * samples->count);
    return true;
}
