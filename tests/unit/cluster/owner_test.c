#include "cluster/owner.h"

#include <string.h>

#include "cluster/chunk.h"
#include "hssrecon/memory.h"
#include "unit/cluster/planes.h"

#define ROOM 8192
#define SEED 7
#define NUMBER 12
#define LAPSE_NEVER 1e9
#define LAPSE_AT_ONCE 0

struct bench {
    struct hss_owner *owner;
    struct hss_plane plane;
    struct hss_offer *offer;
    struct hss_outcome outcome;
    uint8_t answer[ROOM];
    size_t answer_length;
};

static void begin(struct bench *bench, double claim_seconds)
{
    struct hss_error error;
    *bench = (struct bench){.plane.data = random_kspace(SEED)};
    require_ok(bench->owner = hss_owner_create(claim_seconds, &error));
    require_ok(bench->offer = hss_offer_begin(bench->owner, NUMBER, &bench->plane,
                                              &hss_recon_defaults, &error));
}

static void clean_up(struct bench *bench)
{
    hss_owner_destroy(bench->owner);
    hss_kspace_free(&bench->plane.data);
}

static enum hss_verdict send_call(struct bench *bench, struct hss_call call, const void *body,
                                  size_t length)
{
    uint8_t bytes[sizeof call + ROOM];
    memcpy(bytes, &call, sizeof call);
    memcpy(bytes + sizeof call, body, length);
    bench->answer_length =
        hss_owner_answer(bench->owner, bytes, sizeof call + length, bench->answer, ROOM);
    uint64_t verdict;
    memcpy(&verdict, bench->answer, sizeof verdict);
    return (enum hss_verdict)verdict;
}

static enum hss_verdict call_with(struct bench *bench, enum hss_verb verb, uint64_t claim,
                                  const void *body, size_t length)
{
    return send_call(bench, (struct hss_call){.verb = verb, .plane = NUMBER, .claim = claim}, body,
                     length);
}

static enum hss_verdict call(struct bench *bench, enum hss_verb verb, uint64_t claim)
{
    static const union {
        struct hss_outcome outcome;
        struct hss_stage stage;
    } blank;
    size_t length = verb == HSS_VERB_FINISH ? sizeof blank.outcome : sizeof blank.stage;
    return call_with(bench, verb, claim, &blank, length);
}

/* Each holder comes to another result. */
static struct hss_kspace solution(uint64_t claim)
{
    struct hss_kspace kspace = random_kspace(SEED);
    fill_kind(&kspace, HSS_SAMPLE_MISSING, &(struct hss_random){claim});
    return kspace;
}

static enum hss_verdict write_solution(struct bench *bench, uint64_t claim)
{
    struct hss_kspace kspace = solution(claim);
    uint8_t bytes[ROOM];
    size_t length = hss_chunk_pack(&kspace, HSS_SAMPLE_MISSING, &(struct hss_span){0}, bytes, ROOM);
    hss_kspace_free(&kspace);
    return call_with(bench, HSS_VERB_WRITE, claim, bytes, length);
}

static void assert_plane_is(const struct bench *bench, struct hss_kspace expected)
{
    assert_same_kspace(&bench->plane.data, &expected);
    hss_kspace_free(&expected);
}

static void a_result_delivered_twice_is_stored_once(void **state)
{
    (void)state;
    struct bench bench;
    begin(&bench, LAPSE_AT_ONCE);
    assert_int_equal(call(&bench, HSS_VERB_CLAIM, 1), HSS_VERDICT_GO);
    assert_int_equal(write_solution(&bench, 1), HSS_VERDICT_GO);
    assert_int_equal(call(&bench, HSS_VERB_CLAIM, 2), HSS_VERDICT_GO);
    assert_int_equal(write_solution(&bench, 2), HSS_VERDICT_GO);
    assert_int_equal(write_solution(&bench, 2), HSS_VERDICT_GO);
    assert_int_equal(write_solution(&bench, 1), HSS_VERDICT_TAKEN);
    assert_int_equal(call(&bench, HSS_VERB_FINISH, 1), HSS_VERDICT_TAKEN);
    for (int delivery = 0; delivery < 2; delivery++)
        assert_int_equal(call(&bench, HSS_VERB_FINISH, 2), HSS_VERDICT_GONE);
    assert_int_equal(call(&bench, HSS_VERB_CLAIM, 3), HSS_VERDICT_GONE);
    assert_int_equal(write_solution(&bench, 3), HSS_VERDICT_GONE);

    assert_true(hss_offer_end(bench.offer, &bench.outcome));
    assert_int_equal(bench.outcome.error.code, HSS_OK);
    assert_int_equal(hss_owner_planes_sent(bench.owner), 1);
    assert_plane_is(&bench, solution(2));
    clean_up(&bench);
}

static void a_live_holder_keeps_the_plane_until_it_lets_go(void **state)
{
    (void)state;
    struct bench bench;
    begin(&bench, LAPSE_NEVER);
    assert_int_equal(call(&bench, HSS_VERB_CLAIM, 1), HSS_VERDICT_GO);
    assert_int_equal(call(&bench, HSS_VERB_CLAIM, 2), HSS_VERDICT_TAKEN);
    struct hss_stage stage = {0.25, "learn\n"};
    call_with(&bench, HSS_VERB_PROGRESS, 1, &stage, sizeof stage);
    struct hss_offer_news news = hss_offer_wait(bench.offer, true, 0);
    assert_true(news.held && news.fraction == 0.25);
    assert_string_equal(news.stage, "learn?");

    assert_int_equal(write_solution(&bench, 1), HSS_VERDICT_GO);
    call(&bench, HSS_VERB_RELEASE, 1);
    assert_int_equal(call(&bench, HSS_VERB_CLAIM, 2), HSS_VERDICT_GO);
    assert_null(hss_owner_lend(bench.owner, NUMBER, 1));
    assert_ptr_equal(hss_owner_lend(bench.owner, NUMBER, 2), &bench.plane);
    assert_plane_is(&bench, random_kspace(SEED));
    call(&bench, HSS_VERB_RELEASE, 2);
    assert_false(hss_offer_end(bench.offer, &bench.outcome));
    assert_int_equal(call(&bench, HSS_VERB_CLAIM, 3), HSS_VERDICT_GONE);
    clean_up(&bench);
}

