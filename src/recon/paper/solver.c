#include "recon/paper/solver.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "num/vector_kernels.h"

/* Past this, single precision has nothing left to gain. */
#define TOLERANCE 1e-7

static struct hss_hankel_weights weights_of(const struct hss_solver *solver)
{
    return (struct hss_hankel_weights){solver->before, solver->after, solver->diagonal};
}

static double apply(void *context, const float *in, float *out)
{
    struct hss_solver *solver = context;
    struct hss_hankel_weights weights = weights_of(solver);
    return hss_hankel_map_apply(solver->map, &weights, (const float complex *)in,
                                (float complex *)out);
}

size_t hss_solver_memory(const struct hss_hankel *shape)
{
    return 4 * hss_hankel_values(shape) * sizeof(float complex) +
           shape->rows * shape->columns * (3 * sizeof(float) + 1) +
           hss_hankel_map_memory(shape, true);
}

bool hss_solver_alloc(struct hss_solver *solver, const struct hss_hankel *shape,
                      const float complex *measured, const struct hss_recon_settings *settings,
                      struct hss_error *error)
{
    size_t positions = shape->rows * shape->columns, values = hss_hankel_values(shape);
    *solver = (struct hss_solver){
        .shape = *shape,
        .measured = measured,
        .hankel_scale = settings->lambda_hankel / (double)(shape->window * shape->window),
        .ridge = settings->lambda_ridge,
        .map = hss_hankel_map_create(shape, HSS_HANKEL_EXACT, error),
        .before = hss_alloc(3 * positions, sizeof(float), error),
        .solution = hss_alloc(values, sizeof *solver->solution, error),
        .filled = hss_alloc(positions, sizeof *solver->filled, error),
        .problem = {.apply = apply, .context = solver, .tolerance = TOLERANCE},
    };
    if (!solver->map || !solver->before || !solver->solution || !solver->filled ||
        !hss_cg_alloc(&solver->cg, 2 * values, error)) {
        hss_solver_free(solver);
        return false;
    }
    solver->after = solver->before + positions;
    solver->diagonal = solver->after + positions;
    for (size_t i = 0; i < positions; i++)
        solver->before[i] =
            1 / sqrt(hss_hankel_multiplicity(shape, i / shape->columns, i % shape->columns));
    return true;
}

void hss_solver_free(struct hss_solver *solver)
{
    hss_hankel_map_destroy(solver->map);
    hss_cg_free(&solver->cg);
    free(solver->before);
    free(solver->solution);
    free(solver->filled);
    *solver = (struct hss_solver){0};
}

struct posing {
    struct hss_solver *solver;
    const uint8_t *visible;
};

static void pose_row(void *context, size_t row, size_t lane)
{
    (void)lane;
    const struct posing *posing = context;
    struct hss_solver *solver = posing->solver;
    size_t columns = solver->shape.columns, depth = hss_hankel_depth(&solver->shape);
    for (size_t i = row * columns; i < (row + 1) * columns; i++) {
        bool fixed = posing->visible[i];
        solver->after[i] = (float)!fixed * solver->hankel_scale * solver->before[i];
        solver->diagonal[i] = (float)!fixed * solver->ridge;
        if (fixed)
            memcpy(solver->solution + i * depth, solver->measured + i * depth,
                   depth * sizeof *solver->solution);
        else if (solver->filled[i])
            memset(solver->solution + i * depth, 0, depth * sizeof *solver->solution);
        solver->filled[i] = fixed;
    }
}

void hss_solver_pose(struct hss_solver *solver, const float complex *matrix, const uint8_t *visible)
{
    hss_hankel_map_set(solver->map, matrix);
    hss_parallel(solver->shape.rows, pose_row, &(struct posing){solver, visible});
}

bool hss_solver_run(struct hss_solver *solver, size_t steps, struct hss_error *error)
{
    memset(solver->filled, 1, solver->shape.rows * solver->shape.columns);
    solver->problem.steps = steps;
    solver->problem.record = NULL;
    return hss_cg_solve(&solver->cg, &solver->problem, (float *)solver->solution, error);
}

/* With its lengths a and turns b held constant, CG is
 *
 *     r[0] = -A x,   p[k] = r[k] + b[k-1] p[k-1],   r[k+1] = r[k] - a[k] A p[k],
 *
 * and the solution is x + sum of a[k] p[k]. Given the solution's gradient g, that of r is
 *
 *     R[k] = a[k] g + (1 + b[k] - a[k] A) R[k+1] - b[k] R[k+2],
 *
 * and each product with A adds one cross product to W's gradient. */
struct descent {
    struct hss_solver *solver;
    const struct hss_trial *trial;
    size_t *first_target;   /* of each row */
    double *squared_errors; /* of each row */
    float *sum;             /* R[k] */
    float length;
};

