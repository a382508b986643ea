/* The pipeline's life cycle, with a solver that counts its calls and a feed that gives one message
 * at a time. The system tests look at the images themselves. */
#include "unit/unit.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "hssrecon/file.h"
#include "hssrecon/options.h"
#include "hssrecon/pipeline.h"
#include "hssrecon/random.h"
#include "hssrecon/results.h"

enum {
    SAMPLES = 16,
    LINES = 24,
    COILS = 2,
    SLICES = 4,
    MOST_MESSAGES = 512
};

struct bench {
    char root[32], input[PATH_MAX], directory[PATH_MAX];
    struct hss_options options;
    struct hss_encoding encoding;
    struct hss_buffer stream;
    struct hss_random random;
    size_t ends[MOST_MESSAGES], messages, fed;
    size_t first_sample, budget, width;

    atomic_size_t solved, solving, most_at_once, planes;
    size_t stop_after, planes_before_close, reserved;
    atomic_bool stop;
    struct hss_error error;
};

static int set_up(void **state)
{
    struct bench *bench = *state = calloc(1, sizeof *bench);
    struct hss_error error;
    require(bench && mkdtemp(strcpy(bench->root, "/tmp/hssrecon-test.XXXXXX")));
    require_ok(hss_path_join(bench->input, bench->root, "input", &error));
    hss_options_init(&bench->options);
    bench->encoding.encoded = (struct hss_space){{SAMPLES, LINES, 1}, {SAMPLES, LINES, 1}};
    bench->encoding.limits[HSS_STEP_1] = (struct hss_limit){true, true, 0, LINES - 1, LINES / 2};
    bench->encoding.limits[HSS_SLICE] = (struct hss_limit){true, true, 0, SLICES - 1, 0};
    bench->stream.limit = bench->budget = SIZE_MAX;
    bench->width = 1;
    return 0;
}

static int tear_down(void **state)
{
    struct bench *bench = *state;
    bool ok = hss_path_remove(bench->root, &bench->error);
    hss_buffer_free(&bench->stream);
    free(bench);
    return !ok;
}

static void end_message(struct bench *bench)
{
    require(bench->messages < MOST_MESSAGES);
    bench->ends[bench->messages++] = bench->stream.length;
}

static void put_header(struct bench *bench)
{
    struct hss_error error;
    struct hss_buffer xml = {.limit = SIZE_MAX};
    bench->encoding.recon = bench->encoding.encoded;
    require_ok(hss_header_format(&xml, &bench->encoding, COILS, &error));
    require_ok(
        hss_mrd_put_text(&bench->stream, HSS_MRD_HEADER, (char *)xml.data, xml.length, &error));
    hss_buffer_free(&xml);
    end_message(bench);
}

/* Every other line and a dense centre, from `first` to before `end`. The last is flagged. Slices
 * lie against the order of their counters. */
static void put_lines(struct bench *bench, ISMRMRD_EncodingCounters counters, int first, int end)
{
    struct hss_error error;
    ISMRMRD_AcquisitionHeader head = {
        .number_of_samples = (uint16_t)(SAMPLES - bench->first_sample),
        .center_sample = (uint16_t)(SAMPLES / 2 - bench->first_sample),
        .active_channels = COILS,
        .position = {0, 0, -(float)counters.slice},
        .slice_dir = {0, 0, 1},
        .idx = counters,
    };
    for (int line = first; line < end; line++) {
        if (line % 2 == 0 && abs(line - LINES / 2) > 4)
            continue;
        float complex samples[COILS * SAMPLES];
        for (size_t i = 0; i < HSS_COUNT(samples); i++)
            samples[i] = (float)hss_random_normal(&bench->random) + I;
        head.idx.kspace_encode_step_1 = (uint16_t)line;
        head.flags = line == end - 1 ? hss_mrd_flag(ISMRMRD_ACQ_LAST_IN_SLICE) : 0;
        require_ok(hss_mrd_put_acquisition(&bench->stream, &head, NULL, samples, &error));
        end_message(bench);
    }
}

static void put_close(struct bench *bench)
{
    struct hss_error error;
    require_ok(hss_mrd_put_close(&bench->stream, &error));
    end_message(bench);
    require_ok(hss_file_replace(bench->input, bench->stream.data, bench->stream.length, &error));
}

static void put_stack(struct bench *bench)
{
    put_header(bench);
    for (int slice = 0; slice < SLICES; slice++)
        put_lines(bench, (ISMRMRD_EncodingCounters){.slice = slice}, 0, LINES);
    put_close(bench);
}