static void a_plane_that_loses_every_holder_runs_alone_and_then_fails(void **state)
{
    (void)state;
    struct bench bench;
    begin(&bench, LAPSE_AT_ONCE);
    for (uint64_t holder = 1; holder <= HSS_MOST_LOST_HOLDERS; holder++) {
        assert_int_equal(call(&bench, HSS_VERB_CLAIM, holder), HSS_VERDICT_GO);
        struct hss_order order;
        struct hss_error error;
        require_ok(hss_order_read(&order, bench.answer + sizeof(uint64_t),
                                  bench.answer_length - sizeof(uint64_t), &error));
        assert_int_equal(order.alone, holder > 2);
        assert_int_equal(call(&bench, HSS_VERB_READ, holder), HSS_VERDICT_GO);
    }
    assert_int_equal(call(&bench, HSS_VERB_CLAIM, 99), HSS_VERDICT_GONE);
    assert_true(hss_offer_end(bench.offer, &bench.outcome));
    assert_int_equal(bench.outcome.error.code, HSS_CRASHED);
    clean_up(&bench);
}

static void releases_and_broker_outages_are_not_losses(void **state)
{
    (void)state;
    struct bench bench;
    begin(&bench, LAPSE_AT_ONCE);
    for (uint64_t holder = 1; holder < 4 * HSS_MOST_LOST_HOLDERS; holder++) {
        assert_int_equal(call(&bench, HSS_VERB_CLAIM, holder), HSS_VERDICT_GO);
        call(&bench, HSS_VERB_READ, holder);
        if (holder % 2)
            call(&bench, HSS_VERB_RELEASE, holder);
        else
            hss_offer_wait(bench.offer, false, 0);
    }
    assert_false(hss_offer_end(bench.offer, &bench.outcome));
    clean_up(&bench);
}

static void a_result_with_samples_left_out_fails_the_plane(void **state)
{
    (void)state;
    struct bench bench;
    begin(&bench, LAPSE_AT_ONCE);
    call(&bench, HSS_VERB_CLAIM, 1);
    write_solution(&bench, 1);
    call(&bench, HSS_VERB_CLAIM, 2);
    call(&bench, HSS_VERB_FINISH, 2);
    assert_true(hss_offer_end(bench.offer, &bench.outcome));
    assert_int_equal(bench.outcome.error.code, HSS_MALFORMED);
    clean_up(&bench);
}

static void random_calls_never_change_a_measurement(void **state)
{
    (void)state;
    struct hss_random random = {1};
    for (int round = 0; round < 3000; round++) {
        struct bench bench;
        begin(&bench, LAPSE_NEVER);
        call(&bench, HSS_VERB_CLAIM, 1);
        uint8_t body[sizeof(struct hss_outcome)];
        for (size_t i = 0; i < sizeof body; i++)
            body[i] = (uint8_t)hss_random_next(&random);
        struct hss_span span = {hss_random_next(&random) >> hss_random_below(&random, 64), 1};
        if (round % 2)
            memcpy(body, &span, sizeof span);
        const size_t lengths[] = {0, sizeof span + 8 * bench.plane.data.coils,
                                  sizeof(struct hss_stage), sizeof body};
        struct hss_call wild = {hss_random_below(&random, 8), NUMBER, 1, span.first,
                                round % 5 == 0};
        assert_true(send_call(&bench, wild, body, lengths[hss_random_below(&random, 4)]) <
                    HSS_VERDICT_SILENT);
        if (hss_offer_end(bench.offer, &bench.outcome))
            assert_int_equal(bench.outcome.error.code, HSS_MALFORMED);
        fill_kind(&bench.plane.data, HSS_SAMPLE_MISSING, &(struct hss_random){1});
        assert_plane_is(&bench, solution(1));
        clean_up(&bench);
    }
}

static void orders_out_of_range_are_refused(void **state)
{
    (void)state;
    const struct hss_order sound = {4, 8, 8, .settings = hss_recon_defaults};
    struct hss_order orders[] = {sound, sound, sound, sound, sound}, copy;
    orders[0].coils = 0;
    orders[1].rows = (uint64_t)1 << 40;
    orders[2].reference_rows = 4;
    orders[3].noise_variance = -1;
    orders[4].settings.method = HSS_METHOD_COUNT;
    struct hss_error error;
    require_ok(hss_order_read(&copy, &sound, sizeof sound, &error));
    assert_false(hss_order_read(&copy, &sound, sizeof sound - 1, &error));
    for (size_t i = 0; i < HSS_COUNT(orders); i++)
        assert_false(hss_order_read(&copy, &orders[i], sizeof sound, &error));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_result_delivered_twice_is_stored_once),
        cmocka_unit_test(a_live_holder_keeps_the_plane_until_it_lets_go),
        cmocka_unit_test(a_plane_that_loses_every_holder_runs_alone_and_then_fails),
        cmocka_unit_test(releases_and_broker_outages_are_not_losses),
        cmocka_unit_test(a_result_with_samples_left_out_fails_the_plane),
        cmocka_unit_test(random_calls_never_change_a_measurement),
        cmocka_unit_test(orders_out_of_range_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
