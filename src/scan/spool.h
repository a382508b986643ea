/* A volume's lines, transformed along the readout and kept in a file with no name, so that a plane
 * can be fetched whatever the volume's size. While there is room, the page cache holds it all. */
#ifndef HSSRECON_SCAN_SPOOL_H
#define HSSRECON_SCAN_SPOOL_H

#include "scan/readouts.h"

/* Returns the file's descriptor, or -1. */
int hss_spool_write(const struct hss_readouts *readouts, const char *directory,
                    const struct hss_monitor *monitor, struct hss_error *error);
/* Sets every one of values[coil][step 2][step 1] for the readout position `x`. */
bool hss_spool_read(int fd, const struct hss_readouts *readouts, size_t x, float complex *values,
                    struct hss_error *error);

#endif