static bool solve(void *context, enum hss_priority priority, struct hss_plane *plane,
                  const struct hss_recon_settings *settings, const struct hss_monitor *monitor,
                  struct hss_plane_report *report, struct hss_error *error)
{
    (void)priority, (void)settings;
    struct bench *bench = context;
    if (bench->stop_after > 0 && bench->solved == bench->stop_after)
        bench->stop = true;
    if (!hss_monitor_step(monitor, "solve", 0, error))
        return false;
    size_t at_once = ++bench->solving;
    if (at_once > bench->most_at_once)
        bench->most_at_once = at_once;
    struct hss_kspace *data = &plane->data;
    for (size_t i = 1; i < data->rows * data->columns; i++)
        if (data->mask[i] == HSS_SAMPLE_MISSING)
            data->values[i] = data->values[i - 1];
    *report = (struct hss_plane_report){.acceleration = 2};
    usleep(1000);
    bench->solving--;
    bench->solved++;
    return true;
}

static size_t width(void *context)
{
    return ((struct bench *)context)->width;
}

static bool feed(void *context, uint64_t *length, bool *complete, struct hss_error *error)
{
    (void)error;
    struct bench *bench = context;
    bench->planes_before_close = bench->planes;
    *length = bench->ends[bench->fed++];
    *complete = bench->fed == bench->messages;
    return true;
}

static void note_progress(void *context, const struct hss_progress *progress)
{
    ((struct bench *)context)->planes = progress->planes;
}

static bool reserve(void *context, size_t bytes, struct hss_error *error)
{
    (void)error;
    ((struct bench *)context)->reserved = bytes;
    return true;
}

/* Into the directory `name`. */
static bool run(struct bench *bench, const char *name, bool with_feed)
{
    struct hss_error error;
    require_ok(hss_path_join(bench->directory, bench->root, name, &error));
    bench->fed = 0;
    bench->solved = 0;
    bench->planes = 0;
    bench->stop = false;
    struct hss_pipeline pipeline = {
        .input = bench->input,
        .feed = with_feed ? &(struct hss_feed){feed, bench} : NULL,
        .directory = bench->directory,
        .options = &bench->options,
        .memory_budget = bench->budget,
        .pool = hss_pool_create(0, &error),
        .solver = &(struct hss_plane_solver){solve, width, bench},
        .stop = &bench->stop,
        .progress = note_progress,
        .reserve = reserve,
        .context = bench,
    };
    json_t *summary = json_object();
    bool ok = hss_pipeline_run(&pipeline, summary, &bench->error);
    assert_true(!ok || json_object_get(summary, "scan"));
    json_decref(summary);
    hss_pool_destroy(pipeline.pool);
    bench->stop_after = 0;
    return ok;
}

static void stop_after(struct bench *bench, size_t planes, const char *name, bool with_feed)
{
    bench->stop_after = planes;
    assert_false(run(bench, name, with_feed));
    assert_int_equal(bench->error.code, HSS_CANCELLED);
}

static struct hss_results open_results(const struct bench *bench, const char *name)
{
    char path[PATH_MAX];
    struct hss_error error;
    struct hss_results results;
    require_ok(hss_path_join(path, bench->root, name, &error));
    require_ok(hss_results_open(&results, path, HSS_VIEW_MAGNITUDE, &error));
    return results;
}

static void assert_same_images(const struct bench *bench, const char *first, const char *second,
                               bool reversed)
{
    struct hss_error error;
    struct hss_results a = open_results(bench, first), b = open_results(bench, second);
    require(a.closed && b.closed && a.count == b.count && a.count > 0);
    for (size_t i = 0; i < a.count; i++) {
        void *ours = hss_mrd_read_body(a.fd, &a.images[i], &error);
        void *theirs = hss_mrd_read_body(b.fd, &b.images[reversed ? a.count - 1 - i : i], &error);
        assert_memory_equal(ours, theirs, a.images[i].body_size);
        free(ours);
        free(theirs);
    }
    hss_results_close(&a);
    hss_results_close(&b);
}

static void assert_resumes(struct bench *bench, size_t planes, size_t stop)
{
    char name[16];
    snprintf(name, sizeof name, "after%zu", stop);
    stop_after(bench, stop, name, false);
    assert_true(run(bench, name, false));
    assert_int_equal(bench->solved, planes - stop);
    assert_same_images(bench, "whole", name, false);
    json_t *metrics = hss_pipeline_metrics(bench->directory, &bench->error);
    assert_int_equal(json_array_size(json_object_get(metrics, "planes")), planes);
    json_decref(metrics);
}

static void a_restart_does_not_repeat_finished_slices(void **state)
{
    struct bench *bench = *state;
    put_stack(bench);
    assert_true(run(bench, "whole", false));
    assert_resumes(bench, SLICES, 3);
    assert_true(run(bench, "whole", false));
    assert_int_equal(bench->solved, 0);
}

static void a_restart_does_not_repeat_finished_planes_of_either_pass(void **state)
{
    struct bench *bench = *state;
    enum {
        PARTITIONS = 6
    };
    bench->encoding.encoded.matrix[2] = PARTITIONS;
    bench->first_sample = 4;
    put_header(bench);
    for (int z = 0; z < PARTITIONS; z++)
        put_lines(bench, (ISMRMRD_EncodingCounters){.kspace_encode_step_2 = z}, 0, LINES);
    put_close(bench);
    assert_true(run(bench, "whole", false));
    for (size_t stop = 6; stop < SAMPLES + PARTITIONS; stop += 5)
        assert_resumes(bench, SAMPLES + PARTITIONS, stop);
}

