#include "recon/aliasing.h"

#include "hssrecon/memory.h"

/* Only samples this near the centre are strong enough to teach how the coils relate. */
#define CENTRE_REACH ((size_t)12)

/* A pair of acquired neighbours near the centre, `down` rows and `across` columns apart. */
static bool has_neighbours(const struct hss_kspace *kspace, size_t down, size_t across)
{
    size_t rows = hss_size_min(kspace->rows, 2 * CENTRE_REACH);
    size_t columns = hss_size_min(kspace->columns, 2 * CENTRE_REACH);
    size_t top = kspace->rows / 2 - rows / 2, left = kspace->columns / 2 - columns / 2;
    for (size_t row = top; row + down < top + rows; row++) {
        for (size_t column = left; column + across < left + columns; column++) {
            const uint8_t *sample = kspace->mask + row * kspace->columns + column;
            if (*sample == HSS_SAMPLE_ACQUIRED &&
                sample[down * kspace->columns + across] == HSS_SAMPLE_ACQUIRED)
                return true;
        }
    }
    return rows <= down || columns <= across;
}

bool hss_aliasing_check(const struct hss_plane *plane, struct hss_error *error)
{
    const struct hss_kspace *teacher = plane->reference.values ? &plane->reference : &plane->data;
    if (!has_neighbours(teacher, 1, 0) || !has_neighbours(teacher, 0, 1))
        return hss_fail(error, HSS_UNRECOVERABLE,
                        "the scan cannot be unaliased: it is regularly undersampled and has no "
                        "reference lines at the centre of k-space to learn from");
    return true;
}
