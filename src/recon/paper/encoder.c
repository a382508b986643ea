#include "recon/paper/encoder.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "num/vector_kernels.h"
#include "recon/paper/encoder_kernels.h"

#define DEPTH ((size_t)3)
#define MARGIN (HSS_FIRST_SIDE / 2)
#define NORM_EPSILON 1e-5
/* Rows are shared out in this many bands, each with its own sums, whatever the workers. */
#define MOST_BANDS ((size_t)32)
#define LEAST_BAND_ROWS ((size_t)4)
#define LATER_WEIGHTS (HSS_LATER_SIDE * HSS_LATER_SIDE * HSS_CHANNELS * HSS_CHANNELS)

/* Most of the input is zero, so it is kept as lists of positions. */
struct sparse {
    size_t channels;
    size_t *row_starts;
    uint32_t *columns;
    float *values;
};

struct stage {
    float *convolved;
    float *activated; /* and, on the way back, the gradient */
    struct hss_affine norm;
    double mean, inverse_deviation;
};

struct hss_encoder {
    struct hss_hankel shape;
    size_t pitch, bands, most_weights;
    struct sparse inputs[2]; /* visible k-space with its mask, and the acquired mask */
    struct stage stages[DEPTH];
    float *images;           /* the stages', each within a margin of zeros */
    float *weight_gradients; /* [band] */
    double sums[MOST_BANDS][2][HSS_CHANNELS];
};

/* A sweep over the rows of one stage. */
struct pass {
    struct hss_encoder *encoder;
    const struct hss_encoder_kernels *kernels;
    size_t stage;
    void (*run_row)(const struct pass *pass, size_t row, size_t band);
    const float *weights, *biases;
    const float *constant; /* a value for each channel */
    struct hss_affine affine;
    double sums[2][HSS_CHANNELS];
};

static size_t row_pitch(const struct hss_hankel *shape)
{
    return (hss_size_round_up(shape->columns, HSS_CONVOLUTION_RUN) + 2 * MARGIN) * HSS_CHANNELS;
}

static size_t image_floats(const struct hss_hankel *shape)
{
    return (shape->rows + 2) * row_pitch(shape);
}

static size_t most_weights(const struct hss_hankel *shape)
{
    size_t first = HSS_FIRST_SIDE * HSS_FIRST_SIDE * (2 * shape->coils + 2) * HSS_CHANNELS;
    return hss_size_max(first, LATER_WEIGHTS);
}

size_t hss_encoder_memory(const struct hss_hankel *shape)
{
    size_t lists = (shape->rows + 1) * (shape->columns + 1) * (2 * shape->coils + 4);
    size_t floats = 2 * DEPTH * image_floats(shape) + MOST_BANDS * most_weights(shape) + lists;
    return sizeof(struct hss_encoder) + floats * sizeof(float);
}

static bool alloc_sparse(struct sparse *sparse, size_t rows, size_t count, size_t channels,
                         struct hss_error *error)
{
    sparse->channels = channels;
    sparse->row_starts = hss_alloc(rows + 1, sizeof *sparse->row_starts, error);
    sparse->columns = hss_alloc(count, sizeof *sparse->columns, error);
    sparse->values = hss_alloc(count, channels * sizeof *sparse->values, error);
    return sparse->row_starts && sparse->columns && sparse->values;
}

/* Lists the positions where `mask` is 1. Their last channel is the mask's. */
static void fill_sparse(struct sparse *sparse, const struct hss_hankel *shape, const uint8_t *mask,
                        const float complex *packed)
{
    size_t count = 0, depth = hss_hankel_depth(shape), channels = sparse->channels;
    for (size_t row = 0, i = 0; row < shape->rows; row++, i += shape->columns) {
        size_t start = count;
        for (const uint8_t *at = mask + i; (at = memchr(at, 1, mask + i + shape->columns - at));
             at++)
            sparse->columns[count++] = at - (mask + i);
        for (size_t n = start; n < count; n++) {
            if (packed)
                memcpy(sparse->values + n * channels, packed + (i + sparse->columns[n]) * depth,
                       shape->coils * sizeof *packed);
            sparse->values[(n + 1) * channels - 1] = 1;
        }
        sparse->row_starts[row + 1] = count;
    }
}

