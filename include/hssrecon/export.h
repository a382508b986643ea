/* A job's stored images in the formats that people use. Each call sees the images finished so far.
 * A view or an image that is not there is HSS_NOT_FOUND; images that a format cannot hold are
 * HSS_UNSUPPORTED; a z outside the image is HSS_BAD_OPTION. */
#ifndef HSSRECON_EXPORT_H
#define HSSRECON_EXPORT_H

#include <stdatomic.h>

#include "hssrecon/results.h"

/* Zero is the default of every member but the directory. */
struct hss_export {
    const char *directory;
    enum hss_view view;
    size_t image; /* for the formats that hold one */

    /* One z of a 3D image. Without it JSON holds them all, and PNG shows the middle one; or, if the
     * image is one pixel wide or high, the plane that it does span. */
    bool has_z;
    size_t z;
    /* PNG shows level - window/2 as black and level + window/2 as white, in the pixels' units.
     * Without a window it runs from 0 to hss_window_top. Without a level it starts at 0. */
    double window, level;
    bool has_level;

    const atomic_bool *stop; /* may be NULL */
};

enum hss_format_id {
    HSS_FORMAT_LIST, /* {"images": [...]}; empty before the first magnitude image */
    HSS_FORMAT_JSON,
    HSS_FORMAT_PNG,
    HSS_FORMAT_HDF5,
    HSS_FORMAT_MRD,
    HSS_FORMAT_NIFTI,
    HSS_FORMAT_DICOM,
    HSS_FORMAT_COUNT,
};

struct hss_format {
    const char *suffix; /* such as ".nii.gz"; NULL for the list */
    const char *media_type;
    bool one_image; /* otherwise it holds the whole view, and is served as "result" + suffix */
    /* `fd` is an empty file or memfd, open for reading and writing, and stays the caller's. Its
     * position afterwards is unspecified. Blocks, and may take seconds on a large job. */
    bool (*write)(const struct hss_export *request, int fd, struct hss_error *error);
};

extern const struct hss_format hss_formats[HSS_FORMAT_COUNT];

/* By the end of a file's name. The error, HSS_BAD_OPTION, lists the suffixes. */
const struct hss_format *hss_format_of(const char *name, struct hss_error *error);

/* For pictures that are put together elsewhere. `grays` is [height][width]. */
bool hss_png_write(int fd, const uint8_t *grays, size_t width, size_t height,
                   struct hss_error *error);

#endif
