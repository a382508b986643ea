#include "recon/paper/subspace.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "hssrecon/memory.h"
#include "recon/factors.h"

#define JITTER_SHARE 1e-4
#define LEAST_MEAN_DIAGONAL 1e-6
/* On each factor's leading diagonal, so that none starts without rank. */
#define STABILISER 1e-3F

/* Room for any factor, or any square matrix on ranks. There are 12 of them. */
static size_t slot_values(size_t features, const struct hss_recon_settings *settings)
{
    return features * hss_size_max(settings->structural_rank, settings->innovation_rank);
}

size_t hss_subspace_memory(size_t features, const struct hss_recon_settings *settings)
{
    return (features * features + 12 * slot_values(features, settings)) * sizeof(float complex);
}

bool hss_subspace_alloc(struct hss_subspace *subspace, size_t features,
                        const struct hss_recon_settings *settings, struct hss_error *error)
{
    *subspace = (struct hss_subspace){
        .features = features,
        .alpha_max = settings->alpha_max,
        .jitter_share = JITTER_SHARE,
        .matrix = hss_alloc(hss_subspace_memory(features, settings), 1, error),
        .structural.rank = settings->structural_rank,
        .innovation.rank = settings->innovation_rank,
        .cleared.rank = settings->innovation_rank,
    };
    if (!subspace->matrix)
        return false;
    float complex **slots[] = {
        &subspace->structural.basis,
        &subspace->structural.gradient,
        &subspace->structural.inverse,
        &subspace->innovation.basis,
        &subspace->innovation.gradient,
        &subspace->innovation.inverse,
        &subspace->cleared.basis,
        &subspace->cleared.gradient,
        &subspace->cleared.inverse,
        &subspace->overlap,
        &subspace->small,
        &subspace->spare,
    };
    for (size_t i = 0; i < HSS_COUNT(slots); i++)
        *slots[i] = subspace->matrix + features * features + i * slot_values(features, settings);
    return true;
}

void hss_subspace_free(struct hss_subspace *subspace)
{
    free(subspace->matrix);
    *subspace = (struct hss_subspace){0};
}

static void scale(float complex *values, size_t count, float factor)
{
    for (size_t i = 0; i < count; i++)
        values[i] *= factor;
}

/* Orthonormalises the factor in `spare`. */
static bool orthonormalise(struct hss_subspace *subspace, struct hss_frame *frame,
                           struct hss_error *error)
{
    size_t features = subspace->features, rank = frame->rank;
    const float complex *factor = subspace->spare;
    hss_matrix_multiply(rank, rank, features, hss_adjoint(factor, rank), hss_as_is(factor, rank), 0,
                        frame->inverse, rank);
    double mean = 0;
    for (size_t i = 0; i < rank; i++)
        mean += crealf(frame->inverse[i * rank + i]) / (double)rank;
    if (!subspace->keep_jitter)
        frame->jitter = subspace->jitter_share * fmax(mean, LEAST_MEAN_DIAGONAL);
    for (size_t i = 0; i < rank; i++)
        frame->inverse[i * rank + i] += frame->jitter;
    if (!hss_matrix_inverse_cholesky(frame->inverse, rank, error))
        return false;
    hss_matrix_multiply(features, rank, rank, hss_as_is(factor, rank),
                        hss_adjoint(frame->inverse, rank), 0, frame->basis, rank);
    return true;
}

/* With Q the basis and G its gradient, the factor's is (G - Q S) L^-1, where S is the Hermitian
 * matrix that has the upper triangle of Q* G. Overwrites G. */
static void orthonormalise_backward(struct hss_subspace *subspace, struct hss_frame *frame,
                                    float complex *factor_gradient)
{
    size_t features = subspace->features, rank = frame->rank;
    float complex *s = subspace->small;
    hss_matrix_multiply(rank, rank, features, hss_adjoint(frame->basis, rank),
                        hss_as_is(frame->gradient, rank), 0, s, rank);
    for (size_t i = 0; i < rank; i++) {
        s[i * rank + i] = -crealf(s[i * rank + i]);
        for (size_t j = i + 1; j < rank; j++) {
            s[i * rank + j] = -s[i * rank + j];
            s[j * rank + i] = conjf(s[i * rank + j]);
        }
    }
    hss_matrix_multiply(features, rank, rank, hss_as_is(frame->basis, rank), hss_as_is(s, rank), 1,
                        frame->gradient, rank);
    hss_matrix_multiply(features, rank, rank, hss_as_is(frame->gradient, rank),
                        hss_as_is(frame->inverse, rank), 0, factor_gradient, rank);
}

