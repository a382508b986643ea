#include <math.h>

#include "hssrecon/results.h"

#define BINS 4096
/* One pixel in so many may saturate. */
#define SATURATED_ONE_IN 1000

float hss_window_top(const float *pixels, size_t count)
{
    float peak = 0;
    for (size_t i = 0; i < count; i++)
        if (pixels[i] > peak && isfinite(pixels[i]))
            peak = pixels[i];
    if (peak == 0)
        return 1;

    /* Zeros are left out, so that a sparse image or a mask is not all background. */
    size_t histogram[BINS] = {0}, lit = 0;
    double scale = (BINS - 1) / (double)peak;
    for (size_t i = 0; i < count; i++)
        if (pixels[i] > 0 && pixels[i] <= peak) {
            histogram[(size_t)(pixels[i] * scale)]++;
            lit++;
        }
    size_t bin = BINS - 1;
    for (size_t above = histogram[bin]; above <= lit / SATURATED_ONE_IN; above += histogram[bin])
        bin--;
    float top = (float)((double)(bin + 1) / scale);
    return top > 0 && top < peak ? top : peak;
}
