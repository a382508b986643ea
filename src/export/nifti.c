/* NIfTI-1: one grid [x, y, z, volume], and one affine map from it to RAS coordinates. */
#include <fcntl.h>
#include <math.h>
#include <nifti/nifti1.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "export/geometry.h"
#include "export/writers.h"
#include "hssrecon/file.h"

/* How far a voxel may lie from where the grid puts it, as a share of the smallest spacing. */
#define TOLERANCE 0.1
#define COPY_SIZE ((size_t)256 << 10)
/* Noisy floats hold no repeats to search for, and only runs of zeros are worth finding. */
#define GZIP_MODE "wb1R"

struct grid {
    const struct hss_placement *first;
    size_t stack_length, size[4];
    struct hss_vector steps[3]; /* from a voxel to the next */
    bool is_unplaced;           /* every slice was given the same position */
};

static bool not_one_volume(const char *reason, struct hss_error *error)
{
    return hss_fail(error, HSS_UNSUPPORTED,
                    "the images do not form one NIfTI volume: %s; fetch them as DICOM, HDF5 or MRD",
                    reason);
}

static double distance(struct hss_vector a, struct hss_vector b)
{
    return hss_vector_length(hss_vector_add(a, -1, b));
}

static double tolerance_of(const struct hss_placement *image)
{
    return TOLERANCE * fmin(fmin(image->spacing[0], image->spacing[1]), image->spacing[2]);
}

static void lay_grid(struct grid *grid, const struct hss_placement *images, size_t count)
{
    *grid = (struct grid){.first = images, .stack_length = 1};
    while (grid->stack_length < count &&
           hss_compare_stacks(images->head, images[grid->stack_length].head) == 0)
        grid->stack_length++;
    for (size_t axis = 0; axis < 3; axis++) {
        grid->size[axis] = images->head->matrix_size[axis];
        grid->steps[axis] = hss_vector_scale(images->spacing[axis], images->axes[axis]);
    }
    struct hss_vector span =
        hss_vector_add(images[grid->stack_length - 1].origin, -1, images->origin);
    grid->is_unplaced = hss_vector_length(span) == 0;
    /* Slices may have gaps, so their positions give the step. */
    if (grid->size[2] == 1 && hss_vector_dot(span, images->axes[2]) > tolerance_of(images))
        grid->steps[2] = hss_vector_scale(1 / (double)(grid->stack_length - 1), span);
    grid->size[2] *= grid->stack_length;
    grid->size[3] = count / grid->stack_length;
}

static bool check_image(const struct grid *grid, size_t index, struct hss_error *error)
{
    const struct hss_placement *first = grid->first, *image = first + index;
    size_t place = index % grid->stack_length;
    if (memcmp(image->head->matrix_size, first->head->matrix_size,
               sizeof first->head->matrix_size) != 0 ||
        image->head->data_type != first->head->data_type || image->head->channels != 1)
        return not_one_volume("they differ in size", error);
    for (size_t axis = 0; axis < 3; axis++)
        if (first->head->matrix_size[axis] *
                distance(hss_vector_scale(image->spacing[axis], image->axes[axis]),
                         hss_vector_scale(first->spacing[axis], first->axes[axis])) >
            tolerance_of(first))
            return not_one_volume("they differ in orientation or in field of view", error);
    if (index > 0 && (hss_compare_stacks(image[-1].head, image->head) != 0) != (place == 0))
        return not_one_volume("not every volume has the same slices", error);
    double z = grid->is_unplaced ? 0 : (double)(place * first->head->matrix_size[2]);
    if (distance(image->origin, hss_vector_add(first->origin, z, grid->steps[2])) >
        tolerance_of(first))
        return not_one_volume(index == place ? "the slices are not evenly spaced"
                                             : "the volumes lie in different places",
                              error);
    return true;
}

static bool check_grid(const struct grid *grid, size_t count, struct hss_error *error)
{
    for (size_t i = 0; i < count; i++)
        if (!check_image(grid, i, error))
            return false;
    if (count % grid->stack_length != 0)
        return not_one_volume("not every volume has the same slices", error);
    for (size_t axis = 0; axis < HSS_COUNT(grid->size); axis++)
        if (grid->size[axis] > INT16_MAX)
            return not_one_volume("an axis is longer than 32767", error);
    return true;
}

static struct hss_vector to_ras(struct hss_vector lps)
{
    return (struct hss_vector){{-lps.at[0], -lps.at[1], lps.at[2]}};
}

/* The quaternion (a, b, c, d) of the rotation whose columns are x, y and their cross product. Each
 * row below is a multiple of it, and the one with the largest diagonal is the most exact. */
static void set_quaternion(nifti_1_header *header, struct hss_vector x, struct hss_vector y)
{
    struct hss_vector z = hss_vector_cross(x, y);
    double xx = x.at[0], yy = y.at[1], zz = z.at[2];
    double ab = y.at[2] - z.at[1], ac = z.at[0] - x.at[2], ad = x.at[1] - y.at[0];
    double bc = x.at[1] + y.at[0], bd = z.at[0] + x.at[2], cd = y.at[2] + z.at[1];
    const double rows[4][4] = {{1 + xx + yy + zz, ab, ac, ad},
                               {ab, 1 + xx - yy - zz, bc, bd},
                               {ac, bc, 1 - xx + yy - zz, cd},
                               {ad, bd, cd, 1 - xx - yy + zz}};
    size_t best = 0;
    for (size_t i = 1; i < 4; i++)
        if (rows[i][i] > rows[best][best])
            best = i;
    double scale = copysign(0.5 / sqrt(rows[best][best]), rows[best][0]);
    header->quatern_b = (float)(scale * rows[best][1]);
    header->quatern_c = (float)(scale * rows[best][2]);
    header->quatern_d = (float)(scale * rows[best][3]);
}

