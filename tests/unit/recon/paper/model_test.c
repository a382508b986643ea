/* The network and its optimiser against plain statements of the published ones. */
#include "num/kernels.h"
#include "unit/recon/paper/bench.h"

#define COILS ((size_t)3)
#define ROWS ((size_t)11)
#define COLUMNS ((size_t)21)
#define POSITIONS (ROWS * COLUMNS)

typedef double image[POSITIONS][HSS_CHANNELS];

/* Adds a convolution of `channels` input channels from `first` on. Returns the weights after its
 * own. */
static const float *convolve(image in, size_t first, size_t channels, size_t side,
                             const float *weights, image out)
{
    for (size_t tap = 0; tap < side * side; tap++, weights += channels * HSS_CHANNELS) {
        for (size_t i = 0; i < POSITIONS; i++) {
            size_t row = i / COLUMNS + tap / side - side / 2;
            size_t column = i % COLUMNS + tap % side - side / 2;
            for (size_t j = 0; row < ROWS && column < COLUMNS && j < channels * HSS_CHANNELS; j++)
                out[i][j % HSS_CHANNELS] +=
                    weights[j] * in[row * COLUMNS + column][first + j / HSS_CHANNELS];
        }
    }
    return weights;
}

static void normalise(image values, const float *gains, const float *biases)
{
    double mean = 0, variance = 0, count = POSITIONS * HSS_CHANNELS;
    for (size_t i = 0; i < POSITIONS * HSS_CHANNELS; i++)
        mean += values[i / HSS_CHANNELS][i % HSS_CHANNELS] / count;
    for (size_t i = 0; i < POSITIONS * HSS_CHANNELS; i++)
        variance += pow(values[i / HSS_CHANNELS][i % HSS_CHANNELS] - mean, 2) / count;
    for (size_t i = 0; i < POSITIONS; i++)
        for (size_t c = 0; c < HSS_CHANNELS; c++)
            values[i][c] = gains[c] * (values[i][c] - mean) / sqrt(variance + 1e-5) + biases[c];
}

static void encode(const struct bench *bench, double embedding[HSS_CHANNELS])
{
    static image in, out;
    const struct hss_model *model = &bench->learner.model;
    const uint8_t *visible = bench->learner.views[0].visible;
    for (size_t i = 0; i < POSITIONS; i++) {
        const float *parts = (const float *)(bench->measured + i * hss_hankel_depth(&bench->shape));
        for (size_t c = 0; c < 2 * COILS; c++)
            in[i][c] = visible[i] ? parts[c] : 0;
        in[i][2 * COILS] = visible[i];
        in[i][2 * COILS + 1] = bench->kspace.mask[i];
    }
    for (size_t stage = 0; stage < 3; stage++) {
        const float *weights = model->values + model->layers[stage].weights;
        for (size_t i = 0; i < POSITIONS; i++)
            for (size_t c = 0; c < HSS_CHANNELS; c++)
                out[i][c] = model->values[model->layers[stage].biases + c];
        if (stage == 0) {
            convolve(in, 2 * COILS + 1, 1, 5, convolve(in, 0, 2 * COILS + 1, 5, weights, out), out);
        } else {
            const struct hss_layer *norm = &model->layers[HSS_LAYER_NORM_2 + stage - 1];
            convolve(in, 0, HSS_CHANNELS, 3, weights, out);
            normalise(out, model->values + norm->weights, model->values + norm->biases);
        }
        memset(embedding, 0, HSS_CHANNELS * sizeof *embedding);
        for (size_t i = 0; i < POSITIONS; i++) {
            for (size_t c = 0; c < HSS_CHANNELS; c++) {
                in[i][c] = out[i][c] * (1 + erf(out[i][c] / M_SQRT2)) / 2;
                embedding[c] += in[i][c] / POSITIONS;
            }
        }
    }
}

static void the_encoder_equals_its_dense_statement(void **state)
{
    (void)state;
    struct bench bench;
    bench_make(&bench, (struct hss_hankel){COILS, ROWS, COLUMNS, 3}, HSS_GROUPS_POINTS, 0);
    struct hss_model *model = &bench.learner.model;
    struct hss_view *view = &bench.learner.views[0];
    for (size_t i = 0; i < model->count; i++)
        model->values[i] += 0.3 * hss_random_normal(&bench.random);
    double wanted[HSS_CHANNELS];
    encode(&bench, wanted);
    for (enum hss_isa isa = HSS_ISA_PLAIN; isa <= HSS_ISA_AVX512; isa++) {
        hss_isa_limit(isa);
        float found[HSS_CHANNELS];
        hss_encoder_forward(view->encoder, model, bench.measured, view->visible, found);
        for (size_t c = 0; c < HSS_CHANNELS; c++)
            assert_true(fabs(found[c] - wanted[c]) < 1e-5);
        /* It must leave the margins clean for the next pass. */
        hss_encoder_backward(view->encoder, model, found);
    }
    bench_free(&bench);
}

static void the_geometry_of_a_mask(void **state)
{
    (void)state;
    /* Row densities are 1, 0.5; column densities 1, 0.5, 0.5, 1. */
    uint8_t mask[] = {1, 1, 1, 1, 1, HSS_SAMPLE_MISSING, HSS_SAMPLE_OUTSIDE, 1};
    const float wanted[] = {0.75F, 0.75F, 0.25F, 0.25F, 0.5F,  1 / 3.0F,
                            1,     0.5F,  1,     0.5F,  0.75F, 0.75F};
    float found[HSS_GEOMETRY_STATISTICS];
    hss_geometry_describe(&(struct hss_kspace){.rows = 2, .columns = 4, .mask = mask}, found);
    for (size_t i = 0; i < HSS_GEOMETRY_STATISTICS; i++)
        assert_true(fabsf(found[i] - wanted[i]) < 1e-6);
}

static void adamw_clips_decays_and_corrects_its_bias(void **state)
{
    (void)state;
    struct hss_error error;
    struct hss_recon_settings settings = {
        .learning_rate = 0.1, .weight_decay = 0.5, .gradient_clip = 5};
    float value = 1, gradient = 100, mean = 0, square = 0;
    struct hss_model model = {
        .count = 1, .values = &value, .gradient = &gradient, .mean = &mean, .square = &square};
    require_ok(hss_model_update(&model, &settings, &error));
    assert_true(fabs(value - (0.95 - 0.1)) < 1e-6);
    gradient = -1;
    require_ok(hss_model_update(&model, &settings, &error));
    double step = (0.09 * 5 - 0.1) / 0.19 / sqrt((0.000999 * 25 + 0.001) / 0.001999);
    assert_true(fabs(value - (0.95 * 0.85 - 0.1 * step)) < 1e-6);
    gradient = NAN;
    assert_false(hss_model_update(&model, &settings, &error));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_encoder_equals_its_dense_statement),
        cmocka_unit_test(the_geometry_of_a_mask),
        cmocka_unit_test(adamw_clips_decays_and_corrects_its_bias),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
