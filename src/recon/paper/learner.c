#include "recon/paper/learner.h"

#include <stdlib.h>
#include <string.h>

size_t hss_learner_memory(const struct hss_hankel *shape, const struct hss_recon_settings *settings)
{
    struct hss_model model;
    hss_model_lay_out(&model, shape, settings);
    size_t features = hss_hankel_features(shape);
    size_t view = 2 * shape->rows * shape->columns + hss_encoder_memory(shape) +
                  hss_subspace_memory(features, settings);
    size_t values = (settings->train_steps + 1) * hss_hankel_values(shape) + features * features;
    return HSS_VIEWS * view + hss_solver_memory(shape) + values * sizeof(float complex) +
           5 * model.count * sizeof(float);
}

static bool alloc_view(struct hss_view *view, const struct hss_learner *learner,
                       const uint8_t *mask, struct hss_error *error)
{
    const struct hss_hankel *shape = &learner->solver.shape;
    size_t steps = learner->settings->train_steps;
    view->visible = hss_alloc(shape->rows, shape->columns, error);
    view->targets = hss_alloc(shape->rows, shape->columns, error);
    view->encoder = hss_encoder_create(shape, mask, error);
    /* The views are solved one after the other, so they share the large part of the record. */
    view->record = (struct hss_cg_record){
        .directions = learner->directions,
        .lengths = hss_alloc(steps, sizeof(double), error),
        .turns = hss_alloc(steps, sizeof(double), error),
    };
    return view->visible && view->targets && view->encoder && view->record.lengths &&
           view->record.turns &&
           hss_subspace_alloc(&view->subspace, hss_hankel_features(shape), learner->settings,
                              error);
}

bool hss_learner_alloc(struct hss_learner *learner, const struct hss_kspace *kspace,
                       const struct hss_hankel *shape, const float complex *measured,
                       const struct hss_recon_settings *settings, struct hss_random *random,
                       struct hss_error *error)
{
    size_t features = hss_hankel_features(shape), values = hss_hankel_values(shape);
    *learner = (struct hss_learner){.settings = settings};
    hss_model_lay_out(&learner->model, shape, settings);
    hss_geometry_describe(kspace, learner->geometry);
    learner->outputs =
        hss_alloc(learner->model.layers[HSS_LAYER_HEADS].outputs, sizeof(float), error);
    learner->directions =
        hss_alloc_uncleared(values, settings->train_steps * sizeof(float complex), error);
    learner->errors = hss_alloc_uncleared(values, sizeof *learner->errors, error);
    learner->matrix_gradient = hss_alloc(features * features, sizeof(float complex), error);
    bool ok = learner->outputs && learner->directions && learner->errors &&
              learner->matrix_gradient && hss_model_alloc(&learner->model, random, error) &&
              hss_solver_alloc(&learner->solver, shape, measured, settings, error);
    for (size_t i = 0; ok && i < HSS_VIEWS; i++)
        ok = alloc_view(&learner->views[i], learner, kspace->mask, error);
    if (!ok)
        hss_learner_free(learner);
    return ok;
}

void hss_learner_free(struct hss_learner *learner)
{
    for (struct hss_view *view = learner->views; view < learner->views + HSS_VIEWS; view++) {
        free(view->visible);
        free(view->targets);
        hss_encoder_destroy(view->encoder);
        hss_subspace_free(&view->subspace);
        free(view->record.lengths);
        free(view->record.turns);
    }
    hss_solver_free(&learner->solver);
    hss_model_free(&learner->model);
    free(learner->outputs);
    free(learner->directions);
    free(learner->errors);
    free(learner->matrix_gradient);
    *learner = (struct hss_learner){0};
}

bool hss_learner_predict(struct hss_learner *learner, struct hss_view *view,
                         struct hss_error *error)
{
    const struct hss_cg_problem *problem = &learner->solver.problem;
    if (!hss_monitor_step(problem->monitor, problem->stage, problem->from, error))
        return false;
    float embedding[HSS_CHANNELS];
    hss_encoder_forward(view->encoder, &learner->model, learner->solver.measured, view->visible,
                        embedding);
    hss_heads_forward(&view->heads, &learner->model, learner->geometry, embedding,
                      learner->outputs);
    return hss_subspace_forward(&view->subspace, learner->outputs, error);
}

/* Adds this view's gradient of the operators' mean squared difference, and half of its value. */
static void add_consistency(struct hss_learner *learner, size_t view, double *loss)
{
    const struct hss_subspace *own = &learner->views[view].subspace;
    const float complex *other = learner->views[1 - view].subspace.matrix;
    size_t entries = own->features * own->features;
    float weight = learner->settings->consistency_weight / (double)entries;
    for (size_t i = 0; i < entries; i++) {
        float complex difference = own->matrix[i] - other[i];
        *loss += weight * crealf(conjf(difference) * difference) / 2;
        learner->matrix_gradient[i] += 2 * weight * difference;
    }
}

bool hss_learner_differentiate(struct hss_learner *learner, double probability, double *loss,
                               struct hss_error *error)
{
    const struct hss_hankel *shape = &learner->solver.shape;
    for (size_t i = 0; i < HSS_VIEWS; i++)
        if (!hss_learner_predict(learner, &learner->views[i], error))
            return false;
    size_t targets = 0;
    for (size_t i = 0; i < shape->rows * shape->columns; i++)
        targets += learner->views[0].targets[i];
    double weight = 1 / (probability * (double)(HSS_VIEWS * shape->coils * targets));

    *loss = 0;
    memset(learner->model.gradient, 0, learner->model.count * sizeof(float));
    for (size_t i = 0; i < HSS_VIEWS; i++) {
        struct hss_view *view = &learner->views[i];
        struct hss_trial trial = {learner->settings->train_steps, &view->record, view->targets,
                                  weight, learner->errors};
        hss_solver_pose(&learner->solver, view->subspace.matrix, view->visible);
        if (!hss_solver_differentiate(&learner->solver, &trial, loss, learner->matrix_gradient,
                                      error))
            return false;
        add_consistency(learner, i, loss);
        float embedding_gradient[HSS_CHANNELS];
        hss_subspace_backward(&view->subspace, learner->matrix_gradient, learner->outputs);
        hss_heads_backward(&view->heads, &learner->model, learner->geometry, learner->outputs,
                           embedding_gradient);
        hss_encoder_backward(view->encoder, &learner->model, embedding_gradient);
    }
    return true;
}