struct hss_encoder *hss_encoder_create(const struct hss_hankel *shape, const uint8_t *mask,
                                       struct hss_error *error)
{
    _Static_assert(HSS_SAMPLE_ACQUIRED == 1, "fill_sparse reads a plane's mask as it is");
    struct hss_encoder *encoder = hss_alloc(1, sizeof *encoder, error);
    if (!encoder)
        return NULL;
    size_t acquired = 0, floats = image_floats(shape);
    for (size_t i = 0; i < shape->rows * shape->columns; i++)
        acquired += mask[i] == HSS_SAMPLE_ACQUIRED;
    encoder->shape = *shape;
    encoder->pitch = row_pitch(shape);
    encoder->bands = hss_size_min(shape->rows / LEAST_BAND_ROWS + 1, MOST_BANDS);
    encoder->most_weights = most_weights(shape);
    encoder->images = hss_alloc(2 * DEPTH * floats, sizeof(float), error);
    encoder->weight_gradients =
        hss_alloc(encoder->bands * encoder->most_weights, sizeof(float), error);
    if (!encoder->images || !encoder->weight_gradients ||
        !alloc_sparse(&encoder->inputs[0], shape->rows, acquired, 2 * shape->coils + 1, error) ||
        !alloc_sparse(&encoder->inputs[1], shape->rows, acquired, 1, error)) {
        hss_encoder_destroy(encoder);
        return NULL;
    }
    fill_sparse(&encoder->inputs[1], shape, mask, NULL);
    for (size_t i = 0; i < DEPTH; i++) {
        struct stage *stage = &encoder->stages[i];
        stage->convolved =
            encoder->images + 2 * i * floats + encoder->pitch + MARGIN * HSS_CHANNELS;
        stage->activated = stage->convolved + floats;
        for (size_t channel = 0; channel < HSS_CHANNELS; channel++)
            stage->norm.scale[channel] = 1;
    }
    return encoder;
}

void hss_encoder_destroy(struct hss_encoder *encoder)
{
    if (!encoder)
        return;
    for (size_t i = 0; i < HSS_COUNT(encoder->inputs); i++) {
        free(encoder->inputs[i].row_starts);
        free(encoder->inputs[i].columns);
        free(encoder->inputs[i].values);
    }
    free(encoder->images);
    free(encoder->weight_gradients);
    free(encoder);
}

static void run_band(void *context, size_t band, size_t lane)
{
    (void)lane;
    const struct pass *pass = context;
    struct hss_encoder *encoder = pass->encoder;
    size_t rows = encoder->shape.rows, end = (band + 1) * rows / encoder->bands;
    memset(encoder->sums[band], 0, sizeof encoder->sums[band]);
    for (size_t row = band * rows / encoder->bands; row < end; row++)
        pass->run_row(pass, row, band);
}

/* Leaves the total of the rows' sums in the pass. */
static void sweep(struct pass *pass, void (*run_row)(const struct pass *, size_t, size_t))
{
    pass->run_row = run_row;
    hss_parallel(pass->encoder->bands, run_band, pass);
    memset(pass->sums, 0, sizeof pass->sums);
    for (size_t band = 0; band < pass->encoder->bands; band++)
        for (size_t i = 0; i < 2; i++)
            for (size_t channel = 0; channel < HSS_CHANNELS; channel++)
                pass->sums[i][channel] += pass->encoder->sums[band][i][channel];
}

static float *convolved(const struct pass *pass, size_t row)
{
    return pass->encoder->stages[pass->stage].convolved + row * pass->encoder->pitch;
}

static float *activated(const struct pass *pass, size_t stage, size_t row)
{
    return pass->encoder->stages[stage].activated + row * pass->encoder->pitch;
}

static void fill_row(float *row, size_t columns, const float values[HSS_CHANNELS])
{
    for (size_t column = 0; column < columns; column++)
        memcpy(row + column * HSS_CHANNELS, values, HSS_CHANNELS * sizeof *values);
}

/* The first convolution's work for one row of its output: or, given a place for it, its gradient.
 */
static void visit_inputs(const struct pass *pass, size_t row, float *out, float *weight_gradient)
{
    size_t offset = 0;
    for (size_t i = 0; i < HSS_COUNT(pass->encoder->inputs); i++) {
        const struct sparse *input = &pass->encoder->inputs[i];
        for (size_t tap = 0; tap < HSS_FIRST_SIDE; tap++) {
            size_t source = row + tap - MARGIN;
            if (source < pass->encoder->shape.rows) {
                size_t start = input->row_starts[source];
                struct hss_sparse_row in = {input->row_starts[source + 1] - start, input->channels,
                                            input->columns + start,
                                            input->values + start * input->channels};
                if (weight_gradient)
                    pass->kernels->scatter_gradient(&in, out, weight_gradient + offset);
                else
                    pass->kernels->scatter(&in, pass->weights + offset, out);
            }
            offset += HSS_FIRST_SIDE * input->channels * HSS_CHANNELS;
        }
    }
}

