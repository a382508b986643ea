#include "cluster/chunk.h"

#include <math.h>
#include <string.h>

#include "unit/cluster/planes.h"

#define ROOM 8192

static size_t count_kind(const struct hss_kspace *kspace, enum hss_sample kind)
{
    size_t count = 0;
    for (size_t i = 0; i < kspace->rows * kspace->columns; i++)
        count += kspace->mask[i] == kind;
    return count;
}

static void a_plane_goes_out_and_back_exactly_in_the_fewest_bytes(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 200; seed++) {
        struct hss_kspace owned = random_kspace(seed), copy;
        struct hss_random random = {~seed};
        struct hss_error error;
        require_ok(hss_kspace_alloc(&copy, owned.coils, owned.rows, owned.columns, &error));
        uint8_t bytes[ROOM];
        size_t room = 41 + hss_random_below(&random, 400), out = 0, back = 0;
        struct hss_span span;
        for (size_t i = 0; (span = hss_chunk_span(&owned, i, room)).count > 0; i += span.count) {
            size_t length = hss_chunk_pack_acquired(&owned, span, bytes);
            assert_true(length <= room && hss_chunk_unpack_acquired(&copy, span, bytes, length));
            out += length;
        }
        assert_same_kspace(&owned, &copy);

        fill_kind(&copy, HSS_SAMPLE_MISSING, &random);
        for (size_t i = 0; (span = hss_chunk_span(&copy, i, room)).count > 0; i += span.count) {
            size_t length = hss_chunk_pack_estimated(&copy, span, bytes);
            assert_true(length <= room && hss_chunk_unpack_estimated(&owned, span, bytes, length));
            back += length;
        }
        assert_same_kspace(&owned, &copy);

        size_t position_bytes = owned.coils * sizeof *owned.values;
        assert_int_equal(out, owned.rows * owned.columns +
                                  count_kind(&owned, HSS_SAMPLE_ACQUIRED) * position_bytes);
        assert_int_equal(back, count_kind(&owned, HSS_SAMPLE_MISSING) * position_bytes);
        hss_kspace_free(&owned);
        hss_kspace_free(&copy);
    }
}

static void damaged_chunks_are_refused(void **state)
{
    (void)state;
    struct hss_kspace kspace = random_kspace(1);
    struct hss_span all = hss_chunk_span(&kspace, 0, ROOM);
    uint8_t bytes[ROOM] = {0};
    size_t length = hss_chunk_pack_acquired(&kspace, all, bytes);
    assert_false(hss_chunk_unpack_acquired(&kspace, all, bytes, 1));
    assert_false(hss_chunk_unpack_acquired(&kspace, all, bytes, length - 1));
    assert_false(hss_chunk_unpack_acquired(&kspace, all, bytes, length + 8));
    bytes[0] = HSS_SAMPLE_OUTSIDE + 1;
    assert_false(hss_chunk_unpack_acquired(&kspace, all, bytes, length));

    length = hss_chunk_pack_estimated(&kspace, all, bytes);
    assert_true(hss_chunk_unpack_estimated(&kspace, all, bytes, length));
    memcpy(bytes + length - sizeof(float), &(float){NAN}, sizeof(float));
    assert_false(hss_chunk_unpack_estimated(&kspace, all, bytes, length));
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
