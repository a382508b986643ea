/* Assembles a frame's planes. */
#ifndef HSSRECON_SCAN_LOADER_H
#define HSSRECON_SCAN_LOADER_H

#include "scan/combine.h"
#include "scan/readouts.h"

/* A set of lines, ready to be read as planes. */
struct hss_source {
    struct hss_readouts readouts;
    size_t rows, columns;
    uint8_t *mask;
    float complex *values; /* a slice's, until they are handed over */
    int spool;             /* a volume's */
};

struct hss_loader {
    const struct hss_frame *frame;
    struct hss_coils coils;
    struct hss_source data, reference;
    struct hss_line *reference_lines;
    uint8_t *thinning; /* the mask of the undersample option, if that is set */
};

/* Those of plane `index`, which past layout.planes is one of the echo planes. */
struct hss_plane_axes hss_plane_axes(const struct hss_layout *layout, size_t index);

/* Reads all of the frame's lines. A volume's go to a scratch file in `directory`. */
struct hss_loader *hss_loader_open(const struct hss_scan *scan, const struct hss_frame *frame,
                                   const struct hss_noise *noise, const char *directory,
                                   const struct hss_monitor *monitor, struct hss_error *error);
void hss_loader_free(struct hss_loader *loader);

/* Each plane can be taken once, several at a time. The caller frees its data and its reference,
 * after a failure too. Under the undersample option it is not yet thinned. */
bool hss_loader_plane(struct hss_loader *loader, size_t index, struct hss_plane *plane,
                      struct hss_error *error);
/* Makes an echo plane from its k-space along step 1, as [x][coil][step 1]. */
bool hss_loader_echo_plane(const struct hss_loader *loader, const float complex *hybrid,
                           struct hss_plane *plane, struct hss_error *error);

#endif
