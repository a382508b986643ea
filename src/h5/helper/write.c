/* Images as libismrmrd stores them: under `dataset`, the XML header and a group for each series,
 * which holds `header`, `attributes` and `data` [image, channel, z, y, x]. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "h5/helper/helper.h"

/* The images of one view that share a series and a shape. */
struct series {
    const struct hss_results *view;
    size_t *images, count;
};

static bool write_failed(struct hss_error *error)
{
    if (errno == ENOSPC || errno == EDQUOT || errno == EFBIG)
        return hss_fail_errno(error, "cannot write the HDF5 file");
    return h5_fail(error, HSS_IO, "cannot write the HDF5 file");
}

hid_t h5_create_output(struct hss_error *error)
{
    /* HDF5 wants a path. Its default driver would resolve this one, which an unnamed file lacks. */
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    hid_t file = H5Pset_fapl_stdio(access) < 0
                     ? H5I_INVALID_HID
                     : H5Fcreate("/proc/self/fd/1", H5F_ACC_TRUNC, H5P_DEFAULT, access);
    if (file < 0)
        write_failed(error);
    return file;
}

static bool write_list(hid_t group, const char *name, hid_t type, const void *items, hsize_t count,
                       struct hss_error *error)
{
    hid_t dataset = H5Dcreate2(group, name, type, H5Screate_simple(1, &count, NULL), H5P_DEFAULT,
                               H5P_DEFAULT, H5P_DEFAULT);
    return (dataset >= 0 && H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, items) >= 0 &&
            H5Dclose(dataset) >= 0) ||
           write_failed(error);
}

static bool write_strings(hid_t group, const char *name, char *const *strings, size_t count,
                          struct hss_error *error)
{
    hid_t type = H5Tcopy(H5T_C_S1);
    return (H5Tset_size(type, H5T_VARIABLE) >= 0 || write_failed(error)) &&
           write_list(group, name, type, strings, count, error);
}

static bool write_heads(hid_t group, const struct series *series, struct hss_error *error)
{
    ISMRMRD_ImageHeader *heads = hss_alloc(series->count, sizeof *heads, error);
    char **attributes = hss_alloc(series->count, sizeof *attributes, error);
    bool ok = heads && attributes;
    for (size_t i = 0; ok && i < series->count; i++) {
        heads[i] = series->view->images[series->images[i]].image;
        attributes[i] = hss_results_attributes(series->view, series->images[i], error);
        ok = attributes[i] != NULL;
    }
    ok = ok && write_list(group, "header", h5_image_head_type(), heads, series->count, error) &&
         write_strings(group, "attributes", attributes, series->count, error);
    for (size_t i = 0; attributes && i < series->count; i++)
        free(attributes[i]);
    free(attributes);
    free(heads);
    return ok;
}

static hid_t pixel_type(const ISMRMRD_ImageHeader *head)
{
    if (head->data_type == ISMRMRD_CXFLOAT)
        return h5_complex_type("real", "imag");
    if (head->data_type == ISMRMRD_USHORT)
        return H5T_NATIVE_UINT16;
    return head->data_type == ISMRMRD_FLOAT ? H5T_NATIVE_FLOAT : H5I_INVALID_HID;
}

/* HDF5 only sets the space aside. The pixels are already as it stores them, and may be many. */
static bool write_pixels(hid_t group, const struct series *series, struct hss_error *error)
{
    const ISMRMRD_ImageHeader *head = &series->view->images[series->images[0]].image;
    const hsize_t shape[] = {series->count, head->channels, head->matrix_size[2],
                             head->matrix_size[1], head->matrix_size[0]};
    hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    if (H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY) < 0 ||
        H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER) < 0)
        return write_failed(error);
    hid_t dataset =
        H5Dcreate2(group, "data", pixel_type(head), H5Screate_simple(HSS_COUNT(shape), shape, NULL),
                   H5P_DEFAULT, creation, H5P_DEFAULT);
    haddr_t offset = dataset < 0 ? HADDR_UNDEF : H5Dget_offset(dataset);
    if (offset == HADDR_UNDEF || H5Dclose(dataset) < 0)
        return write_failed(error);
    if (lseek(STDOUT_FILENO, (off_t)offset, SEEK_SET) < 0)
        return hss_fail_errno(error, "cannot write the HDF5 file");
    bool ok = true;
    for (size_t i = 0; ok && i < series->count; i++) {
        const struct hss_mrd_message *image = &series->view->images[series->images[i]];
        ok = hss_results_copy(series->view, hss_mrd_body_offset(image), image->body_size,
                              STDOUT_FILENO, error);
    }
    return ok;
}

