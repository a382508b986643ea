/* The encoder's inner loops. Each works along one row of an image whose positions hold HSS_CHANNELS
 * values side by side. `pitch` is the floats from one row to the next, and the convolutions reach
 * into the margins around a row. */
#ifndef HSSRECON_RECON_PAPER_ENCODER_KERNELS_H
#define HSSRECON_RECON_PAPER_ENCODER_KERNELS_H

#include "num/kernels.h"
#include "recon/paper/model.h"

/* A dense convolution writes whole runs of this many positions. */
#define HSS_CONVOLUTION_RUN ((size_t)16)

/* One row of an input that is zero but at a few positions. */
struct hss_sparse_row {
    size_t count, channels;
    const uint32_t *columns;
    const float *values; /* [count][channels] */
};

/* scale * value + shift, for each channel. */
struct hss_affine {
    float scale[HSS_CHANNELS], shift[HSS_CHANNELS];
};

struct hss_encoder_kernels {
    /* Adds the input's share to `out`, under one row of weights, [5][channels][HSS_CHANNELS]. */
    void (*scatter)(const struct hss_sparse_row *in, const float *weights, float *out);
    /* Adds to the gradient of that row of weights. */
    void (*scatter_gradient)(const struct hss_sparse_row *in, const float *out_gradient,
                             float *weight_gradient);

    /* Weights are [3][3][HSS_CHANNELS in][HSS_CHANNELS out]. */
    void (*convolve)(const float *in, size_t pitch, size_t count, const float *weights,
                     const float *biases, float *out);
    void (*convolve_gradient)(const float *in, size_t pitch, size_t count,
                              const float *out_gradient, float *weight_gradient);

    /* out = GELU(affine(in)) */
    void (*activate)(const float *in, size_t count, const struct hss_affine *affine, float *out);
    /* gradient *= GELU'(affine(in)) */
    void (*activate_gradient)(const float *in, size_t count, const struct hss_affine *affine,
                              float *gradient);
    /* y = scales * y + affine(x) */
    void (*blend)(const float *x, size_t count, const struct hss_affine *affine,
                  const float *scales, float *y);
    /* Adds each channel's sum of x to sums[0], and of x y to sums[1]. */
    void (*moments)(const float *x, const float *y, size_t count, double sums[2][HSS_CHANNELS]);
};

HSS_KERNELS_DECLARE(hss_encoder_kernels);

#endif
