#include "recon/paper/heads.h"

#include <math.h>
#include <string.h>

#include "num/vector_kernels.h"
#include "recon/paper/encoder_kernels.h"

#define CENTRE ((size_t)24)

struct densities {
    double mean, deviation, step, largest, smallest;
};

/* Of the share that is acquired in each of `lines`, which start `apart` and advance by `stride`. */
static struct densities describe_lines(const uint8_t *mask, size_t lines, size_t apart,
                                       size_t length, size_t stride)
{
    struct densities found = {.smallest = 1};
    double square = 0, previous = 0;
    for (size_t line = 0; line < lines; line++) {
        size_t acquired = 0;
        for (size_t i = 0; i < length; i++)
            acquired += mask[line * apart + i * stride] == HSS_SAMPLE_ACQUIRED;
        double density = (double)acquired / (double)length;
        found.mean += density / (double)lines;
        square += density * density / (double)lines;
        found.step += line > 0 ? fabs(density - previous) / (double)(lines - 1) : 0;
        found.largest = fmax(found.largest, density);
        found.smallest = fmin(found.smallest, density);
        previous = density;
    }
    found.deviation = sqrt(fmax(square - found.mean * found.mean, 0));
    return found;
}

void hss_geometry_describe(const struct hss_kspace *kspace, float geometry[HSS_GEOMETRY_STATISTICS])
{
    size_t rows = kspace->rows, columns = kspace->columns;
    size_t high = hss_size_min(CENTRE, rows), wide = hss_size_min(CENTRE, columns);
    const uint8_t *block = kspace->mask + (rows - high) / 2 * columns + (columns - wide) / 2;
    double centre = describe_lines(block, high, columns, wide, 1).mean;
    struct densities by_row = describe_lines(kspace->mask, rows, columns, columns, 1);
    struct densities by_column = describe_lines(kspace->mask, columns, 1, rows, columns);
    const float statistics[HSS_GEOMETRY_STATISTICS] = {
        by_row.mean,    centre,         by_row.deviation, by_column.deviation, by_row.step,
        by_column.step, by_row.largest, by_row.smallest,  by_column.largest,   by_column.smallest,
        centre,         centre,
    };
    memcpy(geometry, statistics, sizeof statistics);
}

static void linear(const struct hss_model *model, enum hss_layer_name name, const float *in,
                   float *out)
{
    const struct hss_layer *layer = &model->layers[name];
    const struct hss_vector_kernels *kernels = HSS_KERNELS(hss_vector_kernels);
    memcpy(out, model->values + layer->biases, layer->outputs * sizeof *out);
    for (size_t i = 0; i < layer->inputs; i++)
        kernels->combine(in[i], model->values + layer->weights + i * layer->outputs, 1, out,
                         layer->outputs);
}

static void linear_backward(struct hss_model *model, enum hss_layer_name name, const float *in,
                            const float *out_gradient, float *in_gradient)
{
    const struct hss_layer *layer = &model->layers[name];
    const struct hss_vector_kernels *kernels = HSS_KERNELS(hss_vector_kernels);
    kernels->combine(1, out_gradient, 1, model->gradient + layer->biases, layer->outputs);
    for (size_t i = 0; i < layer->inputs; i++) {
        size_t row = layer->weights + i * layer->outputs;
        kernels->combine(in[i], out_gradient, 1, model->gradient + row, layer->outputs);
        in_gradient[i] = kernels->dot(model->values + row, out_gradient, layer->outputs);
    }
}

static const struct hss_affine unchanged = {
    .scale = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1},
};

void hss_heads_forward(struct hss_heads *heads, const struct hss_model *model,
                       const float geometry[HSS_GEOMETRY_STATISTICS],
                       const float embedding[HSS_CHANNELS], float *outputs)
{
    linear(model, HSS_LAYER_GEOMETRY_1, geometry, heads->hidden);
    HSS_KERNELS(hss_encoder_kernels)->activate(heads->hidden, 1, &unchanged, heads->activated);
    linear(model, HSS_LAYER_GEOMETRY_2, heads->activated, heads->embedding);
    for (size_t channel = 0; channel < HSS_CHANNELS; channel++)
        heads->embedding[channel] += embedding[channel];
    linear(model, HSS_LAYER_HEADS, heads->embedding, outputs);
}

void hss_heads_backward(const struct hss_heads *heads, struct hss_model *model,
                        const float geometry[HSS_GEOMETRY_STATISTICS], const float *output_gradient,
                        float embedding_gradient[HSS_CHANNELS])
{
    float hidden_gradient[HSS_CHANNELS], unused[HSS_GEOMETRY_STATISTICS];
    linear_backward(model, HSS_LAYER_HEADS, heads->embedding, output_gradient, embedding_gradient);
    linear_backward(model, HSS_LAYER_GEOMETRY_2, heads->activated, embedding_gradient,
                    hidden_gradient);
    HSS_KERNELS(hss_encoder_kernels)
        ->activate_gradient(heads->hidden, 1, &unchanged, hidden_gradient);
    linear_backward(model, HSS_LAYER_GEOMETRY_1, geometry, hidden_gradient, unused);
}
