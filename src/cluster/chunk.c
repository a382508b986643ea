#include "cluster/chunk.h"

#include <math.h>
#include <string.h>

#define SAMPLE_BYTES sizeof(float complex)

static size_t mask_bytes(enum hss_sample kind, size_t positions)
{
    return kind == HSS_SAMPLE_ACQUIRED ? positions : 0;
}

static size_t count_fitting(const struct hss_kspace *kspace, enum hss_sample kind, size_t first,
                            size_t room)
{
    size_t end = first, length = sizeof(struct hss_span);
    for (; end < kspace->rows * kspace->columns; end++) {
        length += mask_bytes(kind, 1) + (kspace->mask[end] == kind) * kspace->coils * SAMPLE_BYTES;
        if (length > room)
            break;
    }
    return end - first;
}

static size_t count_kind(const struct hss_kspace *kspace, struct hss_span span,
                         enum hss_sample kind)
{
    size_t count = 0;
    for (size_t i = span.first; i < span.first + span.count; i++)
        count += kspace->mask[i] == kind;
    return count;
}

/* Moves `run`, which starts empty at the span's first position, to the next run of `kind`. */
static bool next_run(const struct hss_kspace *kspace, struct hss_span span, enum hss_sample kind,
                     struct hss_span *run)
{
    size_t end = span.first + span.count, first = run->first + run->count;
    while (first < end && kspace->mask[first] != kind)
        first++;
    size_t last = first;
    while (last < end && kspace->mask[last] == kind)
        last++;
    *run = (struct hss_span){first, last - first};
    return run->count > 0;
}

static float complex *run_values(const struct hss_kspace *kspace, size_t coil, struct hss_span run)
{
    return kspace->values + coil * kspace->rows * kspace->columns + run.first;
}

static size_t pack(const struct hss_kspace *kspace, struct hss_span span, enum hss_sample kind,
                   uint8_t *bytes)
{
    size_t coil_bytes = count_kind(kspace, span, kind) * SAMPLE_BYTES;
    for (struct hss_span run = {span.first, 0}; next_run(kspace, span, kind, &run);) {
        for (size_t coil = 0; coil < kspace->coils; coil++)
            memcpy(bytes + coil * coil_bytes, run_values(kspace, coil, run),
                   run.count * SAMPLE_BYTES);
        bytes += run.count * SAMPLE_BYTES;
    }
    return kspace->coils * coil_bytes;
}

static bool all_finite(const uint8_t *bytes, size_t length)
{
    bool finite = true;
    for (size_t offset = 0; offset < length; offset += sizeof(float)) {
        float value;
        memcpy(&value, bytes + offset, sizeof value);
        finite &= isfinite(value) != 0;
    }
    return finite;
}

static bool unpack(struct hss_kspace *kspace, struct hss_span span, enum hss_sample kind,
                   const uint8_t *bytes, size_t length)
{
    size_t coil_bytes = count_kind(kspace, span, kind) * SAMPLE_BYTES;
    if (length != kspace->coils * coil_bytes || !all_finite(bytes, length))
        return false;
    for (struct hss_span run = {span.first, 0}; next_run(kspace, span, kind, &run);) {
        for (size_t coil = 0; coil < kspace->coils; coil++)
            memcpy(run_values(kspace, coil, run), bytes + coil * coil_bytes,
                   run.count * SAMPLE_BYTES);
        bytes += run.count * SAMPLE_BYTES;
    }
    return true;
}

size_t hss_chunk_pack(const struct hss_kspace *kspace, enum hss_sample kind, struct hss_span *span,
                      uint8_t *bytes, size_t room)
{
    span->count = count_fitting(kspace, kind, span->first, room);
    if (span->count == 0)
        return 0;
    size_t mask_length = mask_bytes(kind, span->count), head = sizeof *span + mask_length;
    memcpy(bytes, span, sizeof *span);
    memcpy(bytes + sizeof *span, kspace->mask + span->first, mask_length);
    return head + pack(kspace, *span, kind, bytes + head);
}

bool hss_chunk_unpack(struct hss_kspace *kspace, enum hss_sample kind, struct hss_span *span,
                      const uint8_t *bytes, size_t length)
{
    if (length < sizeof *span)
        return false;
    memcpy(span, bytes, sizeof *span);
    size_t positions = kspace->rows * kspace->columns;
    if (span->count == 0 || span->first >= positions || span->count > positions - span->first)
        return false;
    size_t mask_length = mask_bytes(kind, span->count), head = sizeof *span + mask_length;
    if (length < head)
        return false;
    for (size_t i = sizeof *span; i < head; i++)
        if (bytes[i] > HSS_SAMPLE_OUTSIDE)
            return false;
    memcpy(kspace->mask + span->first, bytes + sizeof *span, mask_length);
    return unpack(kspace, *span, kind, bytes + head, length - head);
}
