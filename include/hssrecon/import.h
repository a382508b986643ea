/* Any input file, known by its content, becomes one MRD stream. */
#ifndef HSSRECON_IMPORT_H
#define HSSRECON_IMPORT_H

#include <stdatomic.h>

#include "hssrecon/error.h"

enum hss_input_format {
    HSS_INPUT_MRD,
    HSS_INPUT_HDF5, /* ISMRMRD or fastMRI */
};

/* Reads a few bytes only. The error names what the file is instead, if that can be told. */
bool hss_input_recognise(const char *path, enum hss_input_format *format, struct hss_error *error);

/* Returns the path of the stream: `input` if it is one already, or else `converted`, which it
 * writes afresh and does not flush, since it can be made again. A failure leaves no such file.
 *
 * `group` names the HDF5 group to read; NULL or "" finds it. `stop` may be NULL. */
const char *hss_import(const char *input, const char *converted, const char *group,
                       const atomic_bool *stop, struct hss_error *error);

#endif
