/* The paper's retrospective masks. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "hssrecon/evaluate.h"
#include "hssrecon/memory.h"
#include "hssrecon/random.h"
#include "recon/split.h"
#include "recon/spokes.h"

#define CENTRE ((size_t)24)
#define BISECTIONS 12

const char *const hss_pattern_names[HSS_PATTERN_COUNT] = {"uniform", "radial", "poisson"};

static void draw_uniform(const struct hss_undersampling *undersampling, size_t rows, size_t columns,
                         uint8_t *mask)
{
    size_t lines = undersampling->keep_columns ? columns : rows, centre = lines / 2;
    double spacing = undersampling->acceleration;
    for (size_t i = 0; i < rows * columns; i++) {
        size_t line = undersampling->keep_columns ? i % columns : i / columns;
        double offset = (double)line - (double)centre;
        bool kept = floor(offset / spacing) != floor((offset - 1) / spacing) ||
                    hss_is_central(line, lines, CENTRE);
        mask[i] = kept ? HSS_SAMPLE_ACQUIRED : HSS_SAMPLE_MISSING;
    }
}

static bool draw_radial(size_t wanted, size_t rows, size_t columns, uint8_t *mask,
                        struct hss_error *error)
{
    /* No spoke holds more positions than there are rows and columns. */
    for (size_t count = hss_size_max(wanted / (rows + columns), 1); count <= HSS_MOST_SPOKES;
         count++) {
        struct hss_spokes spokes;
        hss_spokes_even(&spokes, rows, columns, count);
        if (hss_spokes_draw(&spokes, mask) >= wanted)
            return true;
    }
    return hss_fail(error, HSS_BAD_OPTION,
                    "undersample: a radial mask this dense needs over %zu spokes", HSS_MOST_SPOKES);
}

struct discs {
    size_t rows, columns, wanted;
    const size_t *order; /* of the positions */
    uint8_t *mask, *covered;
};

static size_t draw_centre(const struct discs *discs)
{
    size_t count = 0;
    for (size_t i = 0; i < discs->rows * discs->columns; i++) {
        bool central = hss_is_central(i / discs->columns, discs->rows, CENTRE) &&
                       hss_is_central(i % discs->columns, discs->columns, CENTRE);
        discs->mask[i] = central ? HSS_SAMPLE_ACQUIRED : HSS_SAMPLE_MISSING;
        discs->covered[i] = central;
        count += central;
    }
    return count;
}

/* The radius doubles from the centre to the middle of each edge. */
static void cover_disc(const struct discs *discs, long row, long column, double central_radius)
{
    long rows = (long)discs->rows, columns = (long)discs->columns;
    double down = 2.0 * row / rows - 1, across = 2.0 * column / columns - 1;
    double radius = central_radius * (1 + sqrt(down * down + across * across));
    long reach = (long)radius;
    for (long i = row > reach ? -reach : -row; i <= reach && row + i < rows; i++)
        for (long j = column > reach ? -reach : -column; j <= reach && column + j < columns; j++)
            discs->covered[(row + i) * columns + column + j] |= i * i + j * j < radius * radius;
}

/* Takes each position in turn that no earlier one's disc covers. True if enough were found. */
static bool throw_darts(const struct discs *discs, double central_radius)
{
    size_t count = draw_centre(discs);
    for (size_t i = 0; i < discs->rows * discs->columns && count < discs->wanted; i++) {
        size_t position = discs->order[i];
        if (discs->covered[position])
            continue;
        discs->mask[position] = HSS_SAMPLE_ACQUIRED;
        count++;
        cover_disc(discs, position / discs->columns, position % discs->columns, central_radius);
    }
    return count >= discs->wanted;
}

static bool draw_poisson(const struct hss_undersampling *undersampling, size_t wanted, size_t rows,
                         size_t columns, uint8_t *mask, struct hss_error *error)
{
    size_t positions = rows * columns, *order = hss_alloc(positions, sizeof *order, error);
    struct discs discs = {rows, columns, wanted, order, mask, hss_alloc(positions, 1, error)};
    bool ok = order && discs.covered;
    if (ok && draw_centre(&discs) > wanted)
        ok = hss_fail(
            error, HSS_BAD_OPTION,
            "undersample: the %zu x %zu centre alone holds more than 1/%g of a %zu x %zu grid",
            CENTRE, CENTRE, undersampling->acceleration, rows, columns);
    if (ok) {
        struct hss_random random = {undersampling->seed};
        for (size_t i = 0; i < positions; i++) {
            size_t other = hss_random_below(&random, i + 1);
            order[i] = order[other];
            order[other] = i;
        }
        double fits = 0, too_wide = sqrt((double)positions / (double)wanted) + CENTRE;
        for (int i = 0; i < BISECTIONS; i++) {
            double radius = (fits + too_wide) / 2;
            *(throw_darts(&discs, radius) ? &fits : &too_wide) = radius;
        }
        throw_darts(&discs, fits);
    }
    free(discs.covered);
    free(order);
    return ok;
}

bool hss_undersampling_mask(const struct hss_undersampling *undersampling, size_t rows,
                            size_t columns, uint8_t *mask, struct hss_error *error)
{
    if (!(undersampling->acceleration >= 1 && isfinite(undersampling->acceleration)))
        return hss_fail(error, HSS_BAD_OPTION, "undersample: the acceleration must be at least 1");
    size_t wanted = (size_t)ceil((double)(rows * columns) / undersampling->acceleration);
    if (wanted == rows * columns)
        memset(mask, HSS_SAMPLE_ACQUIRED, wanted);
    else if (undersampling->pattern == HSS_PATTERN_RADIAL)
        return draw_radial(wanted, rows, columns, mask, error);
    else if (undersampling->pattern == HSS_PATTERN_POISSON)
        return draw_poisson(undersampling, wanted, rows, columns, mask, error);
    else
        draw_uniform(undersampling, rows, columns, mask);
    return true;
}

void hss_kspace_thin(struct hss_kspace *kspace, const uint8_t *mask)
{
    size_t positions = kspace->rows * kspace->columns;
    for (size_t i = 0; i < positions; i++)
        if (kspace->mask[i] == HSS_SAMPLE_ACQUIRED && mask[i] != HSS_SAMPLE_ACQUIRED)
            kspace->mask[i] = HSS_SAMPLE_MISSING;
    for (size_t coil = 0; coil < kspace->coils; coil++)
        for (size_t i = 0; i < positions; i++)
            if (kspace->mask[i] != HSS_SAMPLE_ACQUIRED)
                kspace->values[coil * positions + i] = 0;
}
