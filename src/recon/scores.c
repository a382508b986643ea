/* PSNR, NMSE and SSIM (Wang, Bovik, Sheikh and Simoncelli 2004) with scikit-image's conventions: a
 * flat window, sample covariances, and edges that reflect. */
#include <math.h>
#include <stdlib.h>

#include "hssrecon/evaluate.h"
#include "hssrecon/memory.h"

#define WINDOW ((size_t)7)
/* The foreground is what exceeds this share of the peak, closed, with holes filled, and grown. */
#define FOREGROUND_LEVEL 0.08
#define CLOSING 2
#define GROWTH 3

struct region {
    size_t rows, columns;
    uint8_t *inside, *spare;
    size_t *pending;
};

/* Lists the neighbours within the image, of the four, and returns their count. */
static size_t find_neighbours(const struct region *region, size_t pixel, size_t neighbours[4])
{
    /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): a region is no smaller than a window. */
    size_t row = pixel / region->columns, column = pixel % region->columns, count = 0;
    if (row > 0)
        neighbours[count++] = pixel - region->columns;
    if (row + 1 < region->rows)
        neighbours[count++] = pixel + region->columns;
    if (column > 0)
        neighbours[count++] = pixel - 1;
    if (column + 1 < region->columns)
        neighbours[count++] = pixel + 1;
    return count;
}

/* Dilates or erodes, a pixel at a time. All is background beyond the image. */
static void resize(struct region *region, int pixels)
{
    for (int step = 0; step < abs(pixels); step++) {
        uint8_t *before = region->inside;
        region->inside = region->spare;
        region->spare = before;
        for (size_t i = 0; i < region->rows * region->columns; i++) {
            size_t neighbours[4], count = find_neighbours(region, i, neighbours), set = before[i];
            while (count > 0)
                set += before[neighbours[--count]];
            region->inside[i] = pixels > 0 ? set > 0 : set == 5;
        }
    }
}

static void fill_holes(struct region *region)
{
    size_t pixels = region->rows * region->columns, waiting = 0, neighbours[4];
    uint8_t *open = region->spare;
    for (size_t i = 0; i < pixels; i++) {
        open[i] = !region->inside[i] && find_neighbours(region, i, neighbours) < 4;
        if (open[i])
            region->pending[waiting++] = i;
    }
    while (waiting > 0) {
        size_t count = find_neighbours(region, region->pending[--waiting], neighbours);
        for (size_t i = 0; i < count; i++) {
            if (!open[neighbours[i]] && !region->inside[neighbours[i]]) {
                open[neighbours[i]] = 1;
                region->pending[waiting++] = neighbours[i];
            }
        }
    }
    for (size_t i = 0; i < pixels; i++)
        region->inside[i] = !open[i];
}

/* The index of a window's `offset`-th sample. */
static size_t reflected(size_t centre, size_t offset, size_t length)
{
    if (centre + offset < WINDOW / 2)
        return WINDOW / 2 - 1 - centre - offset;
    size_t at = centre + offset - WINDOW / 2;
    return at < length ? at : 2 * length - 1 - at;
}

static double similarity(const float *reference, const float *image, const struct region *region,
                         size_t pixel, double peak)
{
    double x = 0, y = 0, squares = 0, products = 0, count = WINDOW * WINDOW;
    size_t row = pixel / region->columns, column = pixel % region->columns;
    for (size_t i = 0; i < WINDOW; i++) {
        for (size_t j = 0; j < WINDOW; j++) {
            size_t at = reflected(row, i, region->rows) * region->columns +
                        reflected(column, j, region->columns);
            double a = reference[at], b = image[at];
            x += a;
            y += b;
            squares += a * a + b * b;
            products += a * b;
        }
    }
    double variances = (squares - (x * x + y * y) / count) / (count - 1);
    double covariance = (products - x * y / count) / (count - 1);
    double dark = pow(0.01 * peak * count, 2), flat = pow(0.03 * peak, 2);
    return (2 * x * y + dark) / (x * x + y * y + dark) * (2 * covariance + flat) /
           (variances + flat);
}

static double foreground_similarity(const float *reference, const float *image,
                                    struct region *region, double peak)
{
    size_t pixels = region->rows * region->columns, count = 0;
    for (size_t i = 0; i < pixels; i++)
        region->inside[i] = reference[i] > FOREGROUND_LEVEL * peak;
    resize(region, CLOSING);
    resize(region, -CLOSING);
    fill_holes(region);
    resize(region, GROWTH);
    double sum = 0;
    for (size_t i = 0; i < pixels; i++) {
        if (region->inside[i]) {
            sum += similarity(reference, image, region, i, peak);
            count++;
        }
    }
    return count > 0 ? sum / (double)count : NAN;
}

bool hss_score(const float *reference, const float *image, size_t rows, size_t columns,
               struct hss_scores *scores, struct hss_error *error)
{
    size_t pixels = rows * columns;
    double peak = 0, energy = 0, squared_error = 0;
    for (size_t i = 0; i < pixels; i++) {
        double value = reference[i], difference = image[i] - value;
        peak = fmax(peak, value);
        energy += value * value;
        squared_error += difference * difference;
    }
    *scores = (struct hss_scores){NAN, NAN, NAN};
    if (peak == 0)
        return true;
    scores->psnr = 10 * log10(peak * peak * (double)pixels / squared_error);
    scores->nmse = squared_error / energy;
    if (rows < WINDOW || columns < WINDOW)
        return true;

    struct region region = {rows, columns, hss_alloc(pixels, 1, error), hss_alloc(pixels, 1, error),
                            hss_alloc(pixels, sizeof *region.pending, error)};
    bool ok = region.inside && region.spare && region.pending;
    if (ok)
        scores->ssim = foreground_similarity(reference, image, &region, peak);
    free(region.pending);
    free(region.spare);
    free(region.inside);
    return ok;
}
