/* Runs the helper program. HDF5 is linked nowhere else: a malformed file can corrupt its heap or
 * make it open other files, so it runs confined, and nothing that it says is trusted. */
#ifndef HSSRECON_H5_SPAWN_H
#define HSSRECON_H5_SPAWN_H

#include <stdatomic.h>

#include "h5/protocol.h"

struct hss_h5_call {
    const char *command;
    size_t count;
    const char *arguments[H5_MOST_INPUTS]; /* one for each input */
    int inputs[H5_MOST_INPUTS], output;    /* stay the caller's */
    const atomic_bool *stop;               /* may be NULL */
};

bool hss_h5_run(const struct hss_h5_call *call, struct hss_error *error);

#endif
