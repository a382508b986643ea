#include "scan/image_head.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* The members of MRD's headers are not aligned, so they are passed as bytes. Returns the length. */
static float copy_vector(void *to, const void *from)
{
    float vector[3];
    memcpy(vector, from, sizeof vector);
    float length = hypotf(hypotf(vector[0], vector[1]), vector[2]);
    if (!isfinite(length))
        return 0;
    memcpy(to, vector, sizeof vector);
    return length;
}

static void set_geometry(ISMRMRD_ImageHeader *head, const struct hss_frame *frame)
{
    const ISMRMRD_AcquisitionHeader *line = &frame->centre_head;
    copy_vector(head->position, line->position);
    copy_vector(head->patient_table_position, line->patient_table_position);
    float length = copy_vector(head->read_dir, line->read_dir);
    length += copy_vector(head->phase_dir, line->phase_dir);
    length += copy_vector(head->slice_dir, line->slice_dir);
    /* Simulations often give no directions. */
    if (length == 0)
        head->read_dir[0] = head->phase_dir[1] = head->slice_dir[2] = 1;
    for (size_t dimension = 0; dimension < 3; dimension++)
        head->field_of_view[dimension] = (float)frame->layout.axes[dimension].field_of_view;
}

static ISMRMRD_ImageHeader head_of(const struct hss_frame *frame,
                                   const struct hss_stacking *stacking)
{
    const ISMRMRD_AcquisitionHeader *line = &frame->centre_head;
    ISMRMRD_ImageHeader head = {
        .data_type = stacking->data_type,
        .measurement_uid = line->measurement_uid,
        .matrix_size = {(uint16_t)stacking->size[0], (uint16_t)stacking->size[1],
                        (uint16_t)stacking->size[2]},
        .channels = (uint16_t)stacking->channels,
        .average = line->idx.average,
        .slice = line->idx.slice,
        .contrast = line->idx.contrast,
        .phase = line->idx.phase,
        .repetition = line->idx.repetition,
        .set = line->idx.set,
        .acquisition_time_stamp = line->acquisition_time_stamp,
        .image_type = stacking->data_type == ISMRMRD_CXFLOAT ? ISMRMRD_IMTYPE_COMPLEX
                                                             : ISMRMRD_IMTYPE_MAGNITUDE,
    };
    memcpy(head.physiology_time_stamp, line->physiology_time_stamp,
           sizeof head.physiology_time_stamp);
    memcpy(head.user_int, line->user_int, sizeof head.user_int);
    memcpy(head.user_float, line->user_float, sizeof head.user_float);
    set_geometry(&head, frame);
    return head;
}

bool hss_image_head_put(struct hss_buffer *stream, const struct hss_image *image,
                        const struct hss_options *options, enum hss_view view, size_t series,
                        size_t index, struct hss_error *error)
{
    struct hss_stacking stacking = hss_stacking(image->frame, options, view);
    ISMRMRD_ImageHeader head = head_of(image->frame, &stacking);
    head.image_series_index = (uint16_t)series;
    head.image_index = (uint16_t)(index + 1);

    double top = image->window_top[view] > 0 ? image->window_top[view] : 1;
    const double numbers[] = {
        head.read_dir[0],  head.read_dir[1],  head.read_dir[2], head.phase_dir[0],
        head.phase_dir[1], head.phase_dir[2], top / 2,          top,
        (double)index + 1};
    char text[HSS_COUNT(numbers)][24], name[48];
    for (size_t i = 0; i < HSS_COUNT(numbers); i++)
        snprintf(text[i], sizeof text[i], "%.9g", numbers[i]);
    snprintf(name, sizeof name, "hssrecon_%s",
             view == HSS_VIEW_MAGNITUDE ? hss_method_names[options->recon.method]
                                        : hss_view_name(view));
    const struct hss_mrd_attribute attributes[] = {
        {"DataRole", "Image"},
        {"GADGETRON_DataRole", "Image"},
        {"ImageRowDir", text[0]},
        {"ImageRowDir", text[1]},
        {"ImageRowDir", text[2]},
        {"ImageColumnDir", text[3]},
        {"ImageColumnDir", text[4]},
        {"ImageColumnDir", text[5]},
        {"WindowCenter", text[6]},
        {"WindowWidth", text[7]},
        {"ImageNumber", text[8]},
        {"GADGETRON_ImageNumber", text[8]},
        {"ImageComment", name},
        {"GADGETRON_ImageComment", name},
        {"SequenceDescriptionAdditional", name},
    };
    return hss_mrd_put_image_head(stream, &head, attributes, HSS_COUNT(attributes), error);
}
