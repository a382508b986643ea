/* A *piece* is what one finished plane leaves: its figures, then a slab of pixels for each view
 * that it adds to. Pieces are kept in the journal, and images are put together from there. */
#ifndef HSSRECON_SCAN_PIECE_H
#define HSSRECON_SCAN_PIECE_H

#include "hssrecon/results.h"
#include "scan/scan.h"

/* One more slab than there are views: what a volume's planes hand to its echo planes. */
#define HSS_SLAB_HYBRID HSS_VIEW_COUNT
#define HSS_SLAB_COUNT (HSS_VIEW_COUNT + 1)

struct hss_piece {
    uint16_t key[HSS_KEY_COUNT];
    uint64_t lines; /* that the frame had */
    uint64_t image, plane;
    struct hss_plane_report report;
    double load_seconds, combine_seconds;
    float window_top[HSS_VIEW_COUNT];
    /* Under the undersample option. */
    struct hss_scores scores;
    double error_energy, reference_energy, reference_peak;
};

/* A view's image is [outer][planes][inner], and each of those planes has a slab [outer][inner]. */
struct hss_stacking {
    size_t first_plane, planes; /* none if the view is not made */
    size_t outer, inner;        /* in pixels */
    size_t size[3], channels;
    uint16_t data_type;
    size_t pixel_bytes;
};

static inline size_t hss_plane_count(const struct hss_frame *frame)
{
    return frame->layout.planes + frame->layout.echo_planes;
}

bool hss_view_is_made(const struct hss_options *options, enum hss_view view);
struct hss_stacking hss_stacking(const struct hss_frame *frame, const struct hss_options *options,
                                 size_t slab);
/* From the start of the piece. That of HSS_SLAB_COUNT is the piece's size. */
size_t hss_slab_offset(const struct hss_frame *frame, const struct hss_options *options,
                       size_t plane, size_t slab);

#endif
