#include "comparison.h"

#include <math.h>
#include <string.h>

#include "hssrecon/file.h"
#include "members.h"

#define MOST_ITEMS ((size_t)16)
#define LONGEST_ITEM 32

static const struct {
    const char *key, *title;
    int decimals;
} figures[FIGURE_COUNT] = {
    [FIGURE_NET_ACCELERATION] = {"net_acceleration", "net R", 2},
    [FIGURE_PSNR] = {"psnr", "PSNR", 2},
    [FIGURE_SSIM] = {"ssim", "SSIM", 4},
    [FIGURE_NMSE] = {"nmse", "NMSE", 5},
    [FIGURE_SECONDS] = {"seconds", "seconds", 2},
};

struct list {
    char items[MOST_ITEMS][LONGEST_ITEM];
    size_t count;
};

static bool split_list(struct list *list, const char *flag, const char *text,
                       struct hss_error *error)
{
    for (list->count = 0; list->count < MOST_ITEMS; text++) {
        text += strspn(text, " ");
        size_t length = strcspn(text, ",");
        snprintf(list->items[list->count++], LONGEST_ITEM, "%.*s", (int)length, text);
        text += length;
        if (!*text)
            return true;
    }
    return hss_fail(error, HSS_BAD_OPTION, "--%s takes at most %zu values", flag, MOST_ITEMS);
}

/* The job options' own parser judges each value. */
static bool plan_trial(struct trial *trial, const char *mask, const char *acceleration,
                       const char *method, struct hss_error *error)
{
    struct hss_options options;
    char sampling[2 * LONGEST_ITEM];
    hss_options_init(&options);
    snprintf(sampling, sizeof sampling, "%s:%s", mask, acceleration);
    if (!hss_options_set(&options, "method", method, error))
        return hss_fail(error, HSS_BAD_OPTION, "--methods has '%s': %s", method, error->message);
    if (!hss_options_set(&options, "undersample", sampling, error))
        return hss_fail(error, HSS_BAD_OPTION, "--masks and --accelerations give '%s': %s",
                        sampling, error->message);
    trial->method = options.recon.method;
    trial->sampling = options.undersample;
    for (size_t figure = 0; figure < FIGURE_COUNT; figure++)
        trial->figures[figure] = NAN;
    return true;
}

bool comparison_plan(struct comparison *comparison, const struct invocation *call,
                     struct hss_error *error)
{
    *comparison = (struct comparison){0};
    if (json_object_get(call->given_options, "method") ||
        json_object_get(call->given_options, "undersample"))
        return hss_fail(error, HSS_BAD_OPTION,
                        "compare takes --methods, --masks and --accelerations in place of --method "
                        "and --undersample");
    struct list methods, masks, rates;
    if (!split_list(&methods, "methods", call->methods, error) ||
        !split_list(&masks, "masks", call->masks, error) ||
        !split_list(&rates, "accelerations", call->accelerations, error))
        return false;
    comparison->files = call->operand_count;
    comparison->samplings = masks.count * rates.count;
    comparison->methods = methods.count;
    comparison->trials = hss_alloc(comparison_size(comparison), sizeof(struct trial), error);
    bool ok = comparison->trials;
    for (size_t i = 0; ok && i < comparison_size(comparison); i++) {
        size_t sampling = i / methods.count % comparison->samplings;
        comparison->trials[i].file = call->operands[i / methods.count / comparison->samplings];
        ok = plan_trial(&comparison->trials[i], masks.items[sampling / rates.count],
                        rates.items[sampling % rates.count], methods.items[i % methods.count],
                        error);
    }
    return ok;
}

/* `first` is the trial on the first file. */
static void print_mean(const struct comparison *comparison, const struct trial *first,
                       enum figure figure)
{
    double sum = 0;
    bool failed = false;
    for (size_t file = 0; file < comparison->files; file++) {
        const struct trial *trial = first + file * comparison->samplings * comparison->methods;
        sum += trial->figures[figure];
        failed |= trial->error.code != HSS_OK;
    }
    if (isnan(sum))
        printf(" %12s", failed ? "failed" : "-");
    else
        printf(" %12.*f", figures[figure].decimals, sum / (double)comparison->files);
}

