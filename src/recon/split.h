/* The physical groups of a mask, and seeded draws among them. Samples are split by group before any
 * lifting, so that no copy of a held-out sample can reach a learner. */
#ifndef HSSRECON_RECON_SPLIT_H
#define HSSRECON_RECON_SPLIT_H

#include "hssrecon/random.h"
#include "hssrecon/recon.h"

#define HSS_NO_GROUP UINT32_MAX

struct hss_split {
    enum hss_groups kind; /* never auto */
    bool along_rows;      /* of lines: each is a row, not a column */
    size_t rows, columns, group_count;
    uint32_t *labels; /* [row][column]: below group_count where acquired, else HSS_NO_GROUP */
};

/* Labels the mask's acquired positions. HSS_GROUPS_AUTO recognises the kind. Spokes that are asked
 * for on a mask that shows none are sectors of equal angle. */
bool hss_split_alloc(struct hss_split *split, const struct hss_kspace *kspace, enum hss_groups kind,
                     struct hss_error *error);
/* Also fine on a zeroed struct. */
void hss_split_free(struct hss_split *split);

/* Whether an index is among the `side` around the centre of k-space. */
static inline bool hss_is_central(size_t at, size_t length, size_t side)
{
    return side >= length || at - (length / 2 - side / 2) < side;
}

struct hss_draw {
    double share;
    const uint8_t *among; /* [row][column], nonzero where a position may be drawn; NULL for all */
    /* A block at the centre that is never drawn. A line that crosses it is left whole, whereas a
     * spoke gives up its outer part. */
    size_t protected_rows, protected_columns;
};

struct hss_drawn {
    size_t groups, candidates;
};

/* Sets chosen[row][column] to 1 at the drawn groups' positions, and to 0 elsewhere. Draws that
 * share of the candidate groups, rounded down, but at least one, and all only if there is one. */
bool hss_split_draw(const struct hss_split *split, const struct hss_draw *draw,
                    struct hss_random *random, uint8_t *chosen, struct hss_drawn *drawn,
                    struct hss_error *error);

#endif