static bool write_series(hid_t parent, const char *view_name, size_t number,
                         const struct series *series, struct hss_error *error)
{
    char name[64];
    snprintf(name, sizeof name, "%s_%zu", view_name, number);
    hid_t group = H5Gcreate2(parent, name, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    return (group >= 0 || write_failed(error)) && write_heads(group, series, error) &&
           write_pixels(group, series, error) && (H5Gclose(group) >= 0 || write_failed(error));
}

static int compare_series(const ISMRMRD_ImageHeader *a, const ISMRMRD_ImageHeader *b)
{
    if (a->image_series_index != b->image_series_index)
        return a->image_series_index - b->image_series_index;
    if (a->channels != b->channels)
        return a->channels - b->channels;
    if (a->data_type != b->data_type)
        return a->data_type - b->data_type;
    return memcmp(a->matrix_size, b->matrix_size, sizeof a->matrix_size);
}

static int compare_images(const void *left, const void *right, void *images)
{
    size_t a = *(const size_t *)left, b = *(const size_t *)right;
    const struct hss_mrd_message *image = images;
    int order = compare_series(&image[a].image, &image[b].image);
    return order != 0 ? order : (a > b) - (a < b);
}

static bool write_view(hid_t parent, const char *name, const struct hss_results *view,
                       struct hss_error *error)
{
    size_t *order = hss_alloc(view->count, sizeof *order, error);
    if (!order)
        return false;
    for (size_t i = 0; i < view->count; i++)
        order[i] = i;
    qsort_r(order, view->count, sizeof *order, compare_images, view->images);
    bool ok = true;
    for (size_t first = 0, end = 0, number = 0; ok && first < view->count; first = end) {
        while (end < view->count && compare_series(&view->images[order[first]].image,
                                                   &view->images[order[end]].image) == 0)
            end++;
        ok = write_series(parent, name, number++,
                          &(struct series){view, order + first, end - first}, error);
    }
    free(order);
    return ok;
}

/* A string ends at its first NUL, so a header in UTF-16 is written anew. */
static bool write_xml(hid_t group, const struct hss_results *view, struct hss_error *error)
{
    char *stored = hss_mrd_read_body(view->fd, &view->header, error);
    if (!stored)
        return false;
    struct hss_header *header = NULL;
    struct hss_buffer plain = {.limit = SIZE_MAX};
    bool is_wide = memchr(stored, '\0', hss_size_min(view->header.body_size, 4)) != NULL;
    bool ok =
        !is_wide || ((header = hss_results_header(view, error)) &&
                     hss_header_reformat(&plain, header, NULL, header->system.channels, error));
    char *xml = is_wide ? (char *)plain.data : stored;
    ok = ok && write_strings(group, "xml", &xml, 1, error);
    hss_buffer_free(&plain);
    hss_header_free(header);
    free(stored);
    return ok;
}

bool h5_write_results(hid_t file, const struct hss_results *views, char *const *names, size_t count,
                      struct hss_error *error)
{
    hid_t group = H5Gcreate2(file, "dataset", H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    if (group < 0)
        return write_failed(error);
    bool ok = write_xml(group, &views[0], error);
    for (size_t i = 0; ok && i < count; i++)
        ok = write_view(group, names[i], &views[i], error);
    return ok && ((H5Gclose(group) >= 0 && H5Fclose(file) >= 0) || write_failed(error));
}
