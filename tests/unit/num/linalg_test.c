#include "num/linalg.h"
#include "unit/recon/lift.h"

enum {
    SIZE = 11,
    CELLS = SIZE * SIZE
};

static void multiply(const float complex *a, const float complex *b, enum hss_matrix_form form,
                     float complex *product)
{
    hss_matrix_multiply(SIZE, SIZE, SIZE, (struct hss_factor){a, SIZE, HSS_MATRIX_AS_IS},
                        (struct hss_factor){b, SIZE, form}, 0, product, SIZE);
}

static void set_positive_definite(float complex matrix[CELLS])
{
    struct hss_random random = {1};
    float complex factor[CELLS];
    for (size_t i = 0; i < CELLS; i++)
        factor[i] = random_complex(&random) + (i % (SIZE + 1) == 0 ? 8 : 0);
    multiply(factor, factor, HSS_MATRIX_ADJOINT, matrix);
}

/* With no values, the identity. */
static void assert_diagonal(const float complex matrix[CELLS], const float *values)
{
    float complex wanted[CELLS] = {0};
    for (size_t i = 0; i < SIZE; i++)
        wanted[i * (SIZE + 1)] = values ? values[i] : 1;
    assert_true(relative_error(matrix, wanted, CELLS) < 1e-4);
}

static void inverses_and_eigenvectors_diagonalise(void **state)
{
    (void)state;
    struct hss_error error;
    float complex matrix[CELLS], other[CELLS], half[CELLS], whole[CELLS];
    float values[SIZE];
    set_positive_definite(matrix);

    require_ok(hss_matrix_invert(memcpy(other, matrix, sizeof other), SIZE, &error));
    multiply(other, matrix, HSS_MATRIX_AS_IS, whole);
    assert_diagonal(whole, NULL);

    require_ok(hss_matrix_inverse_cholesky(memcpy(other, matrix, sizeof other), SIZE, &error));
    multiply(other, matrix, HSS_MATRIX_AS_IS, half);
    multiply(half, other, HSS_MATRIX_ADJOINT, whole);
    assert_diagonal(whole, NULL);

    require_ok(hss_matrix_eigen(memcpy(other, matrix, sizeof other), SIZE, values, &error));
    multiply(other, matrix, HSS_MATRIX_AS_IS, half);
    multiply(half, other, HSS_MATRIX_ADJOINT, whole);
    assert_diagonal(whole, values);
    assert_true(values[0] > values[SIZE - 1]);
}

static void an_indefinite_matrix_is_refused(void **state)
{
    (void)state;
    struct hss_error error;
    float complex matrix[] = {1, 2, 2, 1};
    assert_false(hss_matrix_invert(matrix, 2, &error));
    assert_int_equal(error.code, HSS_UNRECOVERABLE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(inverses_and_eigenvectors_diagonalise),
        cmocka_unit_test(an_indefinite_matrix_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
