#include "hssrecon/results.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "hssrecon/file.h"

static const struct {
    const char *name, *file_name;
} views[HSS_VIEW_COUNT] = {
    [HSS_VIEW_MAGNITUDE] = {"magnitude", "magnitude.mrd"},
    [HSS_VIEW_ZERO_FILLED] = {"zero-filled", "zero-filled.mrd"},
    [HSS_VIEW_MASK] = {"mask", "mask.mrd"},
    [HSS_VIEW_REFERENCE] = {"reference", "reference.mrd"},
    [HSS_VIEW_ERROR] = {"error", "error.mrd"},
    [HSS_VIEW_COMPLEX] = {"complex", "complex.mrd"},
    [HSS_VIEW_KSPACE] = {"kspace", "kspace.mrd"},
};

const char *hss_view_name(enum hss_view view)
{
    return views[view].name;
}

const char *hss_view_file_name(enum hss_view view)
{
    return views[view].file_name;
}

bool hss_view_from_name(const char *name, enum hss_view *view, struct hss_error *error)
{
    for (enum hss_view known = 0; known < HSS_VIEW_COUNT; known++)
        if (strcmp(name, views[known].name) == 0) {
            *view = known;
            return true;
        }
    return hss_fail(error, HSS_BAD_OPTION,
                    "view must be magnitude, zero-filled, mask, reference, error, complex or "
                    "kspace");
}

bool hss_results_open(struct hss_results *results, const char *directory, enum hss_view view,
                      struct hss_error *error)
{
    *results = (struct hss_results){.fd = -1};
    char path[PATH_MAX];
    if (!hss_path_join(path, directory, views[view].file_name, error))
        return false;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT)
        return hss_fail(error, HSS_NOT_FOUND, "the job has no %s images", views[view].name);
    if (fd < 0)
        return hss_fail_errno(error, "cannot open the %s images", views[view].name);
    return hss_results_adopt(results, fd, error);
}

static bool note_message(struct hss_results *results, size_t *capacity,
                         const struct hss_mrd_message *message, struct hss_error *error)
{
    if (results->length == 0 && message->id == HSS_MRD_HEADER) {
        results->header = *message;
    } else if (results->length > 0 && message->id == HSS_MRD_CLOSE) {
        results->closed = true;
        return true;
    } else if (results->length > 0 && message->id == HSS_MRD_IMAGE && message->body_size > 0) {
        struct hss_mrd_message *images =
            hss_grow(results->images, capacity, results->count + 1, sizeof *images, error);
        if (!images)
            return false;
        results->images = images;
        images[results->count++] = *message;
    } else {
        return hss_fail(error, HSS_MALFORMED, "the stored images are damaged");
    }
    results->length += hss_mrd_size(message);
    return true;
}

bool hss_results_adopt(struct hss_results *results, int fd, struct hss_error *error)
{
    *results = (struct hss_results){.fd = fd};
    struct stat status;
    if (fstat(fd, &status) != 0)
        return hss_fail_errno(error, "cannot read the stored images");
    struct hss_mrd_reader *reader = hss_mrd_reader_create(fd, 0, error);
    bool ok = reader != NULL;
    for (size_t capacity = 0; ok && !results->closed;) {
        struct hss_mrd_message message;
        enum hss_mrd_step step =
            hss_mrd_reader_next(reader, (uint64_t)status.st_size, &message, error);
        if (step == HSS_MRD_END)
            break;
        ok = step == HSS_MRD_MESSAGE && note_message(results, &capacity, &message, error);
    }
    hss_mrd_reader_free(reader);
    return ok && (results->length > 0 || hss_fail(error, HSS_NOT_FOUND, "there are no images yet"));
}

void hss_results_close(struct hss_results *results)
{
    if (results->fd >= 0)
        close(results->fd);
    free(results->images);
    *results = (struct hss_results){.fd = -1};
}

struct hss_header *hss_results_header(const struct hss_results *results, struct hss_error *error)
{
    void *xml = hss_mrd_read_body(results->fd, &results->header, error);
    struct hss_header *header =
        xml ? hss_header_parse(xml, results->header.body_size, error) : NULL;
    free(xml);
    return header;
}

char *hss_results_attributes(const struct hss_results *results, size_t image,
                             struct hss_error *error)
{
    const struct hss_mrd_message *message = &results->images[image];
    struct hss_mrd_message annex = {
        .offset = message->offset,
        .head_size = message->head_size,
        .body_size = message->annex_size,
    };
    return hss_mrd_read_body(results->fd, &annex, error);
}

bool hss_results_copy(const struct hss_results *results, uint64_t offset, uint64_t length, int fd,
                      struct hss_error *error)
{
    for (off_t at = (off_t)offset, end = (off_t)(offset + length); at < end;) {
        ssize_t count = sendfile(fd, results->fd, &at, (size_t)(end - at));
        if (count == 0)
            return hss_fail(error, HSS_MALFORMED, "the stored images are truncated");
        if (count < 0 && errno != EINTR)
            return hss_fail_errno(error, "cannot copy the images");
    }
    return true;
}

static bool read_pixels(const struct hss_results *results, size_t image, size_t first, size_t count,
                        void *pixels, struct hss_error *error)
{
    const struct hss_mrd_message *message = &results->images[image];
    size_t size = hss_mrd_pixel_size(&message->image);
    return hss_read_at(results->fd, pixels, count * size,
                       hss_mrd_body_offset(message) + first * size, error);
}

bool hss_results_magnitudes(const struct hss_results *results, size_t image, size_t first,
                            size_t count, float *pixels, struct hss_error *error)
{
    const ISMRMRD_ImageHeader *head = &results->images[image].image;
    if (head->data_type == ISMRMRD_FLOAT)
        return read_pixels(results, image, first, count, pixels, error);
    if (head->data_type != ISMRMRD_CXFLOAT && head->data_type != ISMRMRD_USHORT)
        return hss_fail(error, HSS_UNSUPPORTED, "an image has the data type %u", head->data_type);
    void *stored = hss_alloc_uncleared(count, hss_mrd_pixel_size(head), error);
    bool ok = stored && read_pixels(results, image, first, count, stored, error);
    for (size_t i = 0; ok && i < count; i++)
        pixels[i] = head->data_type == ISMRMRD_CXFLOAT ? cabsf(((float complex *)stored)[i])
                                                       : (float)((uint16_t *)stored)[i];
    free(stored);
    return ok;
}
