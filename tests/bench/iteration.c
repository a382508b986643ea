/* Times the parts of one CG iteration of the fast method on one core, each beside its floor: the
 * bare transforms for the encoding, and the bare reading of their operands for the others. */
#include <stdio.h>

#include "hssrecon/clock.h"
#include "hssrecon/evaluate.h"
#include "recon/fast/fast.h"
#include "recon/fast/ridge_kernels.h"
#include "unit/recon/fast/head.h"

#define ROUNDS 15
#define STEPS ((size_t)10)
/* A step reads the solution, the direction, the applied direction, and twice the residual. */
#define VECTORS_HELD 4
#define VECTOR_READS 5

enum part {
    ENCODING,
    RIDGE,
    VECTORS,
    PARTS
};

struct stopwatch {
    struct hss_system *system;
    double seconds[PARTS];
};

static double timed_apply(void *context, const float *in, float *out)
{
    struct stopwatch *watch = context;
    const float complex *images = (const float complex *)in;
    double start = hss_clock_steady();
    hss_encoding_normal(watch->system->encoding, images, (float complex *)out);
    double middle = hss_clock_steady();
    double product = hss_ridge_add(watch->system->ridge, watch->system->strength, 1, images,
                                   (float complex *)out);
    watch->seconds[ENCODING] += (middle - start) / STEPS;
    watch->seconds[RIDGE] += (hss_clock_steady() - middle) / STEPS;
    return product;
}

static struct stopwatch time_step(struct hss_system *system)
{
    struct hss_error error;
    struct stopwatch watch = {system, {0}};
    struct hss_cg_problem problem = {
        .apply = timed_apply, .context = &watch, .residual_known = true, .steps = STEPS};
    memcpy(system->cg.residual, system->pull, system->length * sizeof *system->pull);
    double start = hss_clock_steady();
    require_ok(hss_cg_solve(&system->cg, &problem, (float *)system->images, &error));
    require(system->cg.steps == STEPS);
    watch.seconds[VECTORS] =
        (hss_clock_steady() - start) / STEPS - watch.seconds[ENCODING] - watch.seconds[RIDGE];
    return watch;
}

/* On one line, which stays in the nearest cache. */
static double time_transforms(size_t length, size_t count)
{
    struct hss_error error;
    const struct hss_fft_plan *plan = hss_fft_plan(length, &error);
    float complex *line = hss_alloc(2 * length, sizeof *line, &error);
    require_ok(plan && line);
    double start = hss_clock_steady();
    for (size_t i = 0; i < count; i++)
        hss_fft_run(plan, line, line + length);
    double seconds = hss_clock_steady() - start;
    free(line);
    return seconds;
}

/* From whichever cache holds that much. */
static double time_reading(size_t bytes)
{
    struct hss_error error;
    size_t half = bytes / 2 / sizeof(float) / 16 * 16;
    float *values = hss_alloc(2 * half, sizeof *values, &error);
    require_ok(values);
    double start = hss_clock_steady();
    for (size_t i = 0; i < STEPS; i++)
        hss_cg_dot(values, values + half, half);
    double seconds = hss_clock_steady() - start;
    free(values);
    return seconds / STEPS;
}

static void report(struct hss_fast *fast)
{
    static const char *const names[PARTS] = {"encoding", "ridge", "vectors"};
    struct hss_grid grid = fast->maps.grid;
    size_t coils = fast->maps.coils, maps = fast->maps.count, patched = fast->maps.folded ? 2 : 1;
    size_t image = hss_grid_pixels(grid) * sizeof(float complex), vector = maps * image;
    size_t ridge = (patched * HSS_RIDGE_LAGS + maps - patched) * image + 2 * vector;
    double measured[PARTS], floors[PARTS];
    for (int part = 0; part < PARTS; part++)
        measured[part] = floors[part] = INFINITY;
    for (int round = 0; round < ROUNDS; round++) {
        struct stopwatch watch = time_step(&fast->system);
        double bare[PARTS] = {
            [ENCODING] = time_transforms(grid.width, 2 * coils * grid.height) +
                         time_transforms(grid.height, 2 * coils * fast->plane->data.rows),
            [RIDGE] = time_reading(ridge),
            [VECTORS] = time_reading(VECTORS_HELD * vector) * VECTOR_READS / VECTORS_HELD,
        };
        for (int part = 0; part < PARTS; part++) {
            measured[part] = fmin(measured[part], watch.seconds[part]);
            floors[part] = fmin(floors[part], bare[part]);
        }
    }
    printf("A grid of %zu x %zu, %zu coils kept, %zu maps. The ridge reads %.0f MB, CG %.0f MB.\n",
           grid.width, grid.height, coils, maps, 1e-6 * ridge, 1e-6 * VECTOR_READS * vector);
    printf("%-9s %8s %8s %6s\n", "part", "ms", "floor ms", "ratio");
    for (int part = 0; part < PARTS; part++)
        printf("%-9s %8.2f %8.2f %6.2f\n", names[part], 1e3 * measured[part], 1e3 * floors[part],
               measured[part] / floors[part]);
}

int main(void)
{
    struct hss_error error;
    struct head head = {.coils = 16, .rows = 640, .columns = 320, .noise = 0.1};
    struct hss_plane plane = {.data = head_make(head)};
    struct hss_undersampling discs = {.pattern = HSS_PATTERN_POISSON, .acceleration = 6};
    thin_by(&plane.data, discs);

    struct hss_fast fast = {.plane = &plane, .report = &(struct hss_plane_report){0}};
    require_ok(hss_fast_predict(&fast, &hss_recon_defaults, &error));
    hss_system_use(&fast.system, true);
    report(&fast);
    hss_fast_free(&fast);
    hss_kspace_free(&plane.data);
    return 0;
}
