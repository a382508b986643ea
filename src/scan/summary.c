#include "scan/summary.h"

#include "scan/metrics.h"

static const char *const reference_names[] = {"none", "embedded", "separate", "borrowed", "pooled"};
static const char *const noise_names[] = {"none", "scan", "dependency"};

static void describe_frame(json_t *object, const struct hss_frame *frame)
{
    const struct hss_axis *axes = frame->layout.axes;
    json_object_update_new(
        object, json_pack("{si si s[iii] s[iii]}", "dimensions", frame->layout.is_volume ? 3 : 2,
                          "coils", (int)frame->channels, "encoded", (int)axes[0].encoded,
                          (int)axes[1].encoded, (int)axes[2].encoded, "size", (int)axes[0].image,
                          (int)axes[1].image, (int)axes[2].image));
}

static json_t *describe_scan(const struct hss_scan *scan, const struct hss_tally *tally)
{
    json_t *object = json_pack("{sI sI}", "images", (json_int_t)tally->images, "planes",
                               (json_int_t)tally->planes);
    const struct hss_frame *first = NULL;
    enum hss_reference_kind reference = HSS_REFERENCE_NONE;
    for (size_t i = 0; i < scan->frame_count; i++) {
        const struct hss_frame *frame = scan->frames[i];
        first = first || !frame->started ? first : frame;
        if (frame->started && frame->reference > reference)
            reference = frame->reference;
    }
    if (first)
        describe_frame(object, first);
    bool has_gaps = tally->acceleration > 1 && scan->options->undersample.acceleration == 0;
    json_object_update_new(object, json_pack("{sI sI ss ss? so sI}", "acquisitions",
                                             (json_int_t)scan->acquisitions, "skipped",
                                             (json_int_t)scan->skipped, "reference",
                                             reference_names[has_gaps ? reference : 0], "groups",
                                             tally->groups ? hss_groups_names[tally->groups] : NULL,
                                             "acceleration", hss_json_figure(tally->acceleration),
                                             "memory_bytes", (json_int_t)tally->memory_bytes));
    return object;
}

void hss_summarise(json_t *summary, const struct hss_stores *stores, const struct hss_tally *tally,
                   bool noise_is_kept)
{
    json_object_set_new(summary, "warnings", json_copy(stores->scan.warnings));
    const struct hss_noise *noise = stores->journal ? hss_journal_noise(stores->journal) : NULL;
    if (!noise)
        return;
    json_object_set_new(summary, "scan", describe_scan(&stores->scan, tally));
    json_object_set_new(summary, "noise",
                        json_pack("{ss sI sb}", "source", noise_names[noise->source], "samples",
                                  (json_int_t)noise->samples, "kept", noise_is_kept));
}
