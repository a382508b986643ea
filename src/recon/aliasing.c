#include "recon/aliasing.h"

#include "hssrecon/memory.h"

/* Only samples this near the centre are strong enough to teach how the coils relate. */
#define CENTRE_REACH ((size_t)12)
#define LONGEST_PERIOD ((size_t)8)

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

/* Of the acquired samples in the outer quarters of an axis, the share whose partner `shift` further
 * along it is acquired too. */
static double repeated_share(const struct hss_kspace *kspace, bool down, size_t shift)
{
    size_t length = down ? kspace->rows : kspace->columns, stride = down ? kspace->columns : 1;
    size_t samples = 0, repeated = 0;
    for (size_t i = 0; i < kspace->rows * kspace->columns; i++) {
        size_t place = i / stride % length;
        bool outer = place < length / 4 || place >= length - length / 4;
        if (!outer || place + shift >= length || kspace->mask[i] != HSS_SAMPLE_ACQUIRED)
            continue;
        samples++;
        repeated += kspace->mask[i + shift * stride] == HSS_SAMPLE_ACQUIRED;
    }
    return samples > 0 ? (double)repeated / (double)samples : 1;
}

static bool skips_regularly(const struct hss_kspace *kspace, bool down)
{
    if (repeated_share(kspace, down, 1) > 0.5)
        return false;
    for (size_t period = 2; period <= LONGEST_PERIOD; period++)
        if (repeated_share(kspace, down, period) > 0.9)
            return true;
    return false;
}

bool hss_aliasing_check(const struct hss_plane *plane, struct hss_error *error)
{
    const struct hss_kspace *teacher = plane->reference.values ? &plane->reference : &plane->data;
    if (!has_neighbours(teacher, 1, 0) || !has_neighbours(teacher, 0, 1))
        return hss_fail(error, HSS_UNRECOVERABLE,
                        "the scan cannot be unaliased: it is regularly undersampled and has no "
                        "reference lines at the centre of k-space to learn from");
    const struct hss_kspace *data = &plane->data;
    if (data->coils == 1 && (skips_regularly(data, true) || skips_regularly(data, false)))
        return hss_fail(error, HSS_UNRECOVERABLE,
                        "the scan cannot be unaliased: it is regularly undersampled, and one coil "
                        "cannot tell the overlapping parts apart");
    return true;
}