static void activate_row(const struct pass *pass, size_t row, size_t band)
{
    size_t columns = pass->encoder->shape.columns;
    float *out = activated(pass, pass->stage, row);
    pass->kernels->activate(convolved(pass, row), columns, &pass->encoder->stages[pass->stage].norm,
                            out);
    if (pass->stage == DEPTH - 1)
        pass->kernels->moments(out, out, columns, pass->encoder->sums[band]);
}

/* What spills into the margin of `convolved` is never read. */
static void first_row(const struct pass *pass, size_t row, size_t band)
{
    fill_row(convolved(pass, row), pass->encoder->shape.columns, pass->biases);
    visit_inputs(pass, row, convolved(pass, row), NULL);
    activate_row(pass, row, band);
}

static void convolve_row(const struct pass *pass, size_t row, size_t band)
{
    size_t columns = pass->encoder->shape.columns;
    float *out = convolved(pass, row);
    pass->kernels->convolve(activated(pass, pass->stage - 1, row), pass->encoder->pitch, columns,
                            pass->weights, pass->biases, out);
    pass->kernels->moments(out, out, columns, pass->encoder->sums[band]);
}

static double positions(const struct hss_encoder *encoder)
{
    return (double)(encoder->shape.rows * encoder->shape.columns);
}

static const struct hss_layer *norm_layer(const struct hss_model *model, size_t stage)
{
    return &model->layers[HSS_LAYER_NORM_2 + stage - 1];
}

/* GroupNorm with one group: one mean and one variance over every channel and position. */
static void fit_norm(const struct pass *pass, const struct hss_model *model)
{
    struct stage *stage = &pass->encoder->stages[pass->stage];
    const struct hss_layer *layer = norm_layer(model, pass->stage);
    double count = positions(pass->encoder) * HSS_CHANNELS, mean = 0, square = 0;
    for (size_t channel = 0; channel < HSS_CHANNELS; channel++) {
        mean += pass->sums[0][channel] / count;
        square += pass->sums[1][channel] / count;
    }
    stage->mean = mean;
    stage->inverse_deviation = 1 / sqrt(fmax(square - mean * mean, 0) + NORM_EPSILON);
    for (size_t channel = 0; channel < HSS_CHANNELS; channel++) {
        double scale = model->values[layer->weights + channel] * stage->inverse_deviation;
        stage->norm.scale[channel] = scale;
        stage->norm.shift[channel] = model->values[layer->biases + channel] - scale * mean;
    }
}

void hss_encoder_forward(struct hss_encoder *encoder, const struct hss_model *model,
                         const float complex *packed, const uint8_t *visible,
                         float embedding[HSS_CHANNELS])
{
    fill_sparse(&encoder->inputs[0], &encoder->shape, visible, packed);
    struct pass pass = {.encoder = encoder, .kernels = HSS_KERNELS(hss_encoder_kernels)};
    for (; pass.stage < DEPTH; pass.stage++) {
        pass.weights = model->values + model->layers[pass.stage].weights;
        pass.biases = model->values + model->layers[pass.stage].biases;
        sweep(&pass, pass.stage == 0 ? first_row : convolve_row);
        if (pass.stage > 0) {
            fit_norm(&pass, model);
            sweep(&pass, activate_row);
        }
    }
    for (size_t channel = 0; channel < HSS_CHANNELS; channel++)
        embedding[channel] = pass.sums[0][channel] / positions(encoder);
}

/* Takes the gradient from the stage above, or from the mean, back through this stage's GELU. */
static void descend_row(const struct pass *pass, size_t row, size_t band)
{
    static const float no_biases[HSS_CHANNELS];
    struct hss_encoder *encoder = pass->encoder;
    size_t columns = encoder->shape.columns;
    float *gradient = activated(pass, pass->stage, row);
    if (pass->stage == DEPTH - 1) {
        fill_row(gradient, columns, pass->constant);
    } else {
        pass->kernels->convolve(activated(pass, pass->stage + 1, row), encoder->pitch, columns,
                                pass->weights, no_biases, gradient);
        size_t spilt = hss_size_round_up(columns, HSS_CONVOLUTION_RUN) - columns;
        fill_row(gradient + columns * HSS_CHANNELS, spilt, no_biases);
    }
    pass->kernels->activate_gradient(convolved(pass, row), columns,
                                     &encoder->stages[pass->stage].norm, gradient);
    pass->kernels->moments(gradient, convolved(pass, row), columns, encoder->sums[band]);
}

