#include <stdlib.h>

#include "hssrecon/memory.h"
#include "hssrecon/recon.h"

bool hss_kspace_alloc(struct hss_kspace *kspace, size_t coils, size_t rows, size_t columns,
                      struct hss_error *error)
{
    size_t positions = hss_size_multiply(rows, columns);
    *kspace = (struct hss_kspace){
        .coils = coils,
        .rows = rows,
        .columns = columns,
        .values = hss_alloc(hss_size_multiply(coils, positions), sizeof *kspace->values, error),
        .mask = hss_alloc(positions, sizeof *kspace->mask, error),
    };
    if (kspace->values && kspace->mask)
        return true;
    hss_kspace_free(kspace);
    return false;
}

void hss_kspace_free(struct hss_kspace *kspace)
{
    free(kspace->values);
    free(kspace->mask);
    *kspace = (struct hss_kspace){0};
}
