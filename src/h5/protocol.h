/* How the helper is called. It is given descriptors, never paths:
 *
 *   hssrecon-h5 PARENT read GROUP     an HDF5 file on descriptor 3
 *   hssrecon-h5 PARENT write NAME...  a stream of images for each name, on descriptors from 3 on
 *
 * PARENT is the caller's process id. Standard output is the empty file to fill. On failure the
 * message is on standard error, and the exit status is H5_STATUS_BASE plus the hss_code. */
#ifndef HSSRECON_H5_PROTOCOL_H
#define HSSRECON_H5_PROTOCOL_H

#include "hssrecon/results.h"

#define H5_FIRST_INPUT 3
#define H5_MOST_INPUTS HSS_VIEW_COUNT
#define H5_STATUS_BASE 64

/* The processor time that inputs of this size may take. Sound files need a hundredth of it,
 * unless they are highly compressed. */
static inline uint64_t hss_h5_seconds_allowed(uint64_t bytes)
{
    return 10 + (bytes >> 21);
}

#endif