static void score_row(void *context, size_t row, size_t lane)
{
    (void)lane;
    const struct descent *descent = context;
    const struct hss_solver *solver = descent->solver;
    const struct hss_cg_record *record = descent->trial->record;
    const struct hss_vector_kernels *kernels = HSS_KERNELS(hss_vector_kernels);
    size_t columns = solver->shape.columns, floats = 2 * hss_hankel_depth(&solver->shape);
    float *errors = (float *)descent->trial->errors + descent->first_target[row] * floats;
    for (size_t i = row * columns; i < (row + 1) * columns; i++) {
        if (!descent->trial->targets[i])
            continue;
        const float *measured = (const float *)solver->measured + i * floats;
        for (size_t j = 0; j < floats; j++)
            errors[j] = -measured[j];
        for (size_t step = 0; step < solver->cg.steps; step++)
            kernels->combine(record->lengths[step],
                             record->directions + step * solver->cg.length + i * floats, 1, errors,
                             floats);
        descent->squared_errors[row] += kernels->dot(errors, errors, floats);
        errors += floats;
    }
}

/* sum += length * g */
static void add_errors(void *context, size_t row, size_t lane)
{
    (void)lane;
    const struct descent *descent = context;
    const struct hss_trial *trial = descent->trial;
    const struct hss_vector_kernels *kernels = HSS_KERNELS(hss_vector_kernels);
    size_t columns = descent->solver->shape.columns;
    size_t floats = 2 * hss_hankel_depth(&descent->solver->shape);
    const float *errors = (const float *)trial->errors + descent->first_target[row] * floats;
    for (size_t i = row * columns; i < (row + 1) * columns; i++) {
        if (trial->targets[i]) {
            kernels->combine(2 * trial->weight * descent->length, errors, 1,
                             descent->sum + i * floats, floats);
            errors += floats;
        }
    }
}

static void clear_row(void *context, size_t row, size_t lane)
{
    (void)lane;
    const struct descent *descent = context;
    size_t floats = descent->solver->cg.length / descent->solver->shape.rows;
    memset(descent->sum + row * floats, 0, floats * sizeof *descent->sum);
}

static bool descend(struct descent *descent, float complex *gradient, struct hss_error *error)
{
    struct hss_solver *solver = descent->solver;
    const struct hss_cg *cg = &solver->cg;
    const struct hss_cg_record *record = descent->trial->record;
    const struct hss_cg_problem *problem = &solver->problem;
    struct hss_hankel_weights weights = weights_of(solver);
    if (!hss_hankel_map_begin_sum(solver->map, error))
        return false;
    /* CG's own vectors are free by now. R[k] replaces R[k+2]. */
    float *sums[2] = {cg->residual, cg->applied};
    for (size_t k = cg->steps; k-- > 0;) {
        if (!hss_monitor_step(problem->monitor, problem->stage, problem->to, error))
            return false;
        descent->sum = sums[k % 2];
        descent->length = record->lengths[k];
        if (k + 1 == cg->steps) {
            hss_parallel(solver->shape.rows, clear_row, descent);
        } else {
            struct hss_hankel_step step = {
                .mapped = -descent->length,
                .in = 1 + record->turns[k],
                .out = k + 2 < cg->steps ? -record->turns[k] : 0,
                .cross = -descent->length * solver->hankel_scale,
            };
            hss_hankel_map_add(solver->map, &weights, &step,
                               (const float complex *)(record->directions + k * cg->length),
                               (const float complex *)sums[1 - k % 2],
                               (float complex *)descent->sum);
        }
        hss_parallel(solver->shape.rows, add_errors, descent);
    }
    if (cg->steps > 0)
        hss_hankel_map_add(solver->map, &weights,
                           &(struct hss_hankel_step){.cross = -solver->hankel_scale},
                           solver->solution, (const float complex *)sums[0], NULL);
    hss_hankel_map_end_sum(solver->map, gradient);
    return true;
}

bool hss_solver_differentiate(struct hss_solver *solver, const struct hss_trial *trial,
                              double *loss, float complex *gradient, struct hss_error *error)
{
    size_t rows = solver->shape.rows, columns = solver->shape.columns;
    struct descent descent = {
        .solver = solver,
        .trial = trial,
        .first_target = hss_alloc(rows, sizeof *descent.first_target, error),
        .squared_errors = hss_alloc(rows, sizeof *descent.squared_errors, error),
    };
    solver->problem.steps = trial->steps;
    solver->problem.record = trial->record;
    bool ok = descent.first_target && descent.squared_errors &&
              hss_cg_solve(&solver->cg, &solver->problem, (float *)solver->solution, error);
    if (!ok)
        goto out;
    for (size_t row = 0, targets = 0; row < rows; row++) {
        descent.first_target[row] = targets;
        for (size_t column = 0; column < columns; column++)
            targets += trial->targets[row * columns + column] != 0;
    }
    hss_parallel(rows, score_row, &descent);
    for (size_t row = 0; row < rows; row++)
        *loss += trial->weight * descent.squared_errors[row];
    ok = descend(&descent, gradient, error);
out:
    free(descent.squared_errors);
    free(descent.first_target);
    return ok;
}
