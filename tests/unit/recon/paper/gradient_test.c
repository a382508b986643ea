/* Each part's gradient, and the whole loss's, against central differences. */
#include "num/kernels.h"
#include "unit/recon/paper/bench.h"

/* An odd width, more than one tile, and more than one run of the convolutions. */
static const struct hss_hankel shape = {3, 14, 19, 3};

/* A function of the bench, through `weights` where its own value is not a scalar. */
struct probe {
    struct bench bench;
    double (*value)(struct probe *probe);
    float *inputs, *weights;
    size_t steps;
};

static double dot(const float *x, const float *y, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += (double)x[i] * y[i];
    return sum;
}

/* The direction is half the gradient's and half random. The first keeps the change well above
 * rounding, and the second catches a part of the gradient that is missing. */
static void check_gradient(struct probe *probe, float *values, const float *gradient, size_t count,
                           double step)
{
    float *direction = random_floats(count, &probe->bench.random);
    float *saved = copy_of(values, count * sizeof *saved);
    double size = sqrt(dot(gradient, gradient, count)), ends[2];
    assert_true(size > 0);
    for (size_t i = 0; i < count; i++)
        direction[i] = direction[i] / sqrt(count) + gradient[i] / size;
    for (size_t end = 0; end < 2; end++) {
        for (size_t i = 0; i < count; i++)
            values[i] = saved[i] + (end ? step : -step) * direction[i];
        ends[end] = probe->value(probe);
    }
    memcpy(values, saved, count * sizeof *saved);
    double found = (ends[1] - ends[0]) / (2 * step), wanted = dot(gradient, direction, count);
    if (!(fabs(found - wanted) < 5e-3 * size))
        fail_msg("differences give %g, and the gradient %g", found, wanted);
    free(saved);
    free(direction);
}

static void check_layers(struct probe *probe, size_t first, size_t last, double step)
{
    struct hss_model *model = &probe->bench.learner.model;
    float *gradient = copy_of(model->gradient, model->count * sizeof *gradient);
    for (const struct hss_layer *layer = model->layers + first; layer <= model->layers + last;
         layer++) {
        check_gradient(probe, model->values + layer->weights, gradient + layer->weights,
                       layer->biases - layer->weights, step);
        check_gradient(probe, model->values + layer->biases, gradient + layer->biases,
                       layer->outputs, step);
    }
    free(gradient);
}

static void probe_free(struct probe *probe)
{
    free(probe->inputs);
    free(probe->weights);
    bench_free(&probe->bench);
}

static double encoder_value(struct probe *probe)
{
    struct hss_learner *learner = &probe->bench.learner;
    float embedding[HSS_CHANNELS];
    hss_encoder_forward(learner->views[0].encoder, &learner->model, probe->bench.measured,
                        learner->views[0].visible, embedding);
    return dot(embedding, probe->weights, HSS_CHANNELS);
}

static void the_encoder(void **state)
{
    (void)state;
    for (enum hss_isa isa = HSS_ISA_PLAIN; isa <= HSS_ISA_AVX512; isa++) {
        hss_isa_limit(isa);
        struct probe probe = {.value = encoder_value};
        bench_make(&probe.bench, shape, HSS_GROUPS_POINTS, isa);
        struct hss_learner *learner = &probe.bench.learner;
        probe.weights = random_floats(HSS_CHANNELS, &probe.bench.random);
        encoder_value(&probe);
        hss_encoder_backward(learner->views[0].encoder, &learner->model, probe.weights);
        check_layers(&probe, HSS_LAYER_CONVOLUTION_1, HSS_LAYER_NORM_3, 2e-3);
        probe_free(&probe);
    }
}

static double heads_value(struct probe *probe)
{
    struct hss_learner *learner = &probe->bench.learner;
    hss_heads_forward(&learner->views[0].heads, &learner->model, learner->geometry, probe->inputs,
                      learner->outputs);
    return dot(learner->outputs, probe->weights, learner->model.layers[HSS_LAYER_HEADS].outputs);
}

static void the_heads(void **state)
{
    (void)state;
    struct probe probe = {.value = heads_value};
    bench_make(&probe.bench, shape, HSS_GROUPS_POINTS, 1);
    struct hss_learner *learner = &probe.bench.learner;
    probe.inputs = random_floats(HSS_CHANNELS, &probe.bench.random);
    probe.weights =
        random_floats(learner->model.layers[HSS_LAYER_HEADS].outputs, &probe.bench.random);
    float gradient[HSS_CHANNELS];
    heads_value(&probe);
    hss_heads_backward(&learner->views[0].heads, &learner->model, learner->geometry, probe.weights,
                       gradient);
    check_gradient(&probe, probe.inputs, gradient, HSS_CHANNELS, 1e-2);
    check_layers(&probe, HSS_LAYER_GEOMETRY_1, HSS_LAYER_HEADS, 1e-2);
    probe_free(&probe);
}

