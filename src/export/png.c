#include <png.h>
#include <stdlib.h>

#include "export/writers.h"
#include "hssrecon/file.h"

bool hss_picture_read(struct hss_picture *picture, const struct hss_export *request,
                      const struct hss_results *results, struct hss_error *error)
{
    const uint16_t *size = results->images[request->image].image.matrix_size;
    size_t z = request->has_z ? request->z : size[2] / 2U;
    *picture = (struct hss_picture){.width = size[0], .height = size[1]};
    if (!request->has_z && size[2] > 1 && (size[0] == 1 || size[1] == 1)) {
        *picture = (struct hss_picture){.width = (size_t)size[0] * size[1], .height = size[2]};
        z = 0;
    }
    size_t count = picture->width * picture->height;
    picture->pixels = hss_alloc_uncleared(count, sizeof *picture->pixels, error);
    return picture->pixels && hss_results_magnitudes(results, request->image, z * count, count,
                                                     picture->pixels, error);
}

static void shade(const struct hss_export *request, const struct hss_picture *picture,
                  uint8_t *grays)
{
    size_t count = picture->width * picture->height;
    double window = request->window > 0 ? request->window : hss_window_top(picture->pixels, count);
    double black = request->has_level ? request->level - window / 2 : 0, gain = UINT8_MAX / window;
    for (size_t i = 0; i < count; i++) {
        double gray = (picture->pixels[i] - black) * gain + 0.5;
        grays[i] = gray >= UINT8_MAX ? UINT8_MAX : gray > 0 ? (uint8_t)gray : 0;
    }
}

bool hss_png_write(int fd, const uint8_t *grays, size_t width, size_t height,
                   struct hss_error *error)
{
    png_image image = {
        .version = PNG_IMAGE_VERSION,
        .width = (png_uint_32)width,
        .height = (png_uint_32)height,
        .format = PNG_FORMAT_GRAY,
        .flags = PNG_IMAGE_FLAG_FAST,
    };
    png_alloc_size_t length = PNG_IMAGE_PNG_SIZE_MAX(image);
    void *bytes = hss_alloc_uncleared(length, 1, error);
    bool ok = bytes &&
              (png_image_write_to_memory(&image, bytes, &length, false, grays, 0, NULL) ||
               hss_fail(error, HSS_INTERNAL, "cannot encode a PNG: %s", image.message)) &&
              hss_write_all(fd, bytes, length, error);
    free(bytes);
    return ok;
}

bool hss_export_png(const struct hss_export *request, const struct hss_results *results, int fd,
                    struct hss_error *error)
{
    struct hss_picture picture;
    uint8_t *grays = hss_picture_read(&picture, request, results, error)
                         ? hss_alloc_uncleared(picture.width, picture.height, error)
                         : NULL;
    if (grays)
        shade(request, &picture, grays);
    bool ok = grays && hss_png_write(fd, grays, picture.width, picture.height, error);
    free(grays);
    free(picture.pixels);
    return ok;
}