static void a_power_cut_costs_only_the_planes_that_it_tore(void **state)
{
    struct bench *bench = *state;
    put_stack(bench);
    assert_true(run(bench, "whole", false));
    stop_after(bench, 3, "torn", false);
    char path[PATH_MAX];
    struct hss_error error;
    struct stat status;
    require_ok(hss_path_join(path, bench->directory, "planes.journal", &error));
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    require(fd >= 0 && fstat(fd, &status) == 0);
    require_ok(hss_write_at(fd, "torn", 4, (uint64_t)status.st_size / 2, &error));
    close(fd);
    require_ok(hss_path_join(path, bench->directory, "magnitude.mrd", &error));
    require(truncate(path, 100) == 0);

    assert_true(run(bench, "torn", false));
    assert_int_equal(bench->solved, SLICES - 1);
    assert_same_images(bench, "whole", "torn", false);
}

static void complete_slices_start_early_and_keep_their_places_after_a_restart(void **state)
{
    struct bench *bench = *state;
    put_stack(bench);
    assert_true(run(bench, "whole", false));
    assert_true(run(bench, "fed", true));
    assert_int_equal(bench->planes_before_close, SLICES);
    assert_same_images(bench, "whole", "fed", true);

    stop_after(bench, SLICES - 1, "resumed", true);
    assert_true(run(bench, "resumed", false));
    assert_int_equal(bench->solved, 1);
    assert_same_images(bench, "fed", "resumed", false);
}

static void assert_early_planes(struct bench *bench, size_t count)
{
    put_close(bench);
    assert_true(run(bench, "whole", false));
    assert_true(run(bench, "fed", true));
    assert_int_equal(bench->planes_before_close, count);
    assert_same_images(bench, "whole", "fed", false);
}

static void the_flag_proves_nothing_without_limits(void **state)
{
    struct bench *bench = *state;
    bench->encoding.limits[HSS_STEP_1].present = false;
    put_header(bench);
    put_lines(bench, (ISMRMRD_EncodingCounters){0}, 0, LINES);
    assert_early_planes(bench, 0);
}

static void a_flag_short_of_the_limits_is_passed_over(void **state)
{
    struct bench *bench = *state;
    put_header(bench);
    put_lines(bench, (ISMRMRD_EncodingCounters){0}, 0, LINES - 6);
    put_lines(bench, (ISMRMRD_EncodingCounters){0}, LINES - 6, LINES);
    assert_early_planes(bench, 1);
}

static void a_slice_waits_for_every_average(void **state)
{
    struct bench *bench = *state;
    bench->encoding.limits[HSS_AVERAGE] = (struct hss_limit){true, true, 0, 1, 0};
    put_header(bench);
    put_lines(bench, (ISMRMRD_EncodingCounters){.average = 1}, 0, LINES);
    put_lines(bench, (ISMRMRD_EncodingCounters){.average = 0}, 0, LINES);
    assert_early_planes(bench, 0);
}

static void more_of_a_started_slice_fails_the_job(void **state)
{
    struct bench *bench = *state;
    put_header(bench);
    put_lines(bench, (ISMRMRD_EncodingCounters){.slice = 2}, 0, LINES);
    put_lines(bench, (ISMRMRD_EncodingCounters){.slice = 2, .average = 1}, 0, LINES);
    put_close(bench);
    assert_false(run(bench, "fed", true));
    assert_non_null(strstr(bench->error.message, "slice 2: more lines arrived"));
    assert_true(run(bench, "whole", false));
}

static void the_budget_limits_the_planes_in_flight(void **state)
{
    struct bench *bench = *state;
    put_stack(bench);
    assert_true(run(bench, "one", false));
    bench->budget = bench->reserved;
    bench->width = SLICES;
    assert_true(run(bench, "held", false));
    assert_int_equal(bench->most_at_once, 1);
    assert_int_equal(bench->reserved, bench->budget);
    bench->budget--;
    assert_false(run(bench, "refused", false));
    assert_int_equal(bench->error.code, HSS_TOO_LARGE);

    bench->budget = SIZE_MAX;
    assert_true(run(bench, "wide", false));
    assert_same_images(bench, "one", "wide", false);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_restart_does_not_repeat_finished_slices),
        TEST(a_restart_does_not_repeat_finished_planes_of_either_pass),
        TEST(a_power_cut_costs_only_the_planes_that_it_tore),
        TEST(complete_slices_start_early_and_keep_their_places_after_a_restart),
        TEST(the_flag_proves_nothing_without_limits),
        TEST(a_flag_short_of_the_limits_is_passed_over),
        TEST(a_slice_waits_for_every_average),
        TEST(more_of_a_started_slice_fails_the_job),
        TEST(the_budget_limits_the_planes_in_flight),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