static bool take_factor(struct hss_subspace *subspace, struct hss_frame *frame,
                        const float **outputs, struct hss_error *error)
{
    size_t values = subspace->features * frame->rank;
    memcpy(subspace->spare, *outputs, values * sizeof *subspace->spare);
    *outputs += 2 * values;
    for (size_t i = 0; i < frame->rank; i++)
        subspace->spare[i * frame->rank + i] += STABILISER;
    return orthonormalise(subspace, frame, error);
}

/* values -= U U* values, leaving -U* values in `overlap`. */
static void clear(const struct hss_subspace *subspace, float complex *values,
                  float complex *overlap)
{
    size_t features = subspace->features, wide = subspace->structural.rank;
    size_t narrow = subspace->innovation.rank;
    const float complex *u = subspace->structural.basis;
    hss_matrix_multiply(wide, narrow, features, hss_adjoint(u, wide), hss_as_is(values, narrow), 0,
                        overlap, narrow);
    scale(overlap, wide * narrow, -1);
    hss_matrix_multiply(features, narrow, wide, hss_as_is(u, wide), hss_as_is(overlap, narrow), 1,
                        values, narrow);
}

bool hss_subspace_forward(struct hss_subspace *subspace, const float *outputs,
                          struct hss_error *error)
{
    size_t features = subspace->features, wide = subspace->structural.rank;
    size_t narrow = subspace->innovation.rank;
    if (!take_factor(subspace, &subspace->structural, &outputs, error) ||
        !take_factor(subspace, &subspace->innovation, &outputs, error))
        return false;
    memcpy(subspace->spare, subspace->innovation.basis, features * narrow * sizeof(float complex));
    clear(subspace, subspace->spare, subspace->overlap);
    if (!orthonormalise(subspace, &subspace->cleared, error))
        return false;

    for (size_t i = 0; i < 2; i++)
        subspace->gates[i] = 1 / (1 + exp(-(double)outputs[i]));
    subspace->alpha = subspace->alpha_max * subspace->gates[0] * subspace->gates[1];
    const float complex *u = subspace->structural.basis, *v = subspace->cleared.basis;
    hss_matrix_multiply(features, features, narrow, hss_as_is(v, narrow), hss_adjoint(v, narrow), 0,
                        subspace->matrix, features);
    hss_matrix_multiply(features, features, wide, hss_as_is(u, wide), hss_adjoint(u, wide),
                        subspace->alpha, subspace->matrix, features);
    return true;
}

void hss_subspace_backward(struct hss_subspace *subspace, float complex *matrix_gradient,
                           float *output_gradient)
{
    struct hss_frame *u = &subspace->structural, *raw = &subspace->innovation;
    struct hss_frame *v = &subspace->cleared;
    size_t features = subspace->features, wide = u->rank, narrow = v->rank;
    for (size_t i = 0; i < features; i++) {
        for (size_t j = i; j < features; j++) {
            matrix_gradient[i * features + j] += conjf(matrix_gradient[j * features + i]);
            matrix_gradient[j * features + i] = conjf(matrix_gradient[i * features + j]);
        }
    }
    struct hss_factor both_ways = hss_as_is(matrix_gradient, features);
    hss_matrix_multiply(features, wide, features, both_ways, hss_as_is(u->basis, wide), 0,
                        u->gradient, wide);
    hss_matrix_multiply(features, narrow, features, both_ways, hss_as_is(v->basis, narrow), 0,
                        v->gradient, narrow);
    double alpha_gradient = 0;
    for (size_t i = 0; i < features * narrow; i++)
        alpha_gradient += crealf(conjf(v->basis[i]) * v->gradient[i]) / 2;
    scale(v->gradient, features * narrow, subspace->alpha);

    orthonormalise_backward(subspace, v, raw->gradient);
    hss_matrix_multiply(features, wide, narrow, hss_as_is(raw->gradient, narrow),
                        hss_adjoint(subspace->overlap, narrow), 1, u->gradient, wide);
    clear(subspace, raw->gradient, subspace->small);
    hss_matrix_multiply(features, wide, narrow, hss_as_is(raw->basis, narrow),
                        hss_adjoint(subspace->small, narrow), 1, u->gradient, wide);

    float complex *factor_gradients = (float complex *)output_gradient;
    orthonormalise_backward(subspace, u, factor_gradients);
    orthonormalise_backward(subspace, raw, factor_gradients + features * wide);
    for (size_t i = 0; i < 2; i++)
        output_gradient[2 * features * (wide + narrow) + i] =
            alpha_gradient * subspace->alpha * (1 - subspace->gates[i]);
}
