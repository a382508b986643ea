#include "num/linalg.h"

#include <cblas.h>
#include <lapacke.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>

#include "hssrecon/memory.h"

/* OpenBLAS has a fixed table of buffers, and ends the process when callers exhaust it. */
#define MOST_CALLERS 32

static pthread_once_t once = PTHREAD_ONCE_INIT;
static sem_t free_places;

/* Only OpenBLAS's threaded builds have this, and their headers leave it out. */
extern int blas_thread_shutdown_(void) __attribute__((weak));

static void set_up(void)
{
    openblas_set_num_threads(1);
    /* The threads that it started on loading would spin for a tenth of a second, on our cores. */
    if (blas_thread_shutdown_)
        blas_thread_shutdown_();
    sem_init(&free_places, 0, MOST_CALLERS);
}

static void enter(void)
{
    pthread_once(&once, set_up);
    while (sem_wait(&free_places) != 0)
        continue;
}

static void leave(void)
{
    sem_post(&free_places);
}

static enum CBLAS_TRANSPOSE form(struct hss_factor factor)
{
    return factor.form == HSS_MATRIX_ADJOINT ? CblasConjTrans : CblasNoTrans;
}

void hss_matrix_multiply(size_t rows, size_t columns, size_t inner, struct hss_factor a,
                         struct hss_factor b, float keep, float complex *product, size_t stride)
{
    const float complex one = 1, kept = keep;
    enter();
    cblas_cgemm(CblasRowMajor, form(a), form(b), (int)rows, (int)columns, (int)inner, &one,
                a.values, (int)a.stride, b.values, (int)b.stride, &kept, product, (int)stride);
    leave();
}

/* OpenBLAS's cgemv reads past its input, so LAPACK works on copies with a spare column. It takes a
 * row-major Hermitian matrix for its conjugate, and its upper triangle is our lower one. */
static float complex *padded_copy(const float complex *matrix, size_t size, struct hss_error *error)
{
    float complex *copy = hss_alloc(size * (size + 1) + 8, sizeof *copy, error);
    return copy ? memcpy(copy, matrix, size * size * sizeof *copy) : NULL;
}

/* Inverts the Cholesky factor, or with `whole` the matrix. Sets the lower triangle only. */
static bool invert_lower(float complex *matrix, size_t size, bool whole, struct hss_error *error)
{
    float complex *copy = padded_copy(matrix, size, error);
    if (!copy)
        return false;
    int n = (int)size;
    enter();
    int status = LAPACKE_cpotrf_work(LAPACK_COL_MAJOR, 'U', n, copy, n);
    if (status == 0)
        status = whole ? LAPACKE_cpotri_work(LAPACK_COL_MAJOR, 'U', n, copy, n)
                       : LAPACKE_ctrtri_work(LAPACK_COL_MAJOR, 'U', 'N', n, copy, n);
    leave();
    for (size_t row = 0; row < size; row++) {
        for (size_t column = 0; column <= row; column++) {
            matrix[column * size + row] = whole ? conjf(copy[row * size + column]) : 0;
            matrix[row * size + column] = copy[row * size + column];
        }
    }
    free(copy);
    return status == 0 || hss_fail(error, HSS_UNRECOVERABLE, "a matrix is not positive definite");
}

bool hss_matrix_invert(float complex *matrix, size_t size, struct hss_error *error)
{
    return invert_lower(matrix, size, true, error);
}

bool hss_matrix_inverse_cholesky(float complex *matrix, size_t size, struct hss_error *error)
{
    return invert_lower(matrix, size, false, error);
}

bool hss_matrix_eigen(float complex *matrix, size_t size, float *values, struct hss_error *error)
{
    size_t work_size = size * size + 66 * size + 64, real_size = 2 * size * size + 5 * size + 1;
    size_t integer_size = 5 * size + 3, spare = size + 8;
    float complex *copy = padded_copy(matrix, size, error);
    float complex *work = hss_alloc(work_size + spare, sizeof *work, error);
    float *real_work = hss_alloc(real_size + spare, sizeof *real_work, error);
    float *ascending = hss_alloc(size + spare, sizeof *ascending, error);
    int *integer_work = hss_alloc(integer_size, sizeof *integer_work, error);
    bool ok = copy && work && real_work && ascending && integer_work;
    if (!ok)
        goto out;

    int n = (int)size;
    enter();
    int status =
        LAPACKE_cheevd_work(LAPACK_COL_MAJOR, 'V', 'L', n, copy, n, ascending, work, (int)work_size,
                            real_work, (int)real_size, integer_work, (int)integer_size);
    leave();
    ok = status == 0 || hss_fail(error, HSS_UNRECOVERABLE, "eigenvalues did not converge");
    for (size_t i = 0; ok && i < size; i++) {
        values[i] = ascending[size - 1 - i];
        memcpy(matrix + i * size, copy + (size - 1 - i) * size, size * sizeof *matrix);
    }
out:
    free(integer_work);
    free(ascending);
    free(real_work);
    free(work);
    free(copy);
    return ok;
}
