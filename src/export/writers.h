/* One writer for each format. They are given the view that the request names, already open. */
#ifndef HSSRECON_EXPORT_WRITERS_H
#define HSSRECON_EXPORT_WRITERS_H

#include "hssrecon/export.h"

typedef bool hss_export_writer(const struct hss_export *request, const struct hss_results *results,
                               int fd, struct hss_error *error);

hss_export_writer hss_export_list, hss_export_json, hss_export_png, hss_export_nifti,
    hss_export_dicom;

/* For long writers to call between steps. */
static inline bool hss_export_goes_on(const struct hss_export *request, struct hss_error *error)
{
    return !request->stop || !*request->stop || hss_fail(error, HSS_CANCELLED, "cancelled");
}

/* The magnitudes of one plane, in the first channel. */
struct hss_picture {
    size_t width, height;
    float *pixels; /* the caller's to free */
};

/* The plane that a request for one image stands for. */
bool hss_picture_read(struct hss_picture *picture, const struct hss_export *request,
                      const struct hss_results *results, struct hss_error *error);

#endif
