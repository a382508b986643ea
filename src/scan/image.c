#include "scan/image.h"

#include <math.h>
#include <stdlib.h>

/* A frame may have gained lines since an earlier run began it, while they were still arriving. */
static bool is_current(const struct hss_entry *entry, const struct hss_frame *frame)
{
    return entry->lines == frame->line_count && entry->plane < hss_plane_count(frame);
}

struct hss_image *hss_image_create(const struct hss_frame *frame, size_t number,
                                   const struct hss_options *options,
                                   const struct hss_journal *journal, struct hss_error *error)
{
    size_t bytes = sizeof(struct hss_image) + hss_plane_count(frame) * sizeof(uint64_t), count;
    struct hss_image *image = hss_alloc(bytes, 1, error);
    if (!image)
        return NULL;
    image->frame = frame;
    image->number = number;
    const struct hss_entry *entries = hss_journal_entries(journal, frame, &count);
    for (size_t i = 0; i < count; i++)
        if (is_current(&entries[i], frame) &&
            entries[i].size == hss_slab_offset(frame, options, entries[i].plane, HSS_SLAB_COUNT))
            image->pieces[entries[i].plane] = entries[i].offset;
    return image;
}

void hss_image_free(struct hss_image *image)
{
    hss_loader_free(image->loader);
    free(image);
}

void hss_image_count_piece(struct hss_image *image, const struct hss_piece *piece)
{
    for (enum hss_view view = 0; view < HSS_VIEW_COUNT; view++)
        image->window_top[view] = fmaxf(image->window_top[view], piece->window_top[view]);
    image->error_energy += piece->error_energy;
    image->reference_energy += piece->reference_energy;
    image->reference_peak = fmax(image->reference_peak, piece->reference_peak);
    /* By energy, so that the planes beside the object, which hold only noise, do not count. */
    if (isfinite(piece->scores.ssim)) {
        image->ssim_sum += piece->scores.ssim * piece->reference_energy;
        image->ssim_weight += piece->reference_energy;
    }
    image->planes_done++;
}

bool hss_images_restore_order(const struct hss_journal *journal, struct hss_frame **frames,
                              size_t count, struct hss_error *error)
{
    struct hss_frame **ordered = hss_alloc(count, sizeof *ordered, error);
    if (!ordered)
        return false;
    size_t unplaced = 0, found;
    for (size_t i = 0; i < count; i++) {
        const struct hss_entry *entry = hss_journal_entries(journal, frames[i], &found);
        if (entry && entry->image < count && !ordered[entry->image])
            ordered[entry->image] = frames[i];
        else
            frames[unplaced++] = frames[i];
    }
    for (size_t i = count; i-- > 0;)
        frames[i] = ordered[i] ? ordered[i] : frames[--unplaced];
    free(ordered);
    return true;
}
