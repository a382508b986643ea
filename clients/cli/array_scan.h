/* A dense k-space array as an MRD stream. A position that is zero in every coil was not acquired.
 */
#ifndef HSSRECON_CLI_ARRAY_SCAN_H
#define HSSRECON_CLI_ARRAY_SCAN_H

#include "hssrecon/header.h"
#include "hssrecon/mrd.h"

/* Of any axis: MRD's counters have 16 bits. */
#define ARRAY_SCAN_LONGEST_AXIS ((size_t)UINT16_MAX)

struct array_scan {
    size_t coils;
    size_t lengths[HSS_COUNTER_COUNT]; /* step 0 is the readout; 0 stands for 1 */
    /* Fills values[coil][step 1][readout] for the counters from step 2 on. */
    bool (*read)(const void *context, const size_t counters[HSS_COUNTER_COUNT],
                 float complex *values, struct hss_error *error);
    const void *context;
};

/* Voxels are 1 mm wide, and slices adjoin. */
bool array_scan_write(const struct array_scan *scan, int fd, struct hss_error *error);

#endif
