#include "scan/combine.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "hssrecon/fft.h"
#include "scan/arrays.h"

/* The width in k-space samples of the Gaussian that leaves only the coils' sensitivities. */
#define SMOOTH_SAMPLES 6.0f

static size_t pixels_of(const struct hss_plane_axes *axes)
{
    return axes->rows.image * axes->columns.image;
}

/* Room for a coil on the padded grid, and then for its image. */
static size_t scratch_of(const struct hss_plane_axes *axes)
{
    return axes->rows.padded * axes->columns.padded + pixels_of(axes);
}

size_t hss_combine_memory(const struct hss_plane_axes *axes)
{
    size_t hybrid = (axes->rows.padded + axes->rows.image) * axes->columns.encoded;
    return hss_size_max(2 * scratch_of(axes), hybrid) * sizeof(float complex);
}

static float gaussian(size_t index, size_t size)
{
    size_t centre = size / 2;
    float offset = ((float)index - (float)centre) / SMOOTH_SAMPLES;
    return fabsf(offset) < 4 ? expf(-offset * offset / 2) : 0;
}

/* Returns one coil's image, which lies within `scratch`. */
static const float complex *coil_image(const struct hss_kspace *kspace, size_t coil,
                                       const struct hss_plane_axes *axes, bool smooth,
                                       float complex *scratch, struct hss_error *error)
{
    size_t rows = axes->rows.padded, columns = axes->columns.padded;
    hss_resize(kspace->values + coil * kspace->rows * kspace->columns, kspace->rows,
               kspace->columns, scratch, rows, columns);
    for (size_t i = 0; smooth && i < rows * columns; i++)
        scratch[i] *= gaussian(i / columns, rows) * gaussian(i % columns, columns);
    if (!hss_fft_centred_2d(scratch, 1, rows, columns, HSS_FFT_INVERSE, error))
        return NULL;
    if (rows == axes->rows.image && columns == axes->columns.image)
        return scratch;
    hss_resize(scratch, rows, columns, scratch + rows * columns, axes->rows.image,
               axes->columns.image);
    return scratch + rows * columns;
}

static double complex unit(double complex value)
{
    double modulus = sqrt(creal(value) * creal(value) + cimag(value) * cimag(value));
    return modulus > 0 ? value / modulus : 1;
}

bool hss_combine_complex(const struct hss_kspace *kspace, const struct hss_plane_axes *axes,
                         const float *magnitudes, float complex *image, struct hss_error *error)
{
    size_t pixels = pixels_of(axes), size = scratch_of(axes);
    float complex *scratch = hss_alloc_uncleared(2 * size, sizeof *scratch, error);
    const float complex *smooth = NULL;
    bool ok = scratch != NULL;
    memset(image, 0, pixels * sizeof *image);
    /* Downward, which leaves the first coil's smooth image at hand. */
    for (size_t coil = kspace->coils; ok && coil-- > 0;) {
        const float complex *sharp = coil_image(kspace, coil, axes, false, scratch, error);
        smooth = sharp ? coil_image(kspace, coil, axes, true, scratch + size, error) : NULL;
        ok = smooth != NULL;
        for (size_t i = 0; ok && i < pixels; i++)
            image[i] += conjf(smooth[i]) * sharp[i];
    }
    for (size_t i = 0; smooth && i < pixels; i++)
        image[i] = (float complex)(magnitudes[i] * unit((double complex)image[i] * smooth[i]));
    free(scratch);
    return ok;
}

bool hss_combine_hybrid(const struct hss_kspace *kspace, const struct hss_axis *rows,
                        float complex *hybrid, struct hss_error *error)
{
    size_t columns = kspace->columns;
    float complex *padded =
        hss_alloc_uncleared((rows->padded + rows->image) * columns, sizeof *padded, error);
    if (!padded)
        return false;
    float complex *kept = padded + rows->padded * columns;
    float gain = (float)sqrt((double)rows->padded / (double)rows->encoded);
    bool ok = true;
    for (size_t coil = 0; ok && coil < kspace->coils; coil++) {
        hss_resize(kspace->values + coil * kspace->rows * columns, kspace->rows, columns, padded,
                   rows->padded, columns);
        ok = hss_fft_centred(padded, 1, rows->padded, columns, HSS_FFT_INVERSE, error);
        hss_resize(padded, rows->padded, columns, kept, rows->image, columns);
        for (size_t row = 0; row < rows->image; row++)
            hss_scale(kept + row * columns, gain, hybrid + (row * kspace->coils + coil) * columns,
                      columns);
    }
    free(padded);
    return ok;
}
