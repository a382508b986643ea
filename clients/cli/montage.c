#include "montage.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "font.h"

#define TILE ((size_t)256)
#define MARGIN ((size_t)6)
#define DOT ((size_t)2)
#define LETTER_WIDTH ((FONT_WIDTH + 1) * DOT)
#define LINE_HEIGHT ((FONT_HEIGHT + 4) * DOT)
#define CELL_WIDTH (TILE + MARGIN)
#define CELL_HEIGHT (LINE_HEIGHT + TILE + MARGIN)
#define BAND_HEIGHT (LINE_HEIGHT + 2 * CELL_HEIGHT + MARGIN)
#define BACKGROUND 40
#define WHITE 255
#define ERROR_GAIN 5

/* The plane in which the mask lies: x across y of a slice, or y across z at the middle readout
 * position of a volume. */
struct picture {
    size_t width, height;
    double aspect; /* width over height; in the patient, unless it is a mask */
    float *pixels;
};

static void cut_plane(struct picture *picture, const ISMRMRD_ImageHeader *head, bool is_mask)
{
    size_t across = head->matrix_size[2] > 1, samples = head->matrix_size[0];
    picture->width = head->matrix_size[across];
    picture->height = head->matrix_size[across + 1];
    picture->aspect = head->field_of_view[across] / head->field_of_view[across + 1];
    if (is_mask || !isnormal(picture->aspect))
        picture->aspect = (double)picture->width / (double)picture->height;
    for (size_t i = 0; across && i < picture->width * picture->height; i++)
        picture->pixels[i] = picture->pixels[i * samples + samples / 2];
}

/* Of a view's middle image. The caller frees the pixels, whatever the outcome. */
static bool load_picture(struct picture *picture, const char *directory, enum hss_view view,
                         struct hss_error *error)
{
    struct hss_results results;
    bool ok = hss_results_open(&results, directory, view, error) &&
              (results.count > 0 || hss_fail(error, HSS_NOT_FOUND, "there is no image to draw"));
    if (ok) {
        size_t image = results.count / 2;
        const ISMRMRD_ImageHeader *head = &results.images[image].image;
        size_t count = (size_t)head->matrix_size[0] * head->matrix_size[1] * head->matrix_size[2];
        picture->pixels = hss_alloc(count, sizeof(float), error);
        ok = picture->pixels &&
             hss_results_magnitudes(&results, image, 0, count, picture->pixels, error);
        if (ok)
            cut_plane(picture, head, view == HSS_VIEW_MASK);
    }
    hss_results_close(&results);
    return ok;
}

/* The mean over the pixels that one dot of a tile covers, so that fine masks do not alias. */
static double sample(const struct picture *picture, size_t x, size_t y, size_t width, size_t height)
{
    size_t left = x * picture->width / width, top = y * picture->height / height;
    size_t right = hss_size_max((x + 1) * picture->width / width, left + 1);
    size_t bottom = hss_size_max((y + 1) * picture->height / height, top + 1);
    double sum = 0;
    for (size_t row = top; row < bottom; row++)
        for (size_t column = left; column < right; column++)
            sum += picture->pixels[row * picture->width + column];
    return sum / (double)((right - left) * (bottom - top));
}

static void draw_picture(struct montage *montage, size_t left, size_t top,
                         const struct picture *picture, double white)
{
    size_t width = (size_t)ceil(TILE * fmin(picture->aspect, 1));
    size_t height = (size_t)ceil(TILE / fmax(picture->aspect, 1));
    for (size_t y = 0; y < height; y++) {
        uint8_t *row = montage->grey + (top + y) * montage->width + left;
        for (size_t x = 0; x < width; x++)
            row[x] = (uint8_t)lround(WHITE * fmin(sample(picture, x, y, width, height) / white, 1));
    }
}

