#include "cluster/seats.h"

#include "unit/unit.h"

#define MEMORY 100

static struct hss_seats *create(size_t workers)
{
    struct hss_error error;
    struct hss_seats *seats = hss_seats_create(workers, MEMORY, &error);
    require_ok(seats);
    return seats;
}

static void finish(struct hss_seats *seats, struct hss_seat *taken, size_t count)
{
    for (size_t i = 0; i < count; i++)
        hss_seats_leave(seats, &taken[i]);
    hss_seats_destroy(seats);
}

static void a_busy_node_draws_only_more_urgent_planes(void **state)
{
    (void)state;
    struct hss_seats *seats = create(1);
    struct hss_seat taken[2];
    assert_true(hss_seats_take(seats, &taken[0], HSS_PRIORITY_NORMAL));
    assert_false(hss_seats_await_vacancy(seats, HSS_PRIORITY_BATCH, 0));
    assert_false(hss_seats_take(seats, &taken[1], HSS_PRIORITY_NORMAL));
    assert_true(hss_seats_take(seats, &taken[1], HSS_PRIORITY_URGENT));
    assert_false(hss_seats_await_vacancy(seats, HSS_PRIORITY_URGENT, 0));
    finish(seats, taken, 2);
}

static void the_next_plane_is_drawn_as_one_ends_but_none_pile_up(void **state)
{
    (void)state;
    struct hss_seats *seats = create(1);
    struct hss_seat taken[3];
    for (size_t i = 0; i < 3; i++) {
        assert_true(hss_seats_take(seats, &taken[i], HSS_PRIORITY_NORMAL));
        assert_false(hss_seats_await_vacancy(seats, HSS_PRIORITY_NORMAL, 0));
        hss_seats_nearly_free(seats, &taken[i]);
    }
    assert_false(hss_seats_await_vacancy(seats, HSS_PRIORITY_NORMAL, 0));
    finish(seats, taken, 3);
}

static void a_batch_plane_gives_up_memory_only_if_that_helps_an_urgent_one(void **state)
{
    (void)state;
    struct hss_seats *seats = create(4);
    struct hss_seat taken[3], *urgent = &taken[0], *waiting = &taken[1], *batch = &taken[2];
    assert_true(hss_seats_take(seats, batch, HSS_PRIORITY_BATCH));
    assert_true(hss_seats_take(seats, urgent, HSS_PRIORITY_URGENT));
    assert_true(hss_seats_take(seats, waiting, HSS_PRIORITY_URGENT));
    assert_true(hss_seats_reserve(seats, batch, 50, 0) && hss_seats_reserve(seats, urgent, 40, 0));
    assert_false(hss_seats_is_in_the_way(seats, batch));

    assert_false(hss_seats_reserve(seats, waiting, 61, 0));
    assert_false(hss_seats_is_in_the_way(seats, batch));
    assert_false(hss_seats_await_vacancy(seats, HSS_PRIORITY_BATCH, 0));
    assert_false(hss_seats_reserve(seats, waiting, 60, 0));
    assert_true(hss_seats_is_in_the_way(seats, batch));
    assert_false(hss_seats_is_in_the_way(seats, urgent));

    hss_seats_leave(seats, batch);
    assert_true(hss_seats_reserve(seats, waiting, 60, 0));
    finish(seats, taken, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_busy_node_draws_only_more_urgent_planes),
        cmocka_unit_test(the_next_plane_is_drawn_as_one_ends_but_none_pile_up),
        cmocka_unit_test(a_batch_plane_gives_up_memory_only_if_that_helps_an_urgent_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
