/* The dense layers: from the encoder's embedding and the mask's geometry to the raw factors. */
#ifndef HSSRECON_RECON_PAPER_HEADS_H
#define HSSRECON_RECON_PAPER_HEADS_H

#include "recon/paper/model.h"

/* Statistics of the acquired positions. No sample's value enters them. */
void hss_geometry_describe(const struct hss_kspace *kspace,
                           float geometry[HSS_GEOMETRY_STATISTICS]);

/* What a forward pass leaves for the way back. */
struct hss_heads {
    float hidden[HSS_CHANNELS], activated[HSS_CHANNELS], embedding[HSS_CHANNELS];
};

/* `outputs` has room for those of HSS_LAYER_HEADS. */
void hss_heads_forward(struct hss_heads *heads, const struct hss_model *model,
                       const float geometry[HSS_GEOMETRY_STATISTICS],
                       const float embedding[HSS_CHANNELS], float *outputs);
/* Adds to the model's gradient, and sets the embedding's. */
void hss_heads_backward(const struct hss_heads *heads, struct hss_model *model,
                        const float geometry[HSS_GEOMETRY_STATISTICS], const float *output_gradient,
                        float embedding_gradient[HSS_CHANNELS]);

#endif
