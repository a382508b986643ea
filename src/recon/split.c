#include "recon/split.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "hssrecon/memory.h"
#include "recon/spokes.h"

static bool is_acquired(const struct hss_kspace *kspace, size_t position)
{
    return kspace->mask[position] == HSS_SAMPLE_ACQUIRED;
}

/* The share of acquired samples that lie in whole lines. A line is whole if it has one run of
 * samples, gaps outside the scanned extent apart, and that run holds half of its extent: so an
 * asymmetric echo passes, and a dense centre does not. */
static double share_in_lines(const struct hss_kspace *kspace, bool along_rows)
{
    size_t lines = along_rows ? kspace->rows : kspace->columns;
    size_t length = along_rows ? kspace->columns : kspace->rows;
    size_t acquired = 0, in_lines = 0, used = 0;
    for (size_t line = 0; line < lines; line++) {
        size_t count = 0, extent = 0, runs = 0;
        uint8_t previous = HSS_SAMPLE_MISSING;
        for (size_t i = 0; i < length; i++) {
            uint8_t sample = kspace->mask[along_rows ? line * length + i : i * lines + line];
            if (sample == HSS_SAMPLE_OUTSIDE)
                continue;
            extent++;
            count += sample == HSS_SAMPLE_ACQUIRED;
            runs += sample == HSS_SAMPLE_ACQUIRED && previous != HSS_SAMPLE_ACQUIRED;
            previous = sample;
        }
        acquired += count;
        used += count > 0;
        in_lines += runs == 1 && 2 * count >= extent ? count : 0;
    }
    return used > 1 && length > 1 ? (double)in_lines / (double)acquired : 0;
}

/* Renumbers labels below `bound` from 0, keeping their order, so that no group is empty. */
static bool close_gaps(struct hss_split *split, size_t bound, struct hss_error *error)
{
    uint32_t *numbers = hss_alloc(bound, sizeof *numbers, error);
    if (!numbers)
        return false;
    size_t positions = split->rows * split->columns;
    for (size_t i = 0; i < positions; i++)
        if (split->labels[i] != HSS_NO_GROUP)
            numbers[split->labels[i]] = 1;
    for (size_t label = 0; label < bound; label++)
        if (numbers[label])
            numbers[label] = split->group_count++;
    for (size_t i = 0; i < positions; i++)
        if (split->labels[i] != HSS_NO_GROUP)
            split->labels[i] = numbers[split->labels[i]];
    free(numbers);
    return true;
}

/* A few lines may be broken, by a dropped sample or a short reference line. */
#define LEAST_SHARE_IN_LINES 0.8

bool hss_split_alloc(struct hss_split *split, const struct hss_kspace *kspace, enum hss_groups kind,
                     struct hss_error *error)
{
    size_t columns = kspace->columns, positions = kspace->rows * columns;
    *split = (struct hss_split){.kind = kind, .rows = kspace->rows, .columns = columns};
    if (positions >= HSS_NO_GROUP)
        return hss_fail(error, HSS_TOO_LARGE, "a plane of %zu positions is too large", positions);
    if (kind == HSS_GROUPS_AUTO || kind == HSS_GROUPS_LINES) {
        double in_rows = share_in_lines(kspace, true), in_columns = share_in_lines(kspace, false);
        split->along_rows = in_rows >= in_columns;
        if (fmax(in_rows, in_columns) >= LEAST_SHARE_IN_LINES)
            split->kind = HSS_GROUPS_LINES;
    }
    struct hss_spokes spokes = {0};
    if (split->kind == HSS_GROUPS_AUTO || kind == HSS_GROUPS_SPOKES) {
        bool found = hss_spokes_find(kspace, &spokes);
        split->kind = found || kind == HSS_GROUPS_SPOKES ? HSS_GROUPS_SPOKES : HSS_GROUPS_POINTS;
    }

    split->labels = hss_alloc_uncleared(positions, sizeof *split->labels, error);
    if (!split->labels)
        return false;
    for (size_t i = 0; i < positions; i++) {
        if (!is_acquired(kspace, i))
            split->labels[i] = HSS_NO_GROUP;
        else if (split->kind == HSS_GROUPS_LINES)
            split->labels[i] = split->along_rows ? i / columns : i % columns;
        else if (split->kind == HSS_GROUPS_SPOKES)
            split->labels[i] = hss_spokes_nearest(&spokes, i / columns, i % columns);
        else
            split->labels[i] = i;
    }
    if (close_gaps(split, hss_size_max(positions, spokes.count), error))
        return true;
    hss_split_free(split);
    return false;
}

void hss_split_free(struct hss_split *split)
{
    free(split->labels);
    *split = (struct hss_split){0};
}

/* Marks the positions that may be drawn. */
static void mark_eligible(const struct hss_split *split, const struct hss_draw *draw,
                          uint8_t *eligible)
{
    bool lines = split->kind == HSS_GROUPS_LINES;
    for (size_t row = 0, i = 0; row < split->rows; row++) {
        bool central_row = hss_is_central(row, split->rows, draw->protected_rows);
        for (size_t column = 0; column < split->columns; column++, i++) {
            bool central_column = hss_is_central(column, split->columns, draw->protected_columns);
            bool kept = lines ? (split->along_rows ? central_row : central_column)
                              : central_row && central_column;
            eligible[i] =
                split->labels[i] != HSS_NO_GROUP && !kept && (!draw->among || draw->among[i]);
        }
    }
}

bool hss_split_draw(const struct hss_split *split, const struct hss_draw *draw,
                    struct hss_random *random, uint8_t *chosen, struct hss_drawn *drawn,
                    struct hss_error *error)
{
    uint8_t *groups = hss_alloc(split->group_count, sizeof *groups, error);
    if (!groups)
        return false;
    size_t positions = split->rows * split->columns, candidates = 0;
    mark_eligible(split, draw, chosen);
    for (size_t i = 0; i < positions; i++) {
        if (chosen[i]) {
            candidates += !groups[split->labels[i]];
            groups[split->labels[i]] = 1;
        }
    }
    size_t wanted = hss_size_min((size_t)(draw->share * (double)candidates), candidates - 1);
    wanted = hss_size_min(hss_size_max(wanted, 1), candidates);
    *drawn = (struct hss_drawn){wanted, candidates};

    /* Selection sampling (Knuth's algorithm S): every subset of that size is equally likely. */
    for (size_t group = 0; group < split->group_count; group++) {
        if (groups[group]) {
            groups[group] = hss_random_below(random, candidates--) < wanted;
            wanted -= groups[group];
        }
    }
    for (size_t i = 0; i < positions; i++)
        chosen[i] = chosen[i] && groups[split->labels[i]];
    free(groups);
    return true;
}
