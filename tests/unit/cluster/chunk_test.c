#include "cluster/chunk.h"

#include <math.h>
#include <string.h>

#include "hssrecon/memory.h"
#include "unit/cluster/planes.h"

#define ROOM 8192

static size_t count_kind(const struct hss_kspace *kspace, enum hss_sample kind)
{
    size_t count = 0;
    for (size_t i = 0; i < kspace->rows * kspace->columns; i++)
        count += kspace->mask[i] == kind;
    return count;
}

/* Returns the bytes that it took, but for the chunks' spans. */
static size_t transfer(const struct hss_kspace *from, struct hss_kspace *to, enum hss_sample kind,
                       size_t room)
{
    uint8_t bytes[ROOM];
    size_t total = 0, length;
    struct hss_span sent = {0}, received;
    for (; (length = hss_chunk_pack(from, kind, &sent, bytes, room)) > 0;
         sent.first += sent.count) {
        assert_true(length <= room && hss_chunk_unpack(to, kind, &received, bytes, length));
        assert_memory_equal(&sent, &received, sizeof sent);
        total += length - sizeof sent;
    }
    assert_same_kspace(from, to);
    return total;
}

static void a_plane_goes_out_and_back_exactly_in_the_fewest_bytes(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 200; seed++) {
        struct hss_kspace owned = random_kspace(seed), copy;
        struct hss_random random = {~seed};
        struct hss_error error;
        require_ok(hss_kspace_alloc(&copy, owned.coils, owned.rows, owned.columns, &error));
        size_t room = 57 + hss_random_below(&random, 400);
        size_t position_bytes = owned.coils * sizeof *owned.values;
        assert_int_equal(transfer(&owned, &copy, HSS_SAMPLE_ACQUIRED, room),
                         owned.rows * owned.columns +
                             count_kind(&owned, HSS_SAMPLE_ACQUIRED) * position_bytes);
        fill_kind(&copy, HSS_SAMPLE_MISSING, &random);
        assert_int_equal(transfer(&copy, &owned, HSS_SAMPLE_MISSING, room),
                         count_kind(&owned, HSS_SAMPLE_MISSING) * position_bytes);
        hss_kspace_free(&owned);
        hss_kspace_free(&copy);
    }
}

static void damaged_chunks_are_refused(void **state)
{
    (void)state;
    struct hss_kspace kspace = random_kspace(1);
    struct hss_span span = {0};
    uint8_t sound[ROOM] = {0}, bytes[ROOM];
    size_t length = hss_chunk_pack(&kspace, HSS_SAMPLE_ACQUIRED, &span, sound, ROOM);
    for (size_t other = 0; other < ROOM; other++)
        assert_int_equal(hss_chunk_unpack(&kspace, HSS_SAMPLE_ACQUIRED, &span, sound, other),
                         other == length);

    const struct {
        size_t offset, size;
        const void *bytes;
    } faults[] = {
        {0, sizeof span, &(struct hss_span){1, span.count}},
        {0, sizeof span, &(struct hss_span){1, UINT64_MAX}},
        {0, sizeof span, &(struct hss_span){UINT64_MAX, 2}},
        {sizeof span, 1, &(uint8_t){HSS_SAMPLE_OUTSIDE + 1}},
        {length - sizeof(float), sizeof(float), &(float){NAN}},
    };
    for (size_t i = 0; i < HSS_COUNT(faults); i++) {
        memcpy(bytes, sound, ROOM);
        memcpy(bytes + faults[i].offset, faults[i].bytes, faults[i].size);
        assert_false(hss_chunk_unpack(&kspace, HSS_SAMPLE_ACQUIRED, &span, bytes, length));
    }
    hss_kspace_free(&kspace);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_plane_goes_out_and_back_exactly_in_the_fewest_bytes),
        cmocka_unit_test(damaged_chunks_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