void comparison_print(const struct comparison *comparison)
{
    printf("%-8s %4s  %-8s", "mask", "R", "");
    for (size_t method = 0; method < comparison->methods; method++)
        printf(" %12s", hss_method_names[comparison->trials[method].method]);
    for (size_t sampling = 0; sampling < comparison->samplings; sampling++) {
        const struct trial *row = comparison->trials + sampling * comparison->methods;
        putchar('\n');
        for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
            if (figure == 0)
                printf("%-8s %4g", hss_pattern_names[row->sampling.pattern],
                       row->sampling.acceleration);
            printf("%*s  %-8s", figure == 0 ? 0 : 13, "", figures[figure].title);
            for (size_t method = 0; method < comparison->methods; method++)
                print_mean(comparison, row + method, figure);
            putchar('\n');
        }
    }
}

static bool append_file_name(struct hss_buffer *csv, const char *name, struct hss_error *error)
{
    /* A spreadsheet would run a cell that starts like a formula. */
    bool ok = hss_buffer_printf(csv, error, "\"%s", strspn(name, "=+-@\t\r") ? "./" : "");
    for (; ok && *name; name++)
        ok = hss_buffer_append(csv, *name == '"' ? "\"\"" : name, *name == '"' ? 2 : 1, error);
    return ok && hss_buffer_printf(csv, error, "\"");
}

static bool append_record(struct hss_buffer *csv, const struct trial *trial,
                          struct hss_error *error)
{
    bool ok =
        append_file_name(csv, trial->file, error) &&
        hss_buffer_printf(csv, error, ",%s,%g,%s,", hss_pattern_names[trial->sampling.pattern],
                          trial->sampling.acceleration, hss_method_names[trial->method]);
    for (size_t figure = 0; ok && figure < FIGURE_COUNT; figure++)
        ok = isnan(trial->figures[figure])
                 ? hss_buffer_printf(csv, error, ",")
                 : hss_buffer_printf(csv, error, "%.7g,", trial->figures[figure]);
    return ok && hss_buffer_printf(csv, error, "%s\n",
                                   trial->error.code ? hss_code_name(trial->error.code) : "");
}

bool comparison_write_csv(const struct comparison *comparison, int fd, struct hss_error *error)
{
    struct hss_buffer csv = {.limit = SIZE_MAX};
    bool ok = hss_buffer_printf(&csv, error, "file,mask,acceleration,method,");
    for (size_t figure = 0; ok && figure < FIGURE_COUNT; figure++)
        ok = hss_buffer_printf(&csv, error, "%s,", figures[figure].key);
    ok = ok && hss_buffer_printf(&csv, error, "error\n");
    for (size_t i = 0; ok && i < comparison_size(comparison); i++)
        ok = append_record(&csv, &comparison->trials[i], error);
    ok = ok && hss_write_all(fd, csv.data, csv.length, error);
    hss_buffer_free(&csv);
    return ok;
}

json_t *comparison_to_json(const struct comparison *comparison)
{
    json_t *records = json_array();
    for (size_t i = 0; i < comparison_size(comparison); i++) {
        const struct trial *trial = &comparison->trials[i];
        json_t *record =
            json_pack("{s:o?, s:s, s:f, s:s}", "file", json_string(trial->file), "mask",
                      hss_pattern_names[trial->sampling.pattern], "acceleration",
                      trial->sampling.acceleration, "method", hss_method_names[trial->method]);
        for (size_t figure = 0; figure < FIGURE_COUNT; figure++)
            json_object_set_new(record, figures[figure].key,
                                isfinite(trial->figures[figure]) ? json_real(trial->figures[figure])
                                                                 : json_null());
        if (trial->error.code)
            json_object_set_new(record, "error", error_to_json(&trial->error));
        json_array_append_new(records, record);
    }
    return records;
}
