/* Hu, Zhu, Zhong and Liu, Hankel Subspace Self-Supervised Learning for Parallel MRI Reconstruction
 * (arXiv:2610.11560), with the settings of the authors' demo. docs/paper.md describes it.
 *
 * Positions outside the scanned extent are unknown like the missing ones, but are not written back.
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "hssrecon/clock.h"
#include "hssrecon/fft.h"
#include "recon/method.h"
#include "recon/paper/solver.h"
#include "recon/paper/training.h"

#define WINDOW ((size_t)3)
#define PERCENTILE 0.99
#define LEARNING_SHARE 0.99

struct scaled {
    struct hss_hankel shape;
    double scale;
    float complex *packed; /* divided by the scale */
};

static int compare_doubles(const void *a, const void *b)
{
    double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

/* The 99th percentile of the zero-filled image. `coil_images` is scratch. */
static bool find_scale(const struct hss_kspace *kspace, float complex *coil_images, double *scale,
                       struct hss_error *error)
{
    size_t pixels = kspace->rows * kspace->columns;
    memcpy(coil_images, kspace->values, kspace->coils * pixels * sizeof *coil_images);
    double *power = hss_alloc(pixels, sizeof *power, error);
    bool ok = power && hss_fft_centred_2d(coil_images, kspace->coils, kspace->rows, kspace->columns,
                                          HSS_FFT_INVERSE, error);
    if (!ok)
        goto out;
    for (size_t coil = 0; coil < kspace->coils; coil++) {
        for (size_t i = 0; i < pixels; i++) {
            double complex value = coil_images[coil * pixels + i];
            power[i] += creal(conj(value) * value);
        }
    }
    qsort(power, pixels, sizeof *power, compare_doubles);
    double rank = PERCENTILE * (double)(pixels - 1), part = rank - floor(rank);
    *scale = (1 - part) * sqrt(power[(size_t)rank]) + part * sqrt(power[(size_t)ceil(rank)]);
    /* An image of a few bright points may have nothing but rounding at the percentile. */
    *scale = fmax(*scale, 1e-4 * sqrt(power[pixels - 1]));
    if (*scale == 0)
        ok = hss_fail(error, HSS_UNRECOVERABLE, "method paper has no signal to learn from");
out:
    free(power);
    return ok;
}

static bool prepare(const struct hss_kspace *kspace, const struct hss_recon_settings *settings,
                    struct scaled *scaled, struct hss_error *error)
{
    scaled->shape = hss_hankel_of(kspace, settings->window ? settings->window : WINDOW);
    if (!hss_hankel_check(&scaled->shape, error))
        return false;
    size_t ranks = (size_t)settings->structural_rank + settings->innovation_rank;
    size_t area = scaled->shape.window * scaled->shape.window;
    if (hss_hankel_features(&scaled->shape) < ranks)
        return hss_fail(error, HSS_UNSUPPORTED,
                        "method paper needs at least %zu coils for ranks that sum to %zu, and this "
                        "scan has %zu",
                        (ranks + area - 1) / area, ranks, kspace->coils);
    scaled->packed =
        hss_alloc_uncleared(hss_hankel_values(&scaled->shape), sizeof *scaled->packed, error);
    if (!scaled->packed || !find_scale(kspace, scaled->packed, &scaled->scale, error))
        return false;
    hss_hankel_pack(&scaled->shape, kspace->values, 1 / scaled->scale, scaled->packed);
    return true;
}

static bool solve(struct hss_kspace *kspace, const struct scaled *data, const float complex *matrix,
                  const struct hss_training *training, struct hss_plane_report *report,
                  struct hss_error *error)
{
    const struct hss_recon_settings *settings = training->settings;
    double start = hss_clock_steady();
    struct hss_solver solver = {0};
    uint8_t *acquired = hss_alloc(kspace->rows, kspace->columns, error);
    bool ok = acquired && hss_solver_alloc(&solver, &data->shape, data->packed, settings, error);
    if (!ok)
        goto out;
    for (size_t i = 0; i < kspace->rows * kspace->columns; i++)
        acquired[i] = kspace->mask[i] == HSS_SAMPLE_ACQUIRED;
    solver.problem.monitor = training->monitor;
    solver.problem.stage = "solving";
    solver.problem.from = LEARNING_SHARE;
    solver.problem.to = 1;
    hss_solver_pose(&solver, matrix, acquired);
    ok = hss_solver_run(&solver, settings->deploy_steps, error);
    report->iterations = solver.cg.steps;
    /* The bound needs the true residual, from which CG's running one drifts. */
    ok = ok && hss_solver_run(&solver, 0, error);
    report->residual = data->scale * solver.cg.last_residual;
    report->error_bound = report->residual / settings->lambda_ridge;
    hss_hankel_unpack(&data->shape, solver.solution, data->scale, kspace->mask, kspace->values);
    report->solve_seconds = hss_clock_steady() - start;
out:
    hss_solver_free(&solver);
    free(acquired);
    return ok;
}

static bool run(struct hss_plane *plane, const struct hss_recon_settings *settings,
                const struct hss_monitor *monitor, struct hss_plane_report *report,
                struct hss_error *error)
{
    struct scaled data = {0}, reference = {0};
    float complex *matrix = NULL;
    bool separate = plane->reference.values != NULL;
    bool ok = prepare(&plane->data, settings, &data, error) &&
              (!separate || prepare(&plane->reference, settings, &reference, error));
    if (!ok)
        goto out;
    const struct scaled *teacher = separate ? &reference : &data;
    struct hss_training training = {
        .kspace = separate ? &plane->reference : &plane->data,
        .shape = &teacher->shape,
        .measured = teacher->packed,
        .settings = settings,
        .monitor = monitor,
        .share_of_work = LEARNING_SHARE,
    };
    size_t features = hss_hankel_features(&data.shape);
    matrix = hss_alloc(features * features, sizeof *matrix, error);
    ok = matrix && hss_train(&training, matrix, report, error) &&
         solve(&plane->data, &data, matrix, &training, report, error);
out:
    free(matrix);
    free(reference.packed);
    free(data.packed);
    return ok;
}

static size_t memory(size_t coils, size_t rows, size_t columns,
                     const struct hss_recon_settings *settings)
{
    size_t window = settings->window ? settings->window : WINDOW;
    struct hss_hankel shape = {coils, rows, columns, window};
    size_t features = hss_hankel_features(&shape);
    return hss_train_memory(&shape, settings) +
           (2 * hss_hankel_values(&shape) + features * features) * sizeof(float complex);
}

const struct hss_method_ops hss_paper_ops = {run, memory};
