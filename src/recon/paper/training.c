#include "recon/paper/training.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "hssrecon/clock.h"
#include "recon/paper/learner.h"
#include "recon/split.h"

#define LINE_UPDATES 1000
#define OTHER_UPDATES 300
/* A checkpoint must beat the best by this much. */
#define LEAST_GAIN 1e-5

struct run {
    const struct hss_training *training;
    struct hss_plane_report *report;
    struct hss_random random;
    struct hss_split split;
    struct hss_learner learner;
    size_t positions, updates;
    uint8_t *validation, *rest; /* the acquired positions, in two */
    uint32_t second_half;       /* the first label of that half of the validation groups */
    float *checkpoint;
    double best_score;
    size_t checks, checks_without_gain;
};

size_t hss_train_memory(const struct hss_hankel *shape, const struct hss_recon_settings *settings)
{
    struct hss_model model;
    hss_model_lay_out(&model, shape, settings);
    return hss_learner_memory(shape, settings) + model.count * sizeof(float) +
           shape->rows * shape->columns * (2 * sizeof(uint32_t) + 3);
}

static bool find_second_half(struct run *run, size_t groups, struct hss_error *error)
{
    uint8_t *held = hss_alloc(run->split.group_count, sizeof *held, error);
    if (!held)
        return false;
    for (size_t i = 0; i < run->positions; i++)
        if (run->validation[i])
            held[run->split.labels[i]] = 1;
    for (size_t passed = 0; 2 * passed < groups; run->second_half++)
        passed += held[run->second_half];
    free(held);
    return true;
}

static bool split_for_validation(struct run *run, struct hss_error *error)
{
    const struct hss_recon_settings *settings = run->training->settings;
    struct hss_draw draw = {.share = settings->validation_share};
    struct hss_drawn drawn;
    run->validation = hss_alloc(run->positions, 1, error);
    run->rest = hss_alloc(run->positions, 1, error);
    if (!run->validation || !run->rest ||
        !hss_split_alloc(&run->split, run->training->kspace, settings->groups, error) ||
        !hss_split_draw(&run->split, &draw, &run->random, run->validation, &drawn, error))
        return false;
    if (drawn.candidates < drawn.groups + 2)
        return hss_fail(error, HSS_UNRECOVERABLE,
                        "method paper needs two groups to learn from and one to validate on, and "
                        "this plane has %zu %s",
                        drawn.candidates, hss_groups_names[run->split.kind]);
    for (size_t i = 0; i < run->positions; i++)
        run->rest[i] = run->split.labels[i] != HSS_NO_GROUP && !run->validation[i];
    run->report->groups = run->split.kind;
    run->report->group_count = drawn.candidates;
    run->report->held_out_groups = drawn.groups;
    return find_second_half(run, drawn.groups, error);
}

/* Keeps evenly spaced points of at most `planned`, ending always with the latest. */
static void plot(struct hss_curve *curve, size_t index, size_t planned, size_t update, double value)
{
    size_t point = index / ((planned + HSS_CURVE_POINTS - 1) / HSS_CURVE_POINTS);
    curve->update[point] = update;
    curve->value[point] = value;
    curve->count = point + 1;
}

static bool learn_once(struct run *run, struct hss_error *error)
{
    struct hss_learner *learner = &run->learner;
    struct hss_draw draw = {.share = learner->settings->target_share, .among = run->rest};
    struct hss_drawn drawn;
    for (struct hss_view *view = learner->views; view < learner->views + HSS_VIEWS; view++) {
        if (!hss_split_draw(&run->split, &draw, &run->random, view->targets, &drawn, error))
            return false;
        for (size_t i = 0; i < run->positions; i++)
            view->visible[i] = run->rest[i] - view->targets[i];
    }
    double loss, probability = (double)drawn.groups / (double)drawn.candidates;
    if (!hss_learner_differentiate(learner, probability, &loss, error) ||
        !hss_model_update(&learner->model, learner->settings, error))
        return false;
    size_t update = run->report->updates = learner->model.updates;
    plot(&run->report->learning, update - 1, run->updates, update, loss);
    return true;
}

