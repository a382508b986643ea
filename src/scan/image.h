#ifndef HSSRECON_SCAN_IMAGE_H
#define HSSRECON_SCAN_IMAGE_H

#include "scan/journal.h"
#include "scan/loader.h"

/* A frame on its way to the results. */
struct hss_image {
    const struct hss_frame *frame;
    size_t number;

    struct hss_loader *loader; /* while its planes are being solved */
    bool is_loading;
    size_t planes_done;

    /* Over the planes that are done. */
    float window_top[HSS_VIEW_COUNT];
    double error_energy, reference_energy, reference_peak;
    double ssim_sum, ssim_weight;

    uint64_t pieces[]; /* each plane's offset in the journal; 0 until it is finished */
};

/* With the pieces that an earlier run left in the journal. */
struct hss_image *hss_image_create(const struct hss_frame *frame, size_t number,
                                   const struct hss_options *options,
                                   const struct hss_journal *journal, struct hss_error *error);
void hss_image_free(struct hss_image *image);

/* Adds a plane to those that are done. */
void hss_image_count_piece(struct hss_image *image, const struct hss_piece *piece);

/* Gives back to frames the places that their images had in an earlier run, which may have begun
 * them as they arrived. The others keep their order. */
bool hss_images_restore_order(const struct hss_journal *journal, struct hss_frame **frames,
                              size_t count, struct hss_error *error);

#endif