static double subspace_value(struct probe *probe)
{
    struct hss_error error;
    struct hss_subspace *subspace = &probe->bench.learner.views[0].subspace;
    require_ok(hss_subspace_forward(subspace, probe->inputs, &error));
    return dot((float *)subspace->matrix, probe->weights,
               2 * subspace->features * subspace->features);
}

static void the_operator(void **state)
{
    (void)state;
    struct probe probe = {.value = subspace_value};
    bench_make(&probe.bench, shape, HSS_GROUPS_POINTS, 2);
    struct hss_learner *learner = &probe.bench.learner;
    struct hss_subspace *subspace = &learner->views[0].subspace;
    size_t floats = 2 * subspace->features * subspace->features;
    size_t outputs = learner->model.layers[HSS_LAYER_HEADS].outputs;
    size_t structural = 2 * subspace->features * subspace->structural.rank;
    probe.inputs = random_floats(outputs, &probe.bench.random);
    probe.weights = random_floats(floats, &probe.bench.random);
    /* Large enough for a gradient that ignored them to fail. */
    subspace->jitter_share = 0.1;
    subspace->alpha_max = 1;
    subspace_value(&probe);
    subspace->keep_jitter = true;
    memcpy(learner->matrix_gradient, probe.weights, floats * sizeof(float));
    hss_subspace_backward(subspace, learner->matrix_gradient, learner->outputs);
    const size_t parts[] = {0, structural, outputs - 2, outputs - 1, outputs};
    for (size_t i = 0; i + 1 < HSS_COUNT(parts); i++)
        check_gradient(&probe, probe.inputs + parts[i], learner->outputs + parts[i],
                       parts[i + 1] - parts[i], 2e-2);
    probe_free(&probe);
}

static double solver_value(struct probe *probe)
{
    struct hss_error error;
    struct hss_learner *learner = &probe->bench.learner;
    struct hss_view *view = &learner->views[0];
    struct hss_trial trial = {probe->steps, &view->record, view->targets, 0.5, learner->errors};
    double loss = 0;
    hss_solver_pose(&learner->solver, view->subspace.matrix, view->visible);
    require_ok(hss_solver_differentiate(&learner->solver, &trial, &loss, learner->matrix_gradient,
                                        &error));
    return loss;
}

static void the_solver(void **state)
{
    (void)state;
    const size_t steps[] = {1, 2, 3, 8};
    for (size_t i = 0; i < HSS_COUNT(steps); i++) {
        struct probe probe = {.value = solver_value, .steps = steps[i]};
        bench_make(&probe.bench, shape, HSS_GROUPS_POINTS, i);
        struct hss_view *view = &probe.bench.learner.views[0];
        size_t floats = 2 * view->subspace.features * view->subspace.features;
        bench_solve(&probe.bench, 0, 0);
        solver_value(&probe);
        view->record.replay = true;
        probe.weights = copy_of(probe.bench.learner.matrix_gradient, floats * sizeof(float));
        check_gradient(&probe, (float *)view->subspace.matrix, probe.weights, floats, 1e-2);
        probe_free(&probe);
    }
}

static double loss_value(struct probe *probe)
{
    struct hss_error error;
    double loss;
    require_ok(
        hss_learner_differentiate(&probe->bench.learner, probe->bench.probability, &loss, &error));
    return loss;
}

static void the_whole_loss(void **state)
{
    (void)state;
    /* The second weight makes the operators' consistency the larger term. */
    const double consistency_weights[] = {hss_recon_defaults.consistency_weight, 1e7};
    for (size_t i = 0; i < HSS_COUNT(consistency_weights); i++) {
        struct probe probe = {.value = loss_value};
        struct hss_recon_settings settings = hss_recon_defaults;
        settings.consistency_weight = consistency_weights[i];
        bench_make(&probe.bench, shape, i ? HSS_GROUPS_LINES : HSS_GROUPS_POINTS, i);
        probe.bench.learner.settings = &settings;
        loss_value(&probe);
        for (size_t view = 0; view < HSS_VIEWS; view++) {
            probe.bench.learner.views[view].record.replay = true;
            probe.bench.learner.views[view].subspace.keep_jitter = true;
        }
        check_layers(&probe, 0, HSS_LAYER_COUNT - 1, 5e-3);
        probe_free(&probe);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_encoder),    cmocka_unit_test(the_heads),
        cmocka_unit_test(the_operator),   cmocka_unit_test(the_solver),
        cmocka_unit_test(the_whole_loss),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