/* The mean squared error of the worse half, and the relative error of both. */
static double score_validation(const struct run *run, double *relative_error)
{
    const struct hss_solver *solver = &run->learner.solver;
    size_t coils = solver->shape.coils, depth = hss_hankel_depth(&solver->shape);
    double errors[2] = {0}, counts[2] = {0}, energy = 0;
    for (size_t i = 0; i < run->positions; i++) {
        if (!run->validation[i])
            continue;
        size_t half = run->split.labels[i] >= run->second_half;
        counts[half] += (double)coils;
        for (size_t at = i * depth; at < i * depth + coils; at++) {
            double complex measured = solver->measured[at], miss = solver->solution[at] - measured;
            errors[half] += creal(conj(miss) * miss);
            energy += creal(conj(measured) * measured);
        }
    }
    *relative_error = sqrt((errors[0] + errors[1]) / energy);
    return fmax(errors[0] / counts[0], errors[1] / fmax(counts[1], 1));
}

static bool check(struct run *run, struct hss_error *error)
{
    struct hss_learner *learner = &run->learner;
    const struct hss_recon_settings *settings = learner->settings;
    struct hss_view *view = &learner->views[0];
    memcpy(view->visible, run->rest, run->positions);
    if (!hss_learner_predict(learner, view, error))
        return false;
    hss_solver_pose(&learner->solver, view->subspace.matrix, view->visible);
    if (!hss_solver_run(&learner->solver, settings->deploy_steps, error))
        return false;
    double relative_error, score = score_validation(run, &relative_error);
    size_t planned = (run->updates + settings->check_every - 1) / settings->check_every;
    plot(&run->report->validation, run->checks++, planned, learner->model.updates, score);
    if (run->checks > 1 && !(score < run->best_score - LEAST_GAIN)) {
        run->checks_without_gain++;
        return true;
    }
    run->best_score = score;
    run->checks_without_gain = 0;
    run->report->checkpoint = learner->model.updates;
    run->report->held_out_error = relative_error;
    memcpy(run->checkpoint, learner->model.values, learner->model.count * sizeof(float));
    return true;
}

static bool learn(struct run *run, struct hss_error *error)
{
    const struct hss_recon_settings *settings = run->training->settings;
    struct hss_cg_problem *problem = &run->learner.solver.problem;
    problem->monitor = run->training->monitor;
    problem->stage = "learning";
    for (size_t update = 1; update <= run->updates; update++) {
        problem->from = problem->to =
            run->training->share_of_work * (double)(update - 1) / (double)run->updates;
        bool due = update % settings->check_every == 0 || update == run->updates;
        if (!learn_once(run, error) || (due && !check(run, error)))
            return false;
        if (run->checks_without_gain == settings->patience)
            break;
    }
    return true;
}

static bool deploy(struct run *run, float complex *matrix, struct hss_error *error)
{
    struct hss_learner *learner = &run->learner;
    struct hss_view *view = &learner->views[0];
    memcpy(learner->model.values, run->checkpoint, learner->model.count * sizeof(float));
    for (size_t i = 0; i < run->positions; i++)
        view->visible[i] = run->rest[i] + run->validation[i];
    if (!hss_learner_predict(learner, view, error))
        return false;
    size_t features = view->subspace.features;
    memcpy(matrix, view->subspace.matrix, features * features * sizeof *matrix);
    run->report->alpha = view->subspace.alpha;
    return true;
}

bool hss_train(const struct hss_training *training, float complex *matrix,
               struct hss_plane_report *report, struct hss_error *error)
{
    const struct hss_recon_settings *settings = training->settings;
    struct run run = {
        .training = training,
        .report = report,
        .random = {settings->seed},
        .positions = training->shape->rows * training->shape->columns,
    };
    double start = hss_clock_steady();
    bool ok = split_for_validation(&run, error);
    report->split_seconds = hss_clock_steady() - start;
    run.updates = run.split.kind == HSS_GROUPS_LINES ? LINE_UPDATES : OTHER_UPDATES;
    if (settings->updates > 0)
        run.updates = settings->updates;
    ok = ok &&
         hss_learner_alloc(&run.learner, training->kspace, training->shape, training->measured,
                           settings, &run.random, error) &&
         (run.checkpoint = hss_alloc(run.learner.model.count, sizeof(float), error)) &&
         learn(&run, error) && deploy(&run, matrix, error);
    report->learn_seconds = hss_clock_steady() - start - report->split_seconds;
    free(run.checkpoint);
    hss_learner_free(&run.learner);
    hss_split_free(&run.split);
    free(run.rest);
    free(run.validation);
    return ok;
}
