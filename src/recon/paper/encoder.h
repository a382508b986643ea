/* The convolutional encoder: visible k-space and its masks in, an embedding out.
 *
 *     5 x 5 convolution, GELU; twice (3 x 3 convolution, GroupNorm, GELU); mean over positions
 */
#ifndef HSSRECON_RECON_PAPER_ENCODER_H
#define HSSRECON_RECON_PAPER_ENCODER_H

#include "recon/paper/model.h"

struct hss_encoder;

/* `mask` is the plane's, of enum hss_sample. */
struct hss_encoder *hss_encoder_create(const struct hss_hankel *shape, const uint8_t *mask,
                                       struct hss_error *error);
void hss_encoder_destroy(struct hss_encoder *encoder);
size_t hss_encoder_memory(const struct hss_hankel *shape);

/* Reads packed k-space only where `visible`, a part of the acquired positions, is nonzero. */
void hss_encoder_forward(struct hss_encoder *encoder, const struct hss_model *model,
                         const float complex *packed, const uint8_t *visible,
                         float embedding[HSS_CHANNELS]);
/* Adds to the model's gradient. Once after each forward pass, whose activations it uses up. */
void hss_encoder_backward(struct hss_encoder *encoder, struct hss_model *model,
                          const float embedding_gradient[HSS_CHANNELS]);

#endif
