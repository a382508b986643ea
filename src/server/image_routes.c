/* Images and results. Each is written whole to a file with no name before the reply starts, so that
 * a failure is an error and never a short download. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "hssrecon/export.h"
#include "hssrecon/file.h"
#include "server/routes.h"

/* A view that is larger than this is exported through the disk. */
#define LARGEST_IN_MEMORY ((off_t)32 << 20)

struct export_call {
    const struct hss_format *format;
    struct hss_export request;
    char directory[PATH_MAX];
    enum hss_state state;
};

static bool set_parameter(void *context, const char *name, const char *value,
                          struct hss_error *error)
{
    struct export_call *export = context;
    struct hss_export *request = &export->request;
    bool is_picture = export->format == &hss_formats[HSS_FORMAT_PNG];
    if (strcmp(name, "view") == 0)
        return hss_view_from_name(value, &request->view, error);
    if (export->format->one_image && strcmp(name, "z") == 0) {
        request->has_z = true;
        return hss_parameter_integer(name, value, 0, UINT16_MAX, &request->z, error);
    }
    if (is_picture && strcmp(name, "level") == 0) {
        request->has_level = true;
        return hss_parameter_real(name, value, &request->level, error);
    }
    if (is_picture && strcmp(name, "window") == 0)
        return hss_parameter_real(name, value, &request->window, error) &&
               (request->window > 0 ||
                hss_fail(error, HSS_BAD_OPTION, "'window' must be positive"));
    return hss_parameter_unknown(name, error);
}

static bool prepare(const struct call *call, struct export_call *export, struct hss_error *error)
{
    struct hss_job_status status;
    export->request.directory = export->directory;
    export->request.stop = &call->server->stopping;
    if (!hss_request_parameters(call->request, set_parameter, export, error) ||
        !hss_jobs_status(call->server->jobs, call->job, &status, error))
        return false;
    export->state = status.state;
    return hss_jobs_result_directory(call->server->jobs, call->job, export->directory, error);
}

static off_t view_size(const struct export_call *export, enum hss_view view)
{
    char path[PATH_MAX];
    struct stat file;
    bool found =
        hss_path_join(path, export->directory, hss_view_file_name(view), &(struct hss_error){0}) &&
        stat(path, &file) == 0;
    return found ? file.st_size : 0;
}

static bool is_large(const struct export_call *export)
{
    enum hss_format_id format = (enum hss_format_id)(export->format - hss_formats);
    off_t size = 0;
    /* An HDF5 file may carry the other views too. */
    for (enum hss_view view = 0; view < HSS_VIEW_COUNT; view++)
        if (format == HSS_FORMAT_HDF5 ||
            (view == export->request.view && format != HSS_FORMAT_LIST && format != HSS_FORMAT_PNG))
            size += view_size(export, view);
    return size > LARGEST_IN_MEMORY;
}

/* Returns the file, or -1. */
static int write_export(const struct call *call, const struct export_call *export, bool on_disk,
                        struct hss_error *error)
{
    int fd = on_disk ? hss_jobs_temporary_file(call->server->jobs, error)
                     : memfd_create("export", MFD_CLOEXEC);
    if (fd < 0 && !on_disk)
        hss_error_set_errno(error, "cannot create a file in memory");
    if (fd < 0 || export->format->write(&export->request, fd, error))
        return fd;
    close(fd);
    return -1;
}

static bool reply_export(const struct call *call, const struct export_call *export,
                         struct hss_error *error)
{
    /* Quick exports do not queue behind slow ones. */
    bool large = is_large(export);
    while (large && sem_wait(&call->server->export_turns) != 0 && errno == EINTR)
        continue;
    int fd = write_export(call, export, large, error);
    /* Fetching results and deleting their jobs is how a full disk is cleared. */
    if (fd < 0 && large && error->code == HSS_DISK_FULL)
        fd = write_export(call, export, false, error);
    if (large)
        sem_post(&call->server->export_turns);
    return fd >= 0 && hss_reply_file(call->request, export->format->media_type, fd, error);
}

static bool fail_state(enum hss_state state, struct hss_error *error)
{
    return hss_fail(error, HSS_CONFLICT, "the job has no result: its state is %s",
                    hss_state_names[state]);
}

/* What failed a job may also have spoilt the images that it had finished, so none is shown. */
bool hss_route_images(const struct call *call, struct hss_error *error)
{
    struct export_call export = {.format = &hss_formats[HSS_FORMAT_LIST]};
    if (!prepare(call, &export, error))
        return false;
    if (export.state == HSS_STATE_FAILED)
        return hss_reply_json(call->request, 200, json_pack("{s:[], s:[]}", "images", "views"),
                              error);
    return reply_export(call, &export, error);
}

bool hss_route_image(const struct call *call, struct hss_error *error)
{
    struct export_call export = {.format = &hss_formats[HSS_FORMAT_JSON]};
    const char *suffix = call->tail + strspn(call->tail, "0123456789");
    if (strcmp(suffix, hss_formats[HSS_FORMAT_PNG].suffix) == 0)
        export.format = &hss_formats[HSS_FORMAT_PNG];
    if (suffix == call->tail || (*suffix && strcmp(suffix, export.format->suffix) != 0))
        return hss_fail(error, HSS_NOT_FOUND, "an image is at images/N or images/N.png");
    export.request.image = strtoul(call->tail, NULL, 10);
    return prepare(call, &export, error) &&
           (export.state != HSS_STATE_FAILED || fail_state(export.state, error)) &&
           reply_export(call, &export, error);
}

bool hss_route_result(const struct call *call, struct hss_error *error)
{
    struct export_call export = {0};
    for (const struct hss_format *format = hss_formats; format < hss_formats + HSS_FORMAT_COUNT;
         format++)
        if (format->suffix && !format->one_image && strcmp(call->tail, format->suffix) == 0)
            export.format = format;
    if (!export.format)
        return hss_fail(
            error, HSS_NOT_FOUND,
            "the results are result.h5, result.mrd, result.nii.gz and result.dicom.tar");
    char disposition[96];
    snprintf(disposition, sizeof disposition, "attachment; filename=\"%s%s\"",
             hss_job_name(call->job).text, export.format->suffix);
    return prepare(call, &export, error) &&
           (export.state == HSS_STATE_DONE || fail_state(export.state, error)) &&
           reply_export(call, &export, error) &&
           hss_reply_header(call->request, "Content-Disposition", disposition, error);
}
