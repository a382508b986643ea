#include "scan/metrics.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "hssrecon/file.h"
#include "hssrecon/pipeline.h"

#define FILE_NAME "metrics.jsonl"

json_t *hss_json_figure(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

int hss_metrics_open(const char *directory, struct hss_error *error)
{
    char path[PATH_MAX];
    if (!hss_path_join(path, directory, FILE_NAME, error))
        return -1;
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0)
        hss_error_set_errno(error, "cannot create the metrics");
    return fd;
}

/* Takes over `value`. */
static bool add_line(int fd, const char *kind, json_t *value, struct hss_error *error)
{
    json_t *line = json_pack("{so}", kind, value);
    char *text = json_dumps(line, JSON_COMPACT);
    json_decref(line);
    if (!text)
        return hss_fail(error, HSS_OUT_OF_MEMORY, "cannot format the metrics");
    size_t length = strlen(text);
    text[length] = '\n';
    bool ok = hss_write_all(fd, text, length + 1, error);
    free(text);
    return ok;
}

static json_t *curve_to_json(const struct hss_curve *curve)
{
    json_t *points = json_array();
    for (size_t i = 0; i < curve->count; i++)
        json_array_append_new(points, json_pack("{sI so}", "update", (json_int_t)curve->update[i],
                                                "value", hss_json_figure(curve->value[i])));
    return points;
}

static json_t *with_scores(json_t *object, const struct hss_scores *scores)
{
    json_object_set_new(object, "psnr", hss_json_figure(scores->psnr));
    json_object_set_new(object, "ssim", hss_json_figure(scores->ssim));
    json_object_set_new(object, "nmse", hss_json_figure(scores->nmse));
    return object;
}

bool hss_metrics_add_plane(int fd, const struct hss_piece *piece, bool is_scored,
                           struct hss_error *error)
{
    const struct hss_plane_report *report = &piece->report;
    const struct {
        const char *name;
        json_t *value;
    } members[] = {
        {"image", json_integer((json_int_t)piece->image)},
        {"plane", json_integer((json_int_t)piece->plane)},
        {"method", json_string(hss_method_names[report->method])},
        {"groups", report->groups == HSS_GROUPS_AUTO
                       ? json_null()
                       : json_string(hss_groups_names[report->groups])},
        {"group_count", json_integer(report->group_count)},
        {"held_out_groups", json_integer(report->held_out_groups)},
        {"acceleration", hss_json_figure(report->acceleration)},
        {"noise_variance", hss_json_figure(report->noise_variance)},
        {"held_out_error", hss_json_figure(report->held_out_error)},
        {"strength", hss_json_figure(report->strength)},
        {"alpha", hss_json_figure(report->alpha)},
        {"iterations", json_integer(report->iterations)},
        {"updates", json_integer(report->updates)},
        {"checkpoint", json_integer(report->checkpoint)},
        {"residual", hss_json_figure(report->residual)},
        {"error_bound", hss_json_figure(report->error_bound)},
        {"seconds", json_pack("{so so so so so}", "load", hss_json_figure(piece->load_seconds),
                              "split", hss_json_figure(report->split_seconds), "learn",
                              hss_json_figure(report->learn_seconds), "solve",
                              hss_json_figure(report->solve_seconds), "combine",
                              hss_json_figure(piece->combine_seconds))},
        {"learning_curve", curve_to_json(&report->learning)},
        {"validation_curve", curve_to_json(&report->validation)},
    };
    json_t *plane = json_object();
    for (size_t i = 0; i < HSS_COUNT(members); i++)
        json_object_set_new(plane, members[i].name, members[i].value);
    return add_line(fd, "planes", is_scored ? with_scores(plane, &piece->scores) : plane, error);
}

