/* A tar of DICOM files, one for each plane, in a folder for each series. */
#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "export/dicom_image.h"
#include "export/writers.h"

#define TAR_BLOCK_SIZE (256 << 10)

struct writer {
    const struct hss_export *request;
    const struct hss_results *results;
    struct archive *tar;
    struct archive_entry *entry;
    struct hss_dicom file;
    struct hss_dicom_image image;
    struct hss_uid_seed content; /* the same images always get the same UIDs, and no others do */
    float *magnitudes;
    uint16_t *pixels;
};

static size_t plane_length(const ISMRMRD_ImageHeader *head)
{
    return (size_t)head->matrix_size[0] * head->matrix_size[1];
}

static bool read_plane(struct writer *writer, size_t image, size_t z, struct hss_error *error)
{
    size_t length = plane_length(&writer->results->images[image].image);
    return hss_export_goes_on(writer->request, error) &&
           hss_results_magnitudes(writer->results, image, z * length, length, writer->magnitudes,
                                  error);
}

/* One scale serves every plane, so that they can be compared. */
static bool survey_pixels(struct writer *writer, struct hss_error *error)
{
    float peak = 0;
    for (size_t i = 0; i < writer->results->count; i++) {
        const ISMRMRD_ImageHeader *head = &writer->results->images[i].image;
        size_t length = plane_length(head);
        if (!hss_uid_seed_add(&writer->content, head, sizeof *head, error))
            return false;
        for (size_t z = 0; z < head->matrix_size[2]; z++) {
            if (!read_plane(writer, i, z, error) ||
                !hss_uid_seed_add(&writer->content, writer->magnitudes, length * sizeof(float),
                                  error))
                return false;
            float top = hss_window_top(writer->magnitudes, length), plane_peak = 0;
            for (const float *pixel = writer->magnitudes; pixel < writer->magnitudes + length;
                 pixel++)
                if (*pixel > plane_peak && isfinite(*pixel))
                    plane_peak = *pixel;
            peak = fmaxf(peak, plane_peak);
            writer->image.window = fmax(writer->image.window, fminf(top, plane_peak));
        }
    }
    writer->image.slope = peak > 0 ? (double)peak / DICOM_BRIGHTEST : 1;
    writer->image.window /= writer->image.slope;
    return true;
}

static bool add_strings(struct hss_uid_seed *seed, const char *const *strings, size_t count,
                        struct hss_error *error)
{
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = hss_uid_seed_add(seed, strings[i], strlen(strings[i]) + 1, error);
    return ok;
}

static bool adopt_or_derive(char uid[DICOM_UID_SIZE], const char *stated, struct hss_uid_seed seed,
                            const char *role, struct hss_error *error)
{
    if (!hss_dicom_is_uid(stated))
        return hss_uid_derive(uid, seed, role, error);
    snprintf(uid, DICOM_UID_SIZE, "%s", stated);
    return true;
}

/* Scans join one study only if their headers name the same patient and the same visit. */
static bool name_study(struct writer *writer, struct hss_error *error)
{
    const struct hss_header *header = writer->image.header;
    const char *const details[] = {
        header->patient.id, header->patient.name, header->patient.birth_date,
        header->study.uid,  header->study.id,     header->study.accession_number,
        header->study.date, header->study.time,   header->system.institution,
    };
    const char *const others[] = {header->measurement.id, header->study.description,
                                  header->measurement.description, header->measurement.protocol,
                                  hss_view_name(writer->request->view)};
    struct hss_uid_seed visit = {{0}};
    if (!add_strings(&visit, details, HSS_COUNT(details), error) ||
        !add_strings(&writer->content, details, HSS_COUNT(details), error) ||
        !add_strings(&writer->content, others, HSS_COUNT(others), error))
        return false;
    bool is_known = *header->patient.id && (*header->study.uid || *header->study.date);
    return adopt_or_derive(writer->image.study_uid, header->study.uid,
                           is_known ? visit : writer->content, "study", error) &&
           adopt_or_derive(writer->image.frame_uid, header->measurement.frame_of_reference_uid,
                           writer->content, "frame", error);
}

static bool tar_failed(struct writer *writer, struct hss_error *error)
{
    errno = archive_errno(writer->tar);
    return hss_fail_errno(error, "cannot write the DICOM archive");
}

