#include "recon/paper/model.h"

#include <math.h>
#include <stdlib.h>

#define MEAN_DECAY 0.9
#define SQUARE_DECAY 0.999
#define ADAM_EPSILON 1e-8
#define CLIP_EPSILON 1e-6
#define SECOND_GATE_BIAS 2

void hss_model_lay_out(struct hss_model *model, const struct hss_hankel *shape,
                       const struct hss_recon_settings *settings)
{
    size_t ranks = (size_t)settings->structural_rank + settings->innovation_rank;
    size_t later_inputs = HSS_LATER_SIDE * HSS_LATER_SIDE * HSS_CHANNELS;
    const size_t inputs[HSS_LAYER_COUNT] = {
        [HSS_LAYER_CONVOLUTION_1] = HSS_FIRST_SIDE * HSS_FIRST_SIDE * (2 * shape->coils + 2),
        [HSS_LAYER_CONVOLUTION_2] = later_inputs,
        [HSS_LAYER_CONVOLUTION_3] = later_inputs,
        [HSS_LAYER_NORM_2] = 1,
        [HSS_LAYER_NORM_3] = 1,
        [HSS_LAYER_GEOMETRY_1] = HSS_GEOMETRY_STATISTICS,
        [HSS_LAYER_GEOMETRY_2] = HSS_CHANNELS,
        [HSS_LAYER_HEADS] = HSS_CHANNELS,
    };
    *model = (struct hss_model){0};
    for (size_t i = 0; i < HSS_LAYER_COUNT; i++) {
        size_t outputs =
            i == HSS_LAYER_HEADS ? 2 * hss_hankel_features(shape) * ranks + 2 : HSS_CHANNELS;
        size_t biases = model->count + inputs[i] * outputs;
        model->layers[i] = (struct hss_layer){inputs[i], outputs, model->count, biases};
        model->count = biases + outputs;
    }
}

bool hss_model_alloc(struct hss_model *model, struct hss_random *random, struct hss_error *error)
{
    model->values = hss_alloc(model->count, 4 * sizeof *model->values, error);
    if (!model->values)
        return false;
    model->gradient = model->values + model->count;
    model->mean = model->gradient + model->count;
    model->square = model->mean + model->count;
    for (size_t name = 0; name < HSS_LAYER_COUNT; name++) {
        const struct hss_layer *layer = &model->layers[name];
        bool is_norm = name == HSS_LAYER_NORM_2 || name == HSS_LAYER_NORM_3;
        for (size_t i = layer->weights; i < layer->biases + layer->outputs; i++)
            model->values[i] = is_norm ? i < layer->biases
                                       : (2 * hss_random_uniform(random) - 1) / sqrt(layer->inputs);
    }
    model->values[model->count - 2] = 0;
    model->values[model->count - 1] = SECOND_GATE_BIAS;
    return true;
}

void hss_model_free(struct hss_model *model)
{
    free(model->values);
    *model = (struct hss_model){0};
}

bool hss_model_update(struct hss_model *model, const struct hss_recon_settings *settings,
                      struct hss_error *error)
{
    double energy = 0;
    for (size_t i = 0; i < model->count; i++)
        energy += (double)model->gradient[i] * model->gradient[i];
    if (!isfinite(energy))
        return hss_fail(error, HSS_UNRECOVERABLE, "learning diverged at update %zu",
                        model->updates + 1);
    model->updates++;
    float clip = fmin(1, settings->gradient_clip / (sqrt(energy) + CLIP_EPSILON));
    float kept = 1 - settings->learning_rate * settings->weight_decay;
    float rate = settings->learning_rate / (1 - pow(MEAN_DECAY, model->updates));
    float unbias = 1 / (1 - pow(SQUARE_DECAY, model->updates));
    for (size_t i = 0; i < model->count; i++) {
        float gradient = clip * model->gradient[i];
        model->mean[i] += (float)(1 - MEAN_DECAY) * (gradient - model->mean[i]);
        model->square[i] += (float)(1 - SQUARE_DECAY) * (gradient * gradient - model->square[i]);
        float spread = sqrtf(unbias * model->square[i]) + (float)ADAM_EPSILON;
        model->values[i] = kept * model->values[i] - rate * model->mean[i] / spread;
    }
    return true;
}