/* Cut off at `width`. */
static void draw_text(struct montage *montage, size_t left, size_t top, size_t width,
                      const char *text)
{
    size_t letters = hss_size_min(strlen(text), width / LETTER_WIDTH);
    for (size_t y = 0; y < FONT_HEIGHT * DOT; y++) {
        uint8_t *row = montage->grey + (top + 2 * DOT + y) * montage->width + left;
        for (size_t x = 0; x < letters * LETTER_WIDTH; x++) {
            size_t column = x % LETTER_WIDTH / DOT;
            if (column < FONT_WIDTH && font_is_inked(text[x / LETTER_WIDTH], y / DOT, column))
                row[x] = WHITE;
        }
    }
}

static size_t band_count(const struct comparison *comparison)
{
    return hss_size_min(comparison->files * comparison->samplings, MONTAGE_MOST_BANDS);
}

bool montage_create(struct montage *montage, const struct comparison *comparison,
                    struct hss_error *error)
{
    *montage = (struct montage){.comparison = comparison,
                                .width = MARGIN + (1 + comparison->methods) * CELL_WIDTH,
                                .height = band_count(comparison) * BAND_HEIGHT};
    montage->grey = hss_alloc_uncleared(montage->height, montage->width, error);
    if (!montage->grey)
        return false;
    memset(montage->grey, BACKGROUND, montage->height * montage->width);
    for (size_t band = 0; band < band_count(comparison); band++) {
        const struct trial *trial = comparison->trials + band * comparison->methods;
        char title[256];
        snprintf(title, sizeof title, "%s R=%g: %s", hss_pattern_names[trial->sampling.pattern],
                 trial->sampling.acceleration, basename(trial->file));
        draw_text(montage, MARGIN, band * BAND_HEIGHT, montage->width - MARGIN, title);
    }
    return true;
}

/* A trial's two cells, and the two at the start of its band. */
static bool draw_views(struct montage *montage, size_t left, size_t top, const char *caption,
                       const char *directory, struct hss_error *error)
{
    char error_caption[32];
    snprintf(error_caption, sizeof error_caption, "error x%d", ERROR_GAIN);
    const struct {
        enum hss_view view;
        const char *caption;
        size_t left, top;
        double gain; /* over the reference's window; 0 for a window up to 1 */
    } cells[] = {
        {HSS_VIEW_REFERENCE, "reference", MARGIN, top, 1},
        {HSS_VIEW_MASK, "mask", MARGIN, top + CELL_HEIGHT, 0},
        {HSS_VIEW_MAGNITUDE, caption, left, top, 1},
        {HSS_VIEW_ERROR, error_caption, left, top + CELL_HEIGHT, ERROR_GAIN},
    };
    double white = 1;
    bool ok = true;
    for (size_t i = 0; ok && i < HSS_COUNT(cells); i++) {
        struct picture picture = {0};
        ok = load_picture(&picture, directory, cells[i].view, error);
        if (ok && cells[i].view == HSS_VIEW_REFERENCE)
            white = hss_window_top(picture.pixels, picture.width * picture.height);
        if (ok) {
            draw_text(montage, cells[i].left, cells[i].top, TILE, cells[i].caption);
            draw_picture(montage, cells[i].left, cells[i].top + LINE_HEIGHT, &picture,
                         cells[i].gain ? white / cells[i].gain : 1);
        }
        free(picture.pixels);
    }
    return ok;
}

bool montage_add(struct montage *montage, const struct trial *trial, const char *directory,
                 struct hss_error *error)
{
    const struct comparison *comparison = montage->comparison;
    size_t index = (size_t)(trial - comparison->trials), band = index / comparison->methods;
    if (band >= band_count(comparison))
        return true;
    size_t left = MARGIN + (1 + index % comparison->methods) * CELL_WIDTH;
    size_t top = band * BAND_HEIGHT + LINE_HEIGHT;
    const char *method = hss_method_names[trial->method];
    char caption[64];
    if (trial->error.code) {
        snprintf(caption, sizeof caption, "%s failed", method);
        draw_text(montage, left, top, TILE, caption);
        return true;
    }
    snprintf(caption, sizeof caption, "%s %.2f dB", method, trial->figures[FIGURE_PSNR]);
    return draw_views(montage, left, top, caption, directory, error);
}