/* Back through the norm, and into the convolution's weights. */
static void weight_row(const struct pass *pass, size_t row, size_t band)
{
    struct hss_encoder *encoder = pass->encoder;
    size_t columns = encoder->shape.columns;
    float *gradient = activated(pass, pass->stage, row);
    float *weight_gradient = encoder->weight_gradients + band * encoder->most_weights;
    if (pass->stage == 0) {
        visit_inputs(pass, row, gradient, weight_gradient);
    } else {
        pass->kernels->blend(convolved(pass, row), columns, &pass->affine,
                             encoder->stages[pass->stage].norm.scale, gradient);
        pass->kernels->convolve_gradient(activated(pass, pass->stage - 1, row), encoder->pitch,
                                         columns, gradient, weight_gradient);
    }
    pass->kernels->moments(gradient, gradient, columns, encoder->sums[band]);
}

/* From the sums of descend_row: the norm's own gradients, and in the pass's affine map the part of
 * the gradient that goes through the mean and the variance. */
static void descend_norm(struct pass *pass, struct hss_model *model)
{
    const struct stage *stage = &pass->encoder->stages[pass->stage];
    const struct hss_layer *layer = norm_layer(model, pass->stage);
    double count = positions(pass->encoder) * HSS_CHANNELS, level = 0, slope = 0;
    for (size_t channel = 0; channel < HSS_CHANNELS; channel++) {
        double sum = pass->sums[0][channel];
        double product = (pass->sums[1][channel] - stage->mean * sum) * stage->inverse_deviation;
        model->gradient[layer->biases + channel] += sum;
        model->gradient[layer->weights + channel] += product;
        level -= stage->norm.scale[channel] * sum / count;
        slope -= stage->norm.scale[channel] * product * stage->inverse_deviation / count;
    }
    for (size_t channel = 0; channel < HSS_CHANNELS; channel++) {
        pass->affine.scale[channel] = slope;
        pass->affine.shift[channel] = level - slope * stage->mean;
    }
}

static void descend_weights(struct pass *pass, struct hss_model *model)
{
    struct hss_encoder *encoder = pass->encoder;
    const struct hss_layer *layer = &model->layers[pass->stage];
    size_t count = layer->inputs * layer->outputs;
    sweep(pass, weight_row);
    for (size_t band = 0; band < encoder->bands; band++) {
        float *part = encoder->weight_gradients + band * encoder->most_weights;
        HSS_KERNELS(hss_vector_kernels)
            ->combine(1, part, 1, model->gradient + layer->weights, count);
        memset(part, 0, count * sizeof *part);
    }
    for (size_t channel = 0; channel < HSS_CHANNELS; channel++)
        model->gradient[layer->biases + channel] += pass->sums[0][channel];
}

/* The weights of a convolution's adjoint. */
static void mirror_weights(const float *weights, float mirrored[LATER_WEIGHTS])
{
    size_t taps = HSS_LATER_SIDE * HSS_LATER_SIDE;
    for (size_t tap = 0; tap < taps; tap++)
        for (size_t in = 0; in < HSS_CHANNELS; in++)
            for (size_t out = 0; out < HSS_CHANNELS; out++)
                mirrored[((taps - 1 - tap) * HSS_CHANNELS + out) * HSS_CHANNELS + in] = *weights++;
}

void hss_encoder_backward(struct hss_encoder *encoder, struct hss_model *model,
                          const float embedding_gradient[HSS_CHANNELS])
{
    _Alignas(64) float mirrored[LATER_WEIGHTS], spread[HSS_CHANNELS];
    for (size_t channel = 0; channel < HSS_CHANNELS; channel++)
        spread[channel] = embedding_gradient[channel] / positions(encoder);
    struct pass pass = {.encoder = encoder,
                        .kernels = HSS_KERNELS(hss_encoder_kernels),
                        .weights = mirrored,
                        .constant = spread};
    for (pass.stage = DEPTH; pass.stage-- > 0;) {
        sweep(&pass, descend_row);
        if (pass.stage > 0) {
            descend_norm(&pass, model);
            mirror_weights(model->values + model->layers[pass.stage].weights, mirrored);
        }
        descend_weights(&pass, model);
    }
}