bool hss_metrics_add_image(int fd, const struct hss_image *image, struct hss_error *error)
{
    const struct hss_axis *axes = image->frame->layout.axes;
    double voxels = (double)(axes[0].image * axes[1].image * axes[2].image);
    double peak = image->reference_peak;
    struct hss_scores scores = {
        .psnr = 10 * log10(peak * peak * voxels / image->error_energy),
        .ssim = image->ssim_sum / image->ssim_weight,
        .nmse = image->error_energy / image->reference_energy,
    };
    json_t *object = json_pack("{sI}", "image", (json_int_t)image->number);
    return add_line(fd, "images", with_scores(object, &scores), error);
}

bool hss_metrics_finish(int fd, json_t *summary, struct hss_error *error)
{
    return add_line(fd, "summary", json_incref(summary), error) &&
           (fdatasync(fd) == 0 || hss_fail_errno(error, "cannot flush the metrics"));
}

/* Gathers the lines of each kind in an array. One that is still being written is passed over. */
static json_t *read_lines(const char *directory, struct hss_error *error)
{
    char path[PATH_MAX];
    if (!hss_path_join(path, directory, FILE_NAME, error))
        return NULL;
    FILE *file = fopen(path, "re");
    if (!file && errno != ENOENT) {
        hss_error_set_errno(error, "cannot open the metrics");
        return NULL;
    }
    json_t *kinds = json_pack("{s[] s[] s[]}", "images", "planes", "summary"), *line;
    while (file && (line = json_loadf(file, JSON_DISABLE_EOF_CHECK, NULL))) {
        void *member = json_object_iter(line);
        if (member)
            json_array_append(json_object_get(kinds, json_object_iter_key(member)),
                              json_object_iter_value(member));
        json_decref(line);
    }
    if (file)
        fclose(file);
    if (!kinds)
        hss_error_set(error, HSS_OUT_OF_MEMORY, "cannot read the metrics");
    return kinds;
}

json_t *hss_metrics_summary(const char *directory)
{
    struct hss_error ignored;
    json_t *kinds = read_lines(directory, &ignored);
    json_t *summary = json_incref(json_array_get(json_object_get(kinds, "summary"), 0));
    json_decref(kinds);
    return summary;
}

static json_int_t integer_of(const json_t *object, const char *name)
{
    return json_integer_value(json_object_get(object, name));
}

static int compare_planes(const void *first, const void *second)
{
    const json_t *a = *(json_t *const *)first, *b = *(json_t *const *)second;
    int order = HSS_ORDER(integer_of(a, "image"), integer_of(b, "image"));
    return order ? order : HSS_ORDER(integer_of(a, "plane"), integer_of(b, "plane"));
}

/* Planes finish in any order. */
static bool sort_planes(json_t *planes, struct hss_error *error)
{
    size_t count = json_array_size(planes);
    json_t **sorted = hss_alloc(count, sizeof *sorted, error);
    if (!sorted)
        return false;
    for (size_t i = 0; i < count; i++)
        sorted[i] = json_incref(json_array_get(planes, i));
    qsort(sorted, count, sizeof *sorted, compare_planes);
    for (size_t i = 0; i < count; i++)
        json_array_set_new(planes, i, sorted[i]);
    free(sorted);
    return true;
}

/* Over the members that have the figure. */
static double mean_of(const json_t *array, const char *name)
{
    double sum = 0, count = 0;
    for (size_t i = 0; i < json_array_size(array); i++) {
        const json_t *value = json_object_get(json_array_get(array, i), name);
        sum += json_number_value(value);
        count += json_is_number(value);
    }
    return count > 0 ? sum / count : NAN;
}

json_t *hss_pipeline_metrics(const char *directory, struct hss_error *error)
{
    json_t *metrics = read_lines(directory, error);
    json_t *planes = json_object_get(metrics, "planes"),
           *images = json_object_get(metrics, "images");
    if (!metrics || !sort_planes(planes, error)) {
        json_decref(metrics);
        return NULL;
    }
    json_object_del(metrics, "summary");
    json_object_set_new(metrics, "acceleration", hss_json_figure(mean_of(planes, "acceleration")));
    struct hss_scores means = {mean_of(images, "psnr"), mean_of(images, "ssim"),
                               mean_of(images, "nmse")};
    return json_array_size(images) > 0 ? with_scores(metrics, &means) : metrics;
}
