/* One plane as a file of DICOM's MR Image Storage class (PS3.3 A.4, PS3.10). */
#ifndef HSSRECON_EXPORT_DICOM_IMAGE_H
#define HSSRECON_EXPORT_DICOM_IMAGE_H

#include "export/dicom_element.h"
#include "export/geometry.h"

/* Some viewers take sixteen bits as signed, whatever the file says. */
#define DICOM_BRIGHTEST INT16_MAX

struct hss_dicom_image {
    const struct hss_header *header;
    enum hss_view view;
    char study_uid[DICOM_UID_SIZE], frame_uid[DICOM_UID_SIZE];
    char series_uid[DICOM_UID_SIZE], instance_uid[DICOM_UID_SIZE];
    size_t series, instance; /* both from 1 */

    const struct hss_placement *placement;
    size_t z;
    const uint16_t *pixels;
    double slope;  /* from a pixel to the magnitude that it stands for */
    double window; /* in pixels' units, from 0 */
};

void hss_dicom_put_image(struct hss_dicom *file, const struct hss_dicom_image *image);

#endif
