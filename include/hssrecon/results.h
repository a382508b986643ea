/* A job's stored images. Its directory holds one MRD stream for each view: the XML header, then
 * the images in order, each appended as it is finished, then a close. Image N of every view belongs
 * to image N of the magnitudes. A view that the job did not make has no file. */
#ifndef HSSRECON_RESULTS_H
#define HSSRECON_RESULTS_H

#include "hssrecon/header.h"
#include "hssrecon/mrd.h"

/* Pixels are ISMRMRD_FLOAT in one channel, but where noted. */
enum hss_view {
    HSS_VIEW_MAGNITUDE,
    HSS_VIEW_ZERO_FILLED,
    HSS_VIEW_MASK, /* 1 where acquired, in one plane's k-space; may be ISMRMRD_USHORT */
    HSS_VIEW_REFERENCE,
    HSS_VIEW_ERROR,
    HSS_VIEW_COMPLEX, /* ISMRMRD_CXFLOAT */
    HSS_VIEW_KSPACE,  /* ISMRMRD_CXFLOAT, one channel for each coil */
    HSS_VIEW_COUNT,
};

const char *hss_view_name(enum hss_view view);
/* The name with ".mrd". */
const char *hss_view_file_name(enum hss_view view);
bool hss_view_from_name(const char *name, enum hss_view *view, struct hss_error *error);

/* The whole images that a view held when it was opened. */
struct hss_results {
    int fd;
    struct hss_mrd_message header;
    struct hss_mrd_message *images; /* `image` is each one's head */
    size_t count;
    uint64_t length; /* of the header and those images, without the close */
    bool closed;     /* no more will come */
};

/* Fails with HSS_NOT_FOUND if the view has no file, or no header yet. Either way the struct can be
 * given to hss_results_close. */
bool hss_results_open(struct hss_results *results, const char *directory, enum hss_view view,
                      struct hss_error *error);
/* The same for a stream that is already open. Takes over `fd`. */
bool hss_results_adopt(struct hss_results *results, int fd, struct hss_error *error);
void hss_results_close(struct hss_results *results);

/* The caller frees what these return. Pixels as stored come from hss_mrd_read_body. */
struct hss_header *hss_results_header(const struct hss_results *results, struct hss_error *error);
char *hss_results_attributes(const struct hss_results *results, size_t image,
                             struct hss_error *error);

/* Copies bytes of the stream to the position of `fd`. */
bool hss_results_copy(const struct hss_results *results, uint64_t offset, uint64_t length, int fd,
                      struct hss_error *error);
/* Reads `count` pixels from pixel `first` on, as floats: complex ones give their modulus. */
bool hss_results_magnitudes(const struct hss_results *results, size_t image, size_t first,
                            size_t count, float *pixels, struct hss_error *error);

/* The top of a display window that starts at 0 and lets a few bright pixels saturate. Positive. */
float hss_window_top(const float *pixels, size_t count);

#endif
