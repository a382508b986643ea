/* The learner's parameters, as one flat array, and their optimiser. */
#ifndef HSSRECON_RECON_PAPER_MODEL_H
#define HSSRECON_RECON_PAPER_MODEL_H

#include "hssrecon/random.h"
#include "recon/hankel.h"

/* Of every hidden layer, and of the embedding. */
#define HSS_CHANNELS ((size_t)16)
#define HSS_FIRST_SIDE ((size_t)5)
#define HSS_LATER_SIDE ((size_t)3)
#define HSS_GEOMETRY_STATISTICS ((size_t)12)

enum hss_layer_name {
    HSS_LAYER_CONVOLUTION_1, /* [5][5] of the visible channels, then [5][5] of the acquired mask */
    HSS_LAYER_CONVOLUTION_2, /* [3][3][channel] */
    HSS_LAYER_CONVOLUTION_3,
    HSS_LAYER_NORM_2,
    HSS_LAYER_NORM_3,
    HSS_LAYER_GEOMETRY_1,
    HSS_LAYER_GEOMETRY_2,
    HSS_LAYER_HEADS, /* the structural factor, the innovation factor, and the two gates of alpha */
    HSS_LAYER_COUNT,
};

/* Weights are [input][output]. `weights` and `biases` are offsets in the flat array. */
struct hss_layer {
    size_t inputs, outputs, weights, biases;
};

struct hss_model {
    struct hss_layer layers[HSS_LAYER_COUNT];
    size_t count;
    float *values, *gradient;
    float *mean, *square; /* AdamW's moments */
    size_t updates;
};

/* Lays the parameters out, and allocates nothing. */
void hss_model_lay_out(struct hss_model *model, const struct hss_hankel *shape,
                       const struct hss_recon_settings *settings);
/* Gives a laid-out model its starting values. */
bool hss_model_alloc(struct hss_model *model, struct hss_random *random, struct hss_error *error);
/* Also fine on a zeroed struct. */
void hss_model_free(struct hss_model *model);

/* Clips the gradient's norm and takes a step of AdamW. Fails on a gradient that is not finite. */
bool hss_model_update(struct hss_model *model, const struct hss_recon_settings *settings,
                      struct hss_error *error);

#endif
