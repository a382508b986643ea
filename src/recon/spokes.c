#include "recon/spokes.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "hssrecon/memory.h"

/* Shares of the way from the centre to the edge. Further in, spokes merge; further out, some
 * scans stop. */
#define INNER 0.35
#define OUTER 0.9
/* Of a ray's steps, the share that must be acquired for it to be a spoke. */
#define LEAST_COVER 0.75
/* Of the samples between INNER and OUTER, the share that must lie on the spokes found. */
#define LEAST_EXPLAINED 0.9
#define LEAST_SPOKES ((size_t)3)

void hss_spokes_even(struct hss_spokes *spokes, size_t rows, size_t columns, size_t count)
{
    *spokes = (struct hss_spokes){.rows = rows, .columns = columns, .count = count};
    for (size_t i = 0; i < count; i++)
        spokes->angles[i] = M_PI * (double)i / (double)count;
}

/* The positions from the centre to the edge's ellipse, at this angle. */
struct ray {
    double down, across;
};

static struct ray ray_at(const struct hss_spokes *spokes, double angle)
{
    return (struct ray){sin(angle) * (double)spokes->rows / 2,
                        cos(angle) * (double)spokes->columns / 2};
}

/* The position nearest to a share of the ray, or SIZE_MAX off the grid. */
static size_t position_on(const struct hss_spokes *spokes, struct ray ray, double share)
{
    size_t row = spokes->rows / 2 + (size_t)lrint(share * ray.down);
    size_t column = spokes->columns / 2 + (size_t)lrint(share * ray.across);
    return row < spokes->rows && column < spokes->columns ? row * spokes->columns + column
                                                          : SIZE_MAX;
}

size_t hss_spokes_draw(const struct hss_spokes *spokes, uint8_t *mask)
{
    memset(mask, HSS_SAMPLE_MISSING, spokes->rows * spokes->columns);
    /* Steps of about half a position, out to the corners. */
    long steps = 3 * (long)hss_size_max(spokes->rows, spokes->columns) / 2;
    size_t acquired = 0;
    for (size_t i = 0; i < spokes->count; i++) {
        struct ray ray = ray_at(spokes, spokes->angles[i]);
        for (long step = -steps; step <= steps; step++) {
            size_t position = position_on(spokes, ray, 1.5 * (double)step / (double)steps);
            if (position != SIZE_MAX && mask[position] != HSS_SAMPLE_ACQUIRED) {
                mask[position] = HSS_SAMPLE_ACQUIRED;
                acquired++;
            }
        }
    }
    return acquired;
}

/* A position's offset from the centre, with the edge's ellipse as the unit circle. */
static double complex stretched(const struct hss_spokes *spokes, size_t row, size_t column)
{
    size_t centre_row = spokes->rows / 2, centre_column = spokes->columns / 2;
    return 2 * ((double)column - (double)centre_column) / (double)spokes->columns +
           I * 2 * ((double)row - (double)centre_row) / (double)spokes->rows;
}

size_t hss_spokes_nearest(const struct hss_spokes *spokes, size_t row, size_t column)
{
    double angle = fmod(carg(stretched(spokes, row, column)) + M_PI, M_PI);
    size_t above = 0;
    for (size_t end = spokes->count; above < end;) {
        size_t middle = (above + end) / 2;
        if (spokes->angles[middle] < angle)
            above = middle + 1;
        else
            end = middle;
    }
    size_t below = (above + spokes->count - 1) % spokes->count;
    above %= spokes->count;
    return fabs(remainder(angle - spokes->angles[below], M_PI)) <
                   fabs(remainder(angle - spokes->angles[above], M_PI))
               ? below
               : above;
}

/* Gives up early, so that a mask of points costs a few steps for each angle. */
static bool is_covered(const struct hss_kspace *kspace, const struct hss_spokes *spokes,
                       double angle)
{
    struct ray ray = ray_at(spokes, angle);
    size_t steps = 2 + (size_t)((OUTER - INNER) * fmax(fabs(ray.down), fabs(ray.across)));
    size_t hits = 0, misses = 0;
    for (size_t step = 0; step < 2 * steps; step++) {
        size_t inward = step / 2;
        double share = OUTER - (OUTER - INNER) * (double)inward / (double)steps;
        size_t position = position_on(spokes, ray, step % 2 ? share : -share);
        uint8_t sample = position == SIZE_MAX ? HSS_SAMPLE_OUTSIDE : kspace->mask[position];
        hits += sample == HSS_SAMPLE_ACQUIRED;
        misses += sample == HSS_SAMPLE_MISSING;
        if (misses > hits + 8)
            return false;
    }
    return hits > 0 && (double)hits >= LEAST_COVER * (double)(hits + misses);
}

static int compare_angles(const void *a, const void *b)
{
    float left = *(const float *)a, right = *(const float *)b;
    return (left > right) - (left < right);
}

/* Sweeps a ray around, and takes the middle of each run of covered angles. */
static void sweep(const struct hss_kspace *kspace, struct hss_spokes *spokes)
{
    size_t angles = 8 * hss_size_max(kspace->rows, kspace->columns), start = 0, run = 0;
    double step = M_PI / (double)angles;
    while (start < angles && is_covered(kspace, spokes, step * (double)start))
        start++;
    for (size_t i = start + 1; i <= start + angles && spokes->count < HSS_MOST_SPOKES; i++) {
        if (is_covered(kspace, spokes, step * (double)i)) {
            run++;
        } else if (run > 0) {
            double middle = (double)i - (double)(run + 1) / 2;
            spokes->angles[spokes->count++] = step * fmod(middle, (double)angles);
            run = 0;
        }
    }
    qsort(spokes->angles, spokes->count, sizeof *spokes->angles, compare_angles);
}

static bool explain_mask(const struct hss_kspace *kspace, const struct hss_spokes *spokes)
{
    size_t samples = 0, explained = 0;
    for (size_t i = 0; i < kspace->rows * kspace->columns; i++) {
        if (kspace->mask[i] != HSS_SAMPLE_ACQUIRED)
            continue;
        size_t row = i / kspace->columns, column = i % kspace->columns;
        double complex offset = stretched(spokes, row, column);
        if (cabs(offset) < INNER || cabs(offset) > OUTER)
            continue;
        struct ray ray = ray_at(spokes, spokes->angles[hss_spokes_nearest(spokes, row, column)]);
        double area = cimag(offset) * (double)kspace->rows / 2 * ray.across -
                      creal(offset) * (double)kspace->columns / 2 * ray.down;
        samples++;
        explained += fabs(area) <= hypot(ray.down, ray.across); /* within one position */
    }
    return (double)explained >= LEAST_EXPLAINED * (double)samples;
}

bool hss_spokes_find(const struct hss_kspace *kspace, struct hss_spokes *spokes)
{
    hss_spokes_even(spokes, kspace->rows, kspace->columns, 0);
    sweep(kspace, spokes);
    if (spokes->count >= LEAST_SPOKES && explain_mask(kspace, spokes))
        return true;
    size_t acquired = 0;
    for (size_t i = 0; i < kspace->rows * kspace->columns; i++)
        acquired += kspace->mask[i] == HSS_SAMPLE_ACQUIRED;
    size_t count = hss_size_max(2 * acquired / (kspace->rows + kspace->columns), LEAST_SPOKES);
    hss_spokes_even(spokes, kspace->rows, kspace->columns, hss_size_min(count, HSS_MOST_SPOKES));
    return false;
}
