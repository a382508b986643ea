#include "cluster/chunk.h"

#include <math.h>
#include <string.h>

#include "hssrecon/memory.h"

#define SAMPLE_BYTES sizeof(float complex)

struct hss_span hss_chunk_span(const struct hss_kspace *kspace, size_t first, size_t room)
{
    size_t positions = kspace->rows * kspace->columns;
    size_t left = first < positions ? positions - first : 0;
    return (struct hss_span){first, hss_size_min(left, room / (kspace->coils * SAMPLE_BYTES + 1))};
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

size_t hss_chunk_pack_acquired(const struct hss_kspace *kspace, struct hss_span span,
                               uint8_t *bytes)
{
    memcpy(bytes, kspace->mask + span.first, span.count);
    return span.count + pack(kspace, span, HSS_SAMPLE_ACQUIRED, bytes + span.count);
}

size_t hss_chunk_pack_estimated(const struct hss_kspace *kspace, struct hss_span span,
                                uint8_t *bytes)
{
    return pack(kspace, span, HSS_SAMPLE_MISSING, bytes);
}

bool hss_chunk_unpack_acquired(struct hss_kspace *kspace, struct hss_span span,
                               const uint8_t *bytes, size_t length)
{
    if (length < span.count)
        return false;
    for (size_t i = 0; i < span.count; i++)
        if (bytes[i] > HSS_SAMPLE_OUTSIDE)
            return false;
    memcpy(kspace->mask + span.first, bytes, span.count);
    return unpack(kspace, span, HSS_SAMPLE_ACQUIRED, bytes + span.count, length - span.count);
}

bool hss_chunk_unpack_estimated(struct hss_kspace *kspace, struct hss_span span,
                                const uint8_t *bytes, size_t length)
{
    return unpack(kspace, span, HSS_SAMPLE_MISSING, bytes, length);
}
