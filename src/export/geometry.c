#include "export/geometry.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The cosine between directions that are meant to be at right angles, written to two places. */
#define MOST_SKEW 0.02

double hss_vector_length(struct hss_vector a)
{
    return sqrt(hss_vector_dot(a, a));
}

struct hss_vector hss_vector_cross(struct hss_vector a, struct hss_vector b)
{
    return (struct hss_vector){{a.at[1] * b.at[2] - a.at[2] * b.at[1],
                                a.at[2] * b.at[0] - a.at[0] * b.at[2],
                                a.at[0] * b.at[1] - a.at[1] * b.at[0]}};
}

/* `stored` is in a packed struct. */
static struct hss_vector vector_of(const void *stored)
{
    float values[3];
    memcpy(values, stored, sizeof values);
    return (struct hss_vector){{values[0], values[1], values[2]}};
}

static struct hss_vector unit(struct hss_vector a)
{
    return hss_vector_scale(1 / hss_vector_length(a), a);
}

static bool orient(struct hss_vector axes[3], const ISMRMRD_ImageHeader *head)
{
    struct hss_vector read = vector_of(head->read_dir), phase = vector_of(head->phase_dir);
    /* Simulators often leave the directions out. */
    if (hss_vector_length(read) == 0 && hss_vector_length(phase) == 0) {
        read = (struct hss_vector){{1, 0, 0}};
        phase = (struct hss_vector){{0, 1, 0}};
    }
    axes[0] = unit(read);
    double skew = hss_vector_dot(axes[0], unit(phase));
    axes[1] = unit(hss_vector_add(unit(phase), -skew, axes[0]));
    axes[2] = hss_vector_cross(axes[0], axes[1]);
    if (head->matrix_size[2] > 1 && hss_vector_dot(axes[2], vector_of(head->slice_dir)) < 0)
        axes[2] = hss_vector_scale(-1, axes[2]);
    return fabs(skew) <= MOST_SKEW;
}

static bool place(struct hss_placement *placement, struct hss_error *error)
{
    const ISMRMRD_ImageHeader *head = placement->head;
    if (!orient(placement->axes, head))
        return hss_fail(error, HSS_UNSUPPORTED,
                        "image %zu cannot be placed: its read and phase directions are not at "
                        "right angles",
                        placement->image);
    /* The centred Fourier transform puts the stated position on voxel n/2, rounded down. */
    placement->origin = vector_of(head->position);
    for (size_t axis = 0; axis < 3; axis++) {
        double extent = head->field_of_view[axis];
        int middle = head->matrix_size[axis] / 2;
        placement->spacing[axis] = extent > 0 ? extent / head->matrix_size[axis] : 1;
        placement->origin = hss_vector_add(placement->origin, -middle * placement->spacing[axis],
                                           placement->axes[axis]);
    }
    return isfinite(hss_vector_length(placement->origin)) ||
           hss_fail(error, HSS_UNSUPPORTED,
                    "image %zu cannot be placed: its position is not finite", placement->image);
}

int hss_compare_stacks(const ISMRMRD_ImageHeader *a, const ISMRMRD_ImageHeader *b)
{
    const int differences[] = {a->image_series_index - b->image_series_index, a->set - b->set,
                               a->contrast - b->contrast, a->phase - b->phase,
                               a->repetition - b->repetition};
    for (size_t i = 0; i < HSS_COUNT(differences); i++)
        if (differences[i] != 0)
            return differences[i];
    return 0;
}

static int compare_placements(const void *left, const void *right)
{
    const struct hss_placement *a = left, *b = right;
    int order = hss_compare_stacks(a->head, b->head);
    double depth_a = hss_vector_dot(a->origin, a->axes[2]);
    double depth_b = hss_vector_dot(b->origin, b->axes[2]);
    if (order == 0)
        order = (depth_a > depth_b) - (depth_a < depth_b);
    return order != 0 ? order : a->head->slice - b->head->slice;
}

struct hss_placement *hss_place_images(const struct hss_results *results, enum hss_view view,
                                       struct hss_error *error)
{
    if (view == HSS_VIEW_MASK || view == HSS_VIEW_KSPACE) {
        hss_error_set(error, HSS_UNSUPPORTED,
                      "the %s view has no place in the patient; fetch it as HDF5 or MRD",
                      hss_view_name(view));
        return NULL;
    }
    struct hss_placement *placements = hss_alloc(results->count, sizeof *placements, error);
    if (!placements)
        return NULL;
    for (size_t i = 0; i < results->count; i++) {
        placements[i] = (struct hss_placement){.image = i, .head = &results->images[i].image};
        if (!place(&placements[i], error)) {
            free(placements);
            return NULL;
        }
    }
    qsort(placements, results->count, sizeof *placements, compare_placements);
    return placements;
}
