/* Where images lie in the patient, in DICOM's coordinates: mm to the left, the back and the head.
 */
#ifndef HSSRECON_EXPORT_GEOMETRY_H
#define HSSRECON_EXPORT_GEOMETRY_H

#include "hssrecon/export.h"

struct hss_vector {
    double at[3];
};

static inline double hss_vector_dot(struct hss_vector a, struct hss_vector b)
{
    return a.at[0] * b.at[0] + a.at[1] * b.at[1] + a.at[2] * b.at[2];
}

/* a + scale * b */
static inline struct hss_vector hss_vector_add(struct hss_vector a, double scale,
                                               struct hss_vector b)
{
    return (struct hss_vector){
        {a.at[0] + scale * b.at[0], a.at[1] + scale * b.at[1], a.at[2] + scale * b.at[2]}};
}

static inline struct hss_vector hss_vector_scale(double scale, struct hss_vector a)
{
    return hss_vector_add((struct hss_vector){{0}}, scale, a);
}

double hss_vector_length(struct hss_vector a);
struct hss_vector hss_vector_cross(struct hss_vector a, struct hss_vector b);

struct hss_placement {
    size_t image; /* its index in the results */
    const ISMRMRD_ImageHeader *head;
    struct hss_vector axes[3]; /* of x, y and z; orthonormal */
    double spacing[3];
    struct hss_vector origin; /* the centre of the first voxel */
};

/* Places every image, and orders them by series, set, contrast, phase and repetition, and then
 * along their normal. Refuses the views that are not images of the patient. The caller frees the
 * array. */
struct hss_placement *hss_place_images(const struct hss_results *results, enum hss_view view,
                                       struct hss_error *error);

/* Orders by all the counters but the slice, so 0 means that both are of one stack. */
int hss_compare_stacks(const ISMRMRD_ImageHeader *a, const ISMRMRD_ImageHeader *b);

#endif
