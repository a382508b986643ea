#include <string.h>
#include <strings.h>

#include "export/writers.h"
#include "h5/spawn.h"
#include "hssrecon/file.h"

static bool check_image(const struct hss_export *request, const struct hss_results *results,
                        struct hss_error *error)
{
    if (request->image >= results->count)
        return hss_fail(error, HSS_NOT_FOUND, "there is no image %zu; the job has %zu%s",
                        request->image, results->count, results->closed ? "" : " so far");
    unsigned depth = results->images[request->image].image.matrix_size[2];
    return !request->has_z || request->z < depth ||
           hss_fail(error, HSS_BAD_OPTION, "z must be less than the image's depth of %u", depth);
}

static bool write_with(hss_export_writer *writer, enum hss_format_id id,
                       const struct hss_export *request, int fd, struct hss_error *error)
{
    struct hss_results results;
    bool ok = hss_results_open(&results, request->directory, request->view, error);
    if (ok && results.count == 0)
        ok =
            hss_fail(error, HSS_NOT_FOUND, "the job has no images%s", results.closed ? "" : " yet");
    ok = ok && (!hss_formats[id].one_image || check_image(request, &results, error)) &&
         writer(request, &results, fd, error);
    hss_results_close(&results);
    return ok;
}

static bool copy_stream(const struct hss_export *request, const struct hss_results *results, int fd,
                        struct hss_error *error)
{
    (void)request;
    struct hss_buffer close = {.limit = SIZE_MAX};
    bool ok = hss_results_copy(results, 0, results->length, fd, error) &&
              hss_mrd_put_close(&close, error) &&
              hss_write_all(fd, close.data, close.length, error);
    hss_buffer_free(&close);
    return ok;
}

/* The magnitudes bring along the views that the job was asked for. */
static bool call_helper(const struct hss_export *request, const struct hss_results *results, int fd,
                        struct hss_error *error)
{
    static const enum hss_view companions[] = {HSS_VIEW_REFERENCE, HSS_VIEW_ERROR, HSS_VIEW_COMPLEX,
                                               HSS_VIEW_KSPACE};
    struct hss_h5_call call = {
        .command = "write",
        .count = 1,
        .arguments = {"image"},
        .inputs = {results->fd},
        .output = fd,
        .stop = request->stop,
    };
    struct hss_results views[HSS_COUNT(companions)];
    size_t wanted = request->view == HSS_VIEW_MAGNITUDE ? HSS_COUNT(companions) : 0, tried = 0;
    bool ok = true;
    for (; ok && tried < wanted; tried++) {
        if (hss_results_open(&views[tried], request->directory, companions[tried], error)) {
            call.arguments[call.count] = hss_view_name(companions[tried]);
            call.inputs[call.count++] = views[tried].fd;
        } else {
            ok = error->code == HSS_NOT_FOUND;
        }
    }
    ok = ok && hss_h5_run(&call, error);
    while (tried > 0)
        hss_results_close(&views[--tried]);
    return ok;
}

static bool write_list(const struct hss_export *request, int fd, struct hss_error *error)
{
    struct hss_results results;
    bool ok = (hss_results_open(&results, request->directory, request->view, error) ||
               (error->code == HSS_NOT_FOUND && request->view == HSS_VIEW_MAGNITUDE)) &&
              hss_export_list(request, &results, fd, error);
    hss_results_close(&results);
    return ok;
}

static bool write_json(const struct hss_export *request, int fd, struct hss_error *error)
{
    return write_with(hss_export_json, HSS_FORMAT_JSON, request, fd, error);
}

static bool write_png(const struct hss_export *request, int fd, struct hss_error *error)
{
    return write_with(hss_export_png, HSS_FORMAT_PNG, request, fd, error);
}

static bool write_hdf5(const struct hss_export *request, int fd, struct hss_error *error)
{
    return write_with(call_helper, HSS_FORMAT_HDF5, request, fd, error);
}

static bool write_mrd(const struct hss_export *request, int fd, struct hss_error *error)
{
    return write_with(copy_stream, HSS_FORMAT_MRD, request, fd, error);
}

static bool write_nifti(const struct hss_export *request, int fd, struct hss_error *error)
{
    return write_with(hss_export_nifti, HSS_FORMAT_NIFTI, request, fd, error);
}

static bool write_dicom(const struct hss_export *request, int fd, struct hss_error *error)
{
    return write_with(hss_export_dicom, HSS_FORMAT_DICOM, request, fd, error);
}

const struct hss_format hss_formats[HSS_FORMAT_COUNT] = {
    [HSS_FORMAT_LIST] = {NULL, "application/json", false, write_list},
    [HSS_FORMAT_JSON] = {".json", "application/json", true, write_json},
    [HSS_FORMAT_PNG] = {".png", "image/png", true, write_png},
    [HSS_FORMAT_HDF5] = {".h5", "application/x-hdf5", false, write_hdf5},
    [HSS_FORMAT_MRD] = {".mrd", "application/octet-stream", false, write_mrd},
    [HSS_FORMAT_NIFTI] = {".nii.gz", "application/gzip", false, write_nifti},
    [HSS_FORMAT_DICOM] = {".dicom.tar", "application/x-tar", false, write_dicom},
};

const struct hss_format *hss_format_of(const char *name, struct hss_error *error)
{
    size_t length = strlen(name);
    for (const struct hss_format *format = hss_formats; format < hss_formats + HSS_FORMAT_COUNT;
         format++)
        if (format->suffix && length >= strlen(format->suffix) &&
            strcasecmp(name + length - strlen(format->suffix), format->suffix) == 0)
            return format;
    hss_error_set(error, HSS_BAD_OPTION,
                  "the output's name must end in .png, .h5, .mrd, .nii.gz, .dicom.tar or .json");
    return NULL;
}
