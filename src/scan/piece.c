#include "scan/piece.h"

#include "scan/coils.h"
#include "scan/loader.h"

bool hss_view_is_made(const struct hss_options *options, enum hss_view view)
{
    switch (view) {
    case HSS_VIEW_REFERENCE:
    case HSS_VIEW_ERROR:
        return options->undersample.acceleration > 0;
    case HSS_VIEW_COMPLEX:
        return options->complex_images;
    case HSS_VIEW_KSPACE:
        return options->kspace;
    default:
        return true;
    }
}

static struct hss_stacking mask_stacking(const struct hss_layout *layout)
{
    struct hss_plane_axes axes = hss_plane_axes(layout, 0);
    return (struct hss_stacking){
        .planes = 1,
        .outer = axes.rows.encoded * axes.columns.encoded,
        .inner = 1,
        .size = {axes.columns.encoded, axes.rows.encoded, 1},
        .channels = 1,
        .data_type = ISMRMRD_USHORT,
        .pixel_bytes = sizeof(uint16_t),
    };
}

static struct hss_stacking hybrid_stacking(const struct hss_frame *frame)
{
    const struct hss_layout *layout = &frame->layout;
    return (struct hss_stacking){
        .planes = layout->echo_planes > 0 ? layout->planes : 0,
        .outer = layout->echo_planes,
        .inner = hss_coils_live(frame) * layout->axes[1].encoded,
        .pixel_bytes = sizeof(float complex),
    };
}

struct hss_stacking hss_stacking(const struct hss_frame *frame, const struct hss_options *options,
                                 size_t slab)
{
    const struct hss_layout *layout = &frame->layout;
    if (slab == HSS_SLAB_HYBRID)
        return hybrid_stacking(frame);
    if (slab == HSS_VIEW_MASK)
        return mask_stacking(layout);
    if (!hss_view_is_made(options, slab))
        return (struct hss_stacking){0};

    bool is_kspace = slab == HSS_VIEW_KSPACE, is_complex = is_kspace || slab == HSS_VIEW_COMPLEX;
    bool by_echo_planes = layout->echo_planes > 0 && slab != HSS_VIEW_ZERO_FILLED;
    const struct hss_axis *axes = layout->axes;
    struct hss_stacking stacking = {
        .first_plane = by_echo_planes ? layout->planes : 0,
        .planes = by_echo_planes ? layout->echo_planes : layout->planes,
        .size = {is_kspace ? layout->readout.width : axes[0].image,
                 is_kspace ? axes[1].encoded : axes[1].image,
                 is_kspace && !by_echo_planes ? axes[2].encoded : axes[2].image},
        .channels = is_kspace ? frame->channels : 1,
        .data_type = is_complex ? ISMRMRD_CXFLOAT : ISMRMRD_FLOAT,
        .pixel_bytes = is_complex ? sizeof(float complex) : sizeof(float),
    };
    size_t pixels = stacking.channels * stacking.size[0] * stacking.size[1] * stacking.size[2];
    stacking.inner = by_echo_planes ? stacking.size[0] * stacking.size[1] : 1;
    stacking.outer = pixels / stacking.planes / stacking.inner;
    return stacking;
}

size_t hss_slab_offset(const struct hss_frame *frame, const struct hss_options *options,
                       size_t plane, size_t slab)
{
    size_t offset = sizeof(struct hss_piece);
    for (size_t earlier = 0; earlier < slab; earlier++) {
        struct hss_stacking stacking = hss_stacking(frame, options, earlier);
        if (plane >= stacking.first_plane && plane < stacking.first_plane + stacking.planes)
            offset += hss_size_round_up(stacking.outer * stacking.inner * stacking.pixel_bytes,
                                        sizeof(float complex));
    }
    return offset;
}
