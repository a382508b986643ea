#include "num/cg.h"

#include <math.h>
#include <stdlib.h>

#include "hssrecon/memory.h"
#include "num/cg_kernels.h"
#include "num/vector_kernels.h"

/* A pass does all its work on one block before the next, so that it reads memory once. */
#define BLOCK ((size_t)4096)
#define LEAST_CHUNK (3 * BLOCK)
#define MOST_CHUNKS ((size_t)64)

/* out = a x + b y */
struct update {
    float a, b;
    const float *x, *y;
    float *out;
};

/* Sums left . right or, without those, makes the updates in order and sums the last one's squares.
 * An update with no output is left out. */
struct pass {
    struct update updates[2];
    const float *left, *right;
    size_t layers, layer_length, chunk; /* a chunk is the same stretch of each layer */
    double *sums;
};

static float run_block(const struct pass *pass, size_t at, size_t count)
{
    if (pass->left)
        return HSS_KERNELS(hss_vector_kernels)->dot(pass->left + at, pass->right + at, count);
    const struct hss_cg_kernels *kernels = HSS_KERNELS(hss_cg_kernels);
    float sum = 0;
    for (size_t i = 0; i < HSS_COUNT(pass->updates); i++) {
        const struct update *update = &pass->updates[i];
        if (update->out)
            sum = kernels->update(update->a, update->x + at, update->b, update->y + at,
                                  update->out + at, count);
    }
    return sum;
}

static void run_chunk(void *context, size_t chunk, size_t lane)
{
    (void)lane;
    const struct pass *pass = context;
    size_t end = hss_size_min((chunk + 1) * pass->chunk, pass->layer_length);
    double sum = 0;
    for (size_t layer = 0; layer < pass->layers; layer++)
        for (size_t at = chunk * pass->chunk; at < end; at += BLOCK)
            sum += run_block(pass, layer * pass->layer_length + at, hss_size_min(BLOCK, end - at));
    pass->sums[chunk] = sum;
}

static double run_pass(size_t length, size_t layers, struct pass pass)
{
    double sums[MOST_CHUNKS], sum = 0;
    pass.sums = sums;
    pass.layers = layers;
    pass.layer_length = length / layers;
    pass.chunk =
        hss_size_round_up(hss_size_max(length / MOST_CHUNKS, LEAST_CHUNK) / layers + 1, BLOCK);
    size_t chunks = (pass.layer_length + pass.chunk - 1) / pass.chunk;
    hss_parallel(chunks, run_chunk, &pass);
    for (size_t i = 0; i < chunks; i++)
        sum += sums[i];
    return sum;
}

double hss_cg_dot(const float *x, const float *y, size_t length)
{
    return run_pass(length, 1, (struct pass){.left = x, .right = y});
}

void hss_cg_combine(float a, const float *x, float b, const float *y, float *out, size_t length)
{
    run_pass(length, 1, (struct pass){.updates = {{a, b, x, y, out}}});
}

bool hss_cg_alloc(struct hss_cg *cg, size_t length, struct hss_error *error)
{
    *cg = (struct hss_cg){
        .length = length,
        .layers = 1,
        .residual = hss_alloc_uncleared(length, sizeof(float), error),
        .direction = hss_alloc_uncleared(length, sizeof(float), error),
        .applied = hss_alloc_uncleared(length, sizeof(float), error),
    };
    if (cg->residual && cg->direction && cg->applied)
        return true;
    hss_cg_free(cg);
    return false;
}

void hss_cg_free(struct hss_cg *cg)
{
    free(cg->residual);
    free(cg->direction);
    free(cg->applied);
    *cg = (struct hss_cg){0};
}

/* residual = a applied + b source. Returns its squared norm. */
static double update_residual(struct hss_cg *cg, double a, double b, const float *source)
{
    struct update update = {a, b, cg->applied, source, cg->residual};
    double energy = run_pass(cg->length, cg->layers, (struct pass){.updates = {update}});
    cg->last_residual = sqrt(energy);
    return energy;
}

static double start_residual(struct hss_cg *cg, const struct hss_cg_problem *problem,
                             const float *x)
{
    if (problem->residual_known)
        return hss_cg_dot(cg->residual, cg->residual, cg->length);
    problem->apply(problem->context, x, cg->applied);
    return problem->right_side ? update_residual(cg, -1, 1, problem->right_side)
                               : update_residual(cg, -1, 0, cg->applied);
}

bool hss_cg_solve(struct hss_cg *cg, const struct hss_cg_problem *problem, float *x,
                  struct hss_error *error)
{
    struct hss_cg_record *record = problem->record;
    const float *steepest = problem->precondition ? cg->applied : cg->residual;
    const float *previous = steepest;
    double energy = start_residual(cg, problem, x);
    cg->first_residual = cg->last_residual = sqrt(energy);

    /* A move waits for the next direction's pass, which reads the same vector. */
    struct update move = {0};
    double previous_energy = INFINITY;
    for (cg->steps = 0; cg->steps < problem->steps; cg->steps++) {
        size_t step = cg->steps;
        if (!(cg->last_residual > problem->tolerance * cg->first_residual))
            break;
        double fraction = problem->from + (problem->to - problem->from) * step / problem->steps;
        if (!hss_monitor_step(problem->monitor, problem->stage, fraction, error))
            return false;
        if (problem->precondition)
            energy = problem->precondition(problem->context, cg->residual, cg->applied);

        double turn = energy / previous_energy;
        if (record && step > 0)
            turn = record->turns[step - 1] = record->replay ? record->turns[step - 1] : turn;
        float *direction = record ? record->directions + step * cg->length : cg->direction;
        struct update renew = {.a = 1, .x = steepest, .b = turn, .y = previous, .out = direction};
        run_pass(cg->length, cg->layers, (struct pass){.updates = {move, renew}});
        move.out = NULL;

        double curvature = problem->apply(problem->context, direction, cg->applied);
        if (!(curvature > 0))
            break;
        double length = energy / curvature;
        if (record)
            length = record->lengths[step] = record->replay ? record->lengths[step] : length;
        else
            move = (struct update){.a = length, .x = direction, .b = 1, .y = x, .out = x};
        previous = direction;
        previous_energy = energy;
        if (!record || step + 1 < problem->steps)
            energy = update_residual(cg, -length, 1, cg->residual);
    }
    if (move.out)
        run_pass(cg->length, cg->layers, (struct pass){.updates = {move}});
    return true;
}
