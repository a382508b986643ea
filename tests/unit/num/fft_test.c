#include "hssrecon/fft.h"
#include "unit/recon/lift.h"

static void check_against_the_sum(size_t outer, size_t length, size_t inner,
                                  enum hss_fft_direction direction)
{
    struct hss_error error;
    struct hss_random random = {length};
    size_t count = outer * length * inner, centre = length / 2;
    float complex *values = cleared(count, sizeof *values),
                  *wanted = cleared(count, sizeof *wanted);
    for (size_t i = 0; i < count; i++)
        values[i] = random_complex(&random);
    for (size_t i = 0; i < count; i++) {
        size_t k = i / inner % length;
        for (size_t n = 0; n < length; n++) {
            double turns = ((double)k - centre) * ((double)n - centre) / length;
            wanted[i] +=
                values[i + (n - k) * inner] * cexp(2 * M_PI * I * direction * turns) / sqrt(length);
        }
    }
    require_ok(hss_fft_centred(values, outer, length, inner, direction, &error));
    assert_true(relative_error(values, wanted, count) < 1e-5);
    free(wanted);
    free(values);
}

static void the_centred_transform_is_the_centred_sum(void **state)
{
    (void)state;
    static const size_t shapes[][3] = {{3, 16, 1}, {19, 7, 1}, {2, 13, 21}, {5, 48, 3}, {2, 1, 4}};
    for (size_t i = 0; i < HSS_COUNT(shapes); i++) {
        check_against_the_sum(shapes[i][0], shapes[i][1], shapes[i][2], HSS_FFT_FORWARD);
        check_against_the_sum(shapes[i][0], shapes[i][1], shapes[i][2], HSS_FFT_INVERSE);
    }
}

static void quick_sizes_are_near_and_whole_multiples(void **state)
{
    (void)state;
    for (size_t size = 64; size < 3000; size++) {
        size_t quick = hss_fft_quick_size(size, 16);
        assert_int_equal(quick % 16, 0);
        assert_in_range(quick, size, size * 4 / 3);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_centred_transform_is_the_centred_sum),
        cmocka_unit_test(quick_sizes_are_near_and_whole_multiples),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