static bool write_plane(struct writer *writer, struct hss_error *error)
{
    struct hss_dicom_image *image = &writer->image;
    char path[64];
    snprintf(path, sizeof path, "series-%03zu/%06zu.dcm", image->series, ++image->instance);
    if (!read_plane(writer, image->placement->image, image->z, error) ||
        !hss_uid_derive(image->instance_uid, writer->content, path, error))
        return false;
    double gain = 1 / image->slope;
    for (size_t i = 0, length = plane_length(image->placement->head); i < length; i++) {
        double pixel = writer->magnitudes[i] * gain + 0.5;
        writer->pixels[i] = pixel >= DICOM_BRIGHTEST ? DICOM_BRIGHTEST
                            : pixel > 0              ? (uint16_t)pixel
                                                     : 0;
    }
    struct hss_buffer *bytes = &writer->file.bytes;
    bytes->length = 0;
    hss_dicom_put_image(&writer->file, image);
    if (writer->file.failed)
        return false;
    archive_entry_set_pathname(writer->entry, path);
    archive_entry_set_size(writer->entry, (la_int64_t)bytes->length);
    return (archive_write_header(writer->tar, writer->entry) == ARCHIVE_OK &&
            archive_write_data(writer->tar, bytes->data, bytes->length) ==
                (la_ssize_t)bytes->length) ||
           tar_failed(writer, error);
}

/* DICOM has tags for the other counters, but none that tells sets apart. */
static bool starts_series(const struct hss_placement *placements, size_t index)
{
    const ISMRMRD_ImageHeader *head = placements[index].head;
    return index == 0 ||
           head->image_series_index != placements[index - 1].head->image_series_index ||
           head->set != placements[index - 1].head->set;
}

static bool write_planes(struct writer *writer, const struct hss_placement *placements,
                         struct hss_error *error)
{
    struct hss_dicom_image *image = &writer->image;
    bool ok = true;
    for (size_t i = 0; ok && i < writer->results->count; i++) {
        if (starts_series(placements, i)) {
            char role[32];
            snprintf(role, sizeof role, "series %zu", ++image->series);
            image->instance = 0;
            ok = hss_uid_derive(image->series_uid, writer->content, role, error);
        }
        image->placement = &placements[i];
        for (image->z = 0; ok && image->z < placements[i].head->matrix_size[2]; image->z++)
            ok = write_plane(writer, error);
    }
    return ok;
}

static bool open_writer(struct writer *writer, int fd, struct hss_error *error)
{
    size_t longest = 0;
    for (size_t i = 0; i < writer->results->count; i++)
        longest = hss_size_max(longest, plane_length(&writer->results->images[i].image));
    if (!(writer->magnitudes = hss_alloc_uncleared(longest, sizeof *writer->magnitudes, error)) ||
        !(writer->image.pixels = writer->pixels =
              hss_alloc_uncleared(longest, sizeof *writer->pixels, error)))
        return false;
    struct stat stored;
    writer->tar = archive_write_new();
    writer->entry = archive_entry_new();
    if (!writer->tar || !writer->entry || fstat(writer->results->fd, &stored) != 0)
        return hss_fail_errno(error, "cannot start the DICOM archive");
    archive_entry_set_mode(writer->entry, AE_IFREG | 0644);
    archive_entry_set_mtime(writer->entry, stored.st_mtime, 0);
    return (archive_write_set_format_ustar(writer->tar) == ARCHIVE_OK &&
            archive_write_set_bytes_per_block(writer->tar, TAR_BLOCK_SIZE) == ARCHIVE_OK &&
            archive_write_set_bytes_in_last_block(writer->tar, 1) == ARCHIVE_OK &&
            archive_write_open_fd(writer->tar, fd) == ARCHIVE_OK) ||
           tar_failed(writer, error);
}

bool hss_export_dicom(const struct hss_export *request, const struct hss_results *results, int fd,
                      struct hss_error *error)
{
    if (request->view == HSS_VIEW_COMPLEX)
        return hss_fail(error, HSS_UNSUPPORTED,
                        "a DICOM MR image cannot be complex; fetch it as NIfTI, HDF5 or MRD");
    struct hss_placement *placements = hss_place_images(results, request->view, error);
    struct hss_header *header = placements ? hss_results_header(results, error) : NULL;
    struct writer writer = {
        .request = request,
        .results = results,
        .file = {.bytes = {.limit = SIZE_MAX}, .error = error},
        .image = {.header = header, .view = request->view},
    };
    bool ok = header && open_writer(&writer, fd, error) && survey_pixels(&writer, error) &&
              name_study(&writer, error) && write_planes(&writer, placements, error) &&
              (archive_write_close(writer.tar) == ARCHIVE_OK || tar_failed(&writer, error));
    archive_write_free(writer.tar);
    if (writer.entry)
        archive_entry_free(writer.entry);
    hss_buffer_free(&writer.file.bytes);
    free(writer.pixels);
    free(writer.magnitudes);
    hss_header_free(header);
    free(placements);
    return ok;
}