static void set_transforms(nifti_1_header *header, const struct grid *grid)
{
    const struct hss_vector *axes = grid->first->axes;
    struct hss_vector origin = to_ras(grid->first->origin);
    float *rows[] = {header->srow_x, header->srow_y, header->srow_z};
    for (size_t axis = 0; axis < 3; axis++) {
        header->pixdim[1 + axis] = (float)hss_vector_length(grid->steps[axis]);
        rows[axis][3] = (float)origin.at[axis];
        for (size_t row = 0; row < 3; row++)
            rows[row][axis] = (float)to_ras(grid->steps[axis]).at[row];
    }
    header->sform_code = NIFTI_XFORM_SCANNER_ANAT;

    header->pixdim[0] = hss_vector_dot(hss_vector_cross(axes[0], axes[1]), axes[2]) < 0 ? -1 : 1;
    set_quaternion(header, to_ras(axes[0]), to_ras(axes[1]));
    header->qoffset_x = header->srow_x[3];
    header->qoffset_y = header->srow_y[3];
    header->qoffset_z = header->srow_z[3];
    /* A quaternion cannot describe slices that are shifted sideways. */
    double shear =
        (double)grid->size[2] * hss_vector_length(hss_vector_cross(grid->steps[2], axes[2]));
    header->qform_code =
        shear <= tolerance_of(grid->first) ? NIFTI_XFORM_SCANNER_ANAT : NIFTI_XFORM_UNKNOWN;
}

static bool compress_bytes(gzFile file, const void *bytes, size_t length, struct hss_error *error)
{
    return gzwrite(file, bytes, (unsigned)length) > 0 ||
           hss_fail_errno(error, "cannot write the NIfTI file");
}

static bool write_header(gzFile file, const struct grid *grid, struct hss_error *error)
{
    const nifti1_extender no_extensions = {{0}};
    const ISMRMRD_ImageHeader *head = grid->first->head;
    if (head->data_type != ISMRMRD_FLOAT && head->data_type != ISMRMRD_CXFLOAT)
        return not_one_volume("their pixels are not floats", error);
    nifti_1_header header = {
        .sizeof_hdr = sizeof header,
        .dim_info = FPS_INTO_DIM_INFO(1, 2, 3),
        .dim = {grid->size[3] > 1 ? 4 : 3, 1, 1, 1, 1, 1, 1, 1},
        .datatype = head->data_type == ISMRMRD_FLOAT ? NIFTI_TYPE_FLOAT32 : NIFTI_TYPE_COMPLEX64,
        .bitpix = (short)(CHAR_BIT * hss_mrd_pixel_size(head)),
        .pixdim = {1, 1, 1, 1, 1, 1, 1, 1},
        .vox_offset = sizeof header + sizeof no_extensions,
        .scl_slope = 1,
        .xyzt_units = NIFTI_UNITS_MM,
        .descrip = "hssrecon",
        .magic = "n+1",
    };
    for (size_t axis = 0; axis < HSS_COUNT(grid->size); axis++)
        header.dim[1 + axis] = (short)grid->size[axis];
    set_transforms(&header, grid);
    return compress_bytes(file, &header, sizeof header, error) &&
           compress_bytes(file, &no_extensions, sizeof no_extensions, error);
}

static bool write_pixels(gzFile file, const struct hss_export *request,
                         const struct hss_results *results, const struct hss_placement *images,
                         struct hss_error *error)
{
    void *bytes = hss_alloc_uncleared(COPY_SIZE, 1, error);
    bool ok = bytes != NULL;
    for (size_t i = 0; i < results->count; i++) {
        const struct hss_mrd_message *image = &results->images[images[i].image];
        for (size_t done = 0; ok && done < image->body_size; done += COPY_SIZE) {
            size_t length = hss_size_min(COPY_SIZE, image->body_size - done);
            ok =
                hss_export_goes_on(request, error) &&
                hss_read_at(results->fd, bytes, length, hss_mrd_body_offset(image) + done, error) &&
                compress_bytes(file, bytes, length, error);
        }
    }
    free(bytes);
    return ok;
}

static bool write_file(const struct hss_export *request, const struct hss_results *results,
                       const struct grid *grid, int fd, struct hss_error *error)
{
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0); /* for zlib to close */
    gzFile file = gzdopen(copy, GZIP_MODE);
    if (!file) {
        hss_error_set_errno(error, "cannot start the NIfTI file");
        close(copy);
        return false;
    }
    gzbuffer(file, COPY_SIZE);
    bool ok =
        write_header(file, grid, error) && write_pixels(file, request, results, grid->first, error);
    if (gzclose(file) != Z_OK && ok)
        return hss_fail_errno(error, "cannot write the NIfTI file");
    return ok;
}

bool hss_export_nifti(const struct hss_export *request, const struct hss_results *results, int fd,
                      struct hss_error *error)
{
    struct hss_placement *images = hss_place_images(results, request->view, error);
    if (!images)
        return false;
    struct grid grid;
    lay_grid(&grid, images, results->count);
    bool ok =
        check_grid(&grid, results->count, error) && write_file(request, results, &grid, fd, error);
    free(images);
    return ok;
}
