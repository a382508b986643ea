#include "scan/views.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "hssrecon/fft.h"
#include "hssrecon/file.h"
#include "scan/arrays.h"
#include "scan/image_head.h"

#define BLOCK_BYTES ((size_t)8 << 20)

struct series {
    const struct hss_frame *first;
    size_t images;
};

struct hss_views {
    const struct hss_options *options;
    int fd[HSS_VIEW_COUNT];
    uint64_t length[HSS_VIEW_COUNT];
    struct series *series;
    size_t series_count, series_capacity;
};

static bool put(struct hss_views *views, enum hss_view view, const void *bytes, size_t length,
                struct hss_error *error)
{
    uint64_t offset = views->length[view];
    views->length[view] += length;
    return hss_write_at(views->fd[view], bytes, length, offset, error);
}

static bool open_view(struct hss_views *views, enum hss_view view, const char *directory,
                      bool resume, struct hss_error *error)
{
    char path[PATH_MAX];
    if (!hss_path_join(path, directory, hss_view_file_name(view), error))
        return false;
    views->fd[view] = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | (resume ? 0 : O_TRUNC), 0600);
    return views->fd[view] >= 0 ||
           hss_fail_errno(error, "cannot create the %s images", hss_view_name(view));
}

struct hss_views *hss_views_open(const struct hss_scan *scan, const char *directory, bool resume,
                                 struct hss_error *error)
{
    struct hss_views *views = hss_alloc(1, sizeof *views, error);
    if (!views)
        return NULL;
    views->options = scan->options;
    struct hss_buffer header = {.limit = SIZE_MAX};
    bool ok = hss_mrd_put_text(&header, HSS_MRD_HEADER, scan->xml, scan->xml_length, error);
    for (enum hss_view view = 0; view < HSS_VIEW_COUNT; view++) {
        views->fd[view] = -1;
        if (ok && hss_view_is_made(scan->options, view))
            ok = open_view(views, view, directory, resume, error) &&
                 put(views, view, header.data, header.length, error);
    }
    hss_buffer_free(&header);
    if (ok)
        return views;
    hss_views_close(views);
    return NULL;
}

void hss_views_close(struct hss_views *views)
{
    if (!views)
        return;
    for (enum hss_view view = 0; view < HSS_VIEW_COUNT; view++)
        if (views->fd[view] >= 0)
            close(views->fd[view]);
    free(views->series);
    free(views);
}

static bool share_series(const struct hss_frame *a, const struct hss_frame *b)
{
    for (size_t dimension = 0; dimension < 3; dimension++)
        if (a->layout.axes[dimension].image != b->layout.axes[dimension].image)
            return false;
    return a->encoding == b->encoding;
}

static struct series *series_of(struct hss_views *views, const struct hss_frame *frame,
                                struct hss_error *error)
{
    for (size_t i = 0; i < views->series_count; i++)
        if (share_series(views->series[i].first, frame))
            return &views->series[i];
    struct series *series = hss_grow(views->series, &views->series_capacity,
                                     views->series_count + 1, sizeof *series, error);
    if (!series)
        return NULL;
    views->series = series;
    series[views->series_count] = (struct series){.first = frame};
    return &series[views->series_count++];
}

/* How much of the outer axis is put together at a time. */
static size_t block_rows(const struct hss_stacking *stacking)
{
    size_t bytes = stacking->planes * stacking->inner * stacking->pixel_bytes;
    return hss_size_min(BLOCK_BYTES / bytes + 1, stacking->outer);
}

static size_t block_bytes(const struct hss_stacking *stacking)
{
    return block_rows(stacking) * stacking->planes * stacking->inner * stacking->pixel_bytes;
}

size_t hss_views_memory(const struct hss_frame *frame, const struct hss_options *options)
{
    size_t most = 0;
    for (enum hss_view view = 0; view < HSS_VIEW_COUNT; view++) {
        struct hss_stacking stacking = hss_stacking(frame, options, view);
        if (stacking.planes > 0)
            most = hss_size_max(most, 2 * block_bytes(&stacking));
    }
    return most;
}

static bool put_pixels(struct hss_views *views, enum hss_view view,
                       const struct hss_journal *journal, const struct hss_image *image,
                       const struct hss_monitor *monitor, struct hss_error *error)
{
    struct hss_stacking stacking = hss_stacking(image->frame, views->options, view);
    size_t planes = stacking.planes, element = stacking.inner * stacking.pixel_bytes;
    uint8_t *slabs = hss_alloc_uncleared(block_bytes(&stacking), 1, error);
    void *pixels = hss_alloc_uncleared(block_bytes(&stacking), 1, error);
    bool ok = slabs && pixels;
    for (size_t first = 0; ok && first < stacking.outer; first += block_rows(&stacking)) {
        size_t rows = hss_size_min(block_rows(&stacking), stacking.outer - first);
        for (size_t i = 0; ok && i < planes; i++) {
            size_t plane = stacking.first_plane + i;
            uint64_t slab =
                image->pieces[plane] + hss_slab_offset(image->frame, views->options, plane, view);
            ok = hss_journal_read(journal, slabs + i * rows * element, rows * element,
                                  slab + first * element, error);
        }
        if (!ok)
            break;
        hss_transpose(slabs, planes, rows, element, pixels);
        /* The planes are positions in image space. */
        ok = (view != HSS_VIEW_KSPACE ||
              hss_fft_centred(pixels, rows, planes, stacking.inner, HSS_FFT_FORWARD, error)) &&
             put(views, view, pixels, rows * planes * element, error) &&
             hss_monitor_step(monitor, "store", 0, error);
    }
    free(pixels);
    free(slabs);
    return ok;
}

bool hss_views_append(struct hss_views *views, const struct hss_journal *journal,
                      const struct hss_image *image, const struct hss_monitor *monitor,
                      struct hss_error *error)
{
    struct series *series = series_of(views, image->frame, error);
    if (!series)
        return false;
    bool ok = true;
    /* The magnitudes come last, so that every view has the images that they list. */
    for (enum hss_view view = HSS_VIEW_COUNT; ok && view-- > 0;) {
        if (views->fd[view] < 0)
            continue;
        struct hss_buffer head = {.limit = SIZE_MAX};
        ok = hss_image_head_put(&head, image, views->options, view,
                                (size_t)(series - views->series), series->images, error) &&
             put(views, view, head.data, head.length, error) &&
             put_pixels(views, view, journal, image, monitor, error);
        hss_buffer_free(&head);
    }
    series->images++;
    return ok;
}

bool hss_views_finish(struct hss_views *views, struct hss_error *error)
{
    struct hss_buffer end = {.limit = SIZE_MAX};
    bool ok = hss_mrd_put_close(&end, error);
    for (enum hss_view view = 0; ok && view < HSS_VIEW_COUNT; view++) {
        int fd = views->fd[view];
        if (fd < 0)
            continue;
        ok = put(views, view, end.data, end.length, error) &&
             (ftruncate(fd, (off_t)views->length[view]) == 0 ||
              hss_fail_errno(error, "cannot store the images"));
        /* Only a hint, which lets the files be written side by side. */
        sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
    }
    for (enum hss_view view = 0; ok && view < HSS_VIEW_COUNT; view++)
        if (views->fd[view] >= 0 && fdatasync(views->fd[view]) != 0)
            ok = hss_fail_errno(error, "cannot flush the images");
    hss_buffer_free(&end);
    return ok;
}
