/* A head phantom after Shepp and Logan, under a ring of coils, with a smooth phase and noise. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "array_scan.h"
#include "command.h"
#include "files.h"
#include "hssrecon/evaluate.h"
#include "hssrecon/fft.h"
#include "hssrecon/random.h"

#define COIL_RING_RADIUS 1.3
#define NOISE_DEVIATION 0.004

/* The image spans -1 to 1, with y upwards. */
static const struct ellipse {
    double level, half_width, half_height, x, y, degrees;
} ellipses[] = {
    {1.0, 0.69, 0.92, 0, 0, 0},        {-0.6, 0.6624, 0.874, 0, -0.0184, 0},
    {-0.3, 0.11, 0.31, 0.22, 0, -18},  {-0.3, 0.16, 0.41, -0.22, 0, 18},
    {0.2, 0.21, 0.25, 0, 0.35, 0},     {0.2, 0.046, 0.046, 0, 0.1, 0},
    {0.2, 0.046, 0.046, 0, -0.1, 0},   {0.3, 0.046, 0.023, -0.08, -0.605, 0},
    {0.3, 0.023, 0.023, 0, -0.606, 0}, {0.3, 0.023, 0.046, 0.06, -0.605, 0},
};

/* Edges fade over a pixel, so that they show no steps. */
static double brightness(double complex place, double pixel)
{
    double sum = 0;
    for (const struct ellipse *e = ellipses; e < ellipses + HSS_COUNT(ellipses); e++) {
        double complex offset = (place - e->x - I * e->y) * cexp(-I * e->degrees * M_PI / 180);
        double radius = hypot(creal(offset) / e->half_width, cimag(offset) / e->half_height);
        double depth = (1 - radius) * fmin(e->half_width, e->half_height) / pixel;
        sum += e->level * fmin(fmax(depth + 0.5, 0), 1);
    }
    return sum;
}

static double complex sensitivity(double complex place, size_t coil, size_t coils)
{
    double complex offset =
        place - COIL_RING_RADIUS * cexp(2 * M_PI * I * (double)coil / (double)coils);
    return offset / (0.3 + creal(offset * conj(offset))) * 2 / sqrt((double)coils);
}

static void draw_coil_images(float complex *values, size_t size, size_t coils)
{
    double pixel = 2.0 / (double)size;
    struct hss_random random = {0};
    for (size_t row = 0; row < size; row++) {
        for (size_t column = 0; column < size; column++) {
            double complex place = (double)column * pixel - 1 + I * (1 - (double)row * pixel);
            double complex object = brightness(place, pixel) * cexp(0.5 * I * creal(place * place));
            for (size_t coil = 0; coil < coils; coil++) {
                double complex noise = hss_random_normal(&random);
                noise += I * hss_random_normal(&random);
                values[(coil * size + row) * size + column] =
                    object * sensitivity(place, coil, coils) + NOISE_DEVIATION * noise;
            }
        }
    }
}

static bool acquire(const void *context, const size_t counters[HSS_COUNTER_COUNT],
                    float complex *values, struct hss_error *error)
{
    (void)counters;
    const struct invocation *call = context;
    size_t size = call->size, area = size * size;
    struct hss_undersampling lines = {.pattern = HSS_PATTERN_UNIFORM,
                                      .acceleration = (double)call->acceleration};
    draw_coil_images(values, size, call->coils);
    uint8_t *mask = hss_alloc(area, 1, error);
    bool ok = mask && hss_undersampling_mask(&lines, size, size, mask, error) &&
              hss_fft_centred_2d(values, call->coils, size, size, HSS_FFT_FORWARD, error);
    for (size_t i = 0; ok && i < call->coils * area; i++)
        if (mask[i % area] != HSS_SAMPLE_ACQUIRED)
            values[i] = 0;
    free(mask);
    return ok;
}

static bool write_phantom(void *context, int fd, struct hss_error *error)
{
    const struct invocation *call = context;
    struct array_scan scan = {.coils = call->coils,
                              .lengths = {[HSS_STEP_0] = call->size, [HSS_STEP_1] = call->size},
                              .read = acquire,
                              .context = call};
    return array_scan_write(&scan, fd, error);
}

bool command_phantom(struct invocation *call, struct hss_error *error)
{
    for (size_t i = 0; i < call->output_count; i++) {
        const char *path = call->outputs[i];
        if (hss_format_of(path, error) != &hss_formats[HSS_FORMAT_MRD])
            return hss_fail(error, HSS_BAD_OPTION, "a phantom is an MRD stream: name it NAME.mrd");
        if (!output_check(path, error) || !output_write(path, write_phantom, call, error))
            return false;
        invocation_announce(call, path, 1);
    }
    call->report = json_object();
    return true;
}
