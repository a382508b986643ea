#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "hssrecon/file.h"
#include "hssrecon/results.h"
#include "unit/unit.h"

#define SAMPLES 700
#define CHANNELS 2

static struct hss_error error;

static void put_acquisition(struct hss_buffer *stream, uint16_t samples, uint32_t counter)
{
    static const float zeros[SAMPLES * CHANNELS * 2];
    ISMRMRD_AcquisitionHeader head = {.scan_counter = counter,
                                      .number_of_samples = samples,
                                      .active_channels = CHANNELS,
                                      .trajectory_dimensions = 1};
    require_ok(hss_mrd_put_acquisition(stream, &head, zeros, (const float complex *)zeros, &error));
}

static void put_image(struct hss_buffer *stream, float complex pixel)
{
    const struct hss_mrd_attribute attributes[] = {{"A", "<1&\1>"}, {"A", "2"}, {"B", "3"}};
    ISMRMRD_ImageHeader head = {
        .data_type = ISMRMRD_CXFLOAT, .matrix_size = {1, 1, 1}, .channels = 1};
    require_ok(hss_mrd_put_image_head(stream, &head, attributes, HSS_COUNT(attributes), &error));
    require_ok(hss_buffer_append(stream, &pixel, sizeof pixel, &error));
}

static int file_of(const struct hss_buffer *stream, size_t length)
{
    int fd = memfd_create("stream", MFD_CLOEXEC);
    require_ok(hss_write_all(fd, stream->data, length, &error));
    return fd;
}

static void frames_every_kind_byte_by_byte(void **state)
{
    (void)state;
    const uint8_t query[2 + 24 + 3] = {HSS_MRD_QUERY, [10] = 9, [18] = 3};
    const uint8_t waveform[2 + 40 + 24] = {0x02, 0x04, [30] = 3, [32] = 2};
    const struct {
        enum hss_mrd_id id;
        size_t annex, body;
    } expected[] = {
        {HSS_MRD_QUERY, 0, 3},
        {HSS_MRD_WAVEFORM, 0, 24},
        {HSS_MRD_CONFIG_NAME, 0, 1024},
        {HSS_MRD_CONFIG_TEXT, 0, 4},
        {HSS_MRD_HEADER, 0, 4},
        {HSS_MRD_TEXT, 0, 4},
        {HSS_MRD_DEPENDENCY_REPLY, 0, 4},
        {HSS_MRD_RESPONSE, 0, 2},
        {HSS_MRD_ACQUISITION, 20, 80},
        {HSS_MRD_CLOSE, 0, 0},
    };
    struct hss_buffer stream = {.limit = SIZE_MAX};
    require_ok(hss_buffer_append(&stream, query, sizeof query, &error));
    require_ok(hss_buffer_append(&stream, waveform, sizeof waveform, &error));
    for (size_t i = 2; expected[i].id != HSS_MRD_RESPONSE; i++)
        require_ok(hss_mrd_put_text(&stream, expected[i].id, "text", 4, &error));
    require_ok(hss_mrd_put_response(&stream, 9, "ok", 2, &error));
    put_acquisition(&stream, 5, 0);
    require_ok(hss_mrd_put_close(&stream, &error));

    size_t offset = 0;
    for (size_t i = 0; i < HSS_COUNT(expected); i++) {
        struct hss_mrd_message message;
        size_t available = 0;
        do
            require_ok(hss_mrd_frame(stream.data + offset, ++available, &message, &error));
        while (hss_mrd_size(&message) > available);
        assert_int_equal(message.id, expected[i].id);
        assert_int_equal(message.annex_size, expected[i].annex);
        assert_int_equal(message.body_size, expected[i].body);
        if (message.id == HSS_MRD_QUERY || message.id == HSS_MRD_RESPONSE)
            assert_int_equal(message.correlation, 9);
        offset += available;
    }
    assert_int_equal(offset, stream.length);
    hss_buffer_free(&stream);
}

static void expect_refusal(const void *bytes, size_t length, enum hss_code code, const char *word)
{
    struct hss_mrd_message message;
    assert_false(hss_mrd_frame(bytes, length, &message, &error));
    assert_int_equal(error.code, code);
    assert_non_null(strstr(error.message, word));
}

static void expect_head_refused(ISMRMRD_AcquisitionHeader head, enum hss_code code,
                                const char *word)
{
    uint8_t bytes[HSS_MRD_LONGEST_HEAD] = {0xf0, 0x03};
    memcpy(bytes + 2, &head, sizeof head);
    expect_refusal(bytes, sizeof bytes, code, word);
}

static void refuses_by_name(void **state)
{
    (void)state;
    expect_refusal("yardl", 5, HSS_UNSUPPORTED, "version 2");
    expect_refusal("\x09\0", 2, HSS_MALFORMED, "id 9");
    expect_refusal("\3\0\xff\xff\xff\xff", 6, HSS_TOO_LARGE, "XML header");
    expect_head_refused((ISMRMRD_AcquisitionHeader){.flags = hss_mrd_flag(53)}, HSS_UNSUPPORTED,
                        "ZFP");
    expect_head_refused((ISMRMRD_AcquisitionHeader){.flags = hss_mrd_flag(54)}, HSS_UNSUPPORTED,
                        "bit-packing");
    expect_head_refused((ISMRMRD_AcquisitionHeader){.active_channels = 1025}, HSS_TOO_LARGE,
                        "channels");
    expect_head_refused(
        (ISMRMRD_AcquisitionHeader){.active_channels = 1024, .number_of_samples = 65535},
        HSS_TOO_LARGE, "256 MiB");
}

/* Small and large messages take different ways through the reader's window. */
static void reader_follows_a_growing_file(void **state)
{
    (void)state;
    enum {
        COUNT = 600,
        GROWTH = 977
    };
    struct hss_buffer stream = {.limit = SIZE_MAX};
    size_t offsets[COUNT];
    for (uint32_t i = 0; i < COUNT; i++) {
        offsets[i] = stream.length;
        put_acquisition(&stream, i % 250 < 10 ? SAMPLES : i % 7, i);
    }
    int fd = file_of(&stream, stream.length);
    for (size_t growth = GROWTH; growth < 1000 * stream.length; growth *= 1000) {
        struct hss_mrd_reader *reader = hss_mrd_reader_create(fd, offsets[1], &error);
        require(reader);
        size_t seen = 1;
        for (size_t length = 0; length < stream.length;) {
            length = hss_size_min(length + growth, stream.length);
            struct hss_mrd_message message;
            while (hss_mrd_reader_next(reader, length, &message, &error) == HSS_MRD_MESSAGE) {
                require(seen < COUNT && message.offset == offsets[seen]);
                assert_int_equal(message.acquisition.scan_counter, seen++);
                assert_true(hss_mrd_reader_offset(reader) <= length);
            }
        }
        assert_int_equal(seen, COUNT);
        hss_mrd_reader_free(reader);
    }
    close(fd);
    hss_buffer_free(&stream);
}

static void results_list_whole_images_only(void **state)
{
    (void)state;
    struct hss_buffer stream = {.limit = SIZE_MAX};
    require_ok(hss_mrd_put_text(&stream, HSS_MRD_HEADER, "<a/>", 4, &error));
    size_t header_end = stream.length;
    put_image(&stream, 1);
    size_t first_end = stream.length;
    put_image(&stream, 3 + 4 * I);
    size_t second_end = stream.length;
    require_ok(hss_mrd_put_close(&stream, &error));

    struct hss_results results;
    for (size_t length = 0; length <= stream.length; length++) {
        assert_int_equal(hss_results_adopt(&results, file_of(&stream, length), &error),
                         length >= header_end);
        assert_int_equal(results.count, (length >= first_end) + (length >= second_end));
        assert_int_equal(results.closed, length == stream.length);
        hss_results_close(&results);
    }

    require_ok(hss_results_adopt(&results, file_of(&stream, stream.length), &error));
    float magnitude = 0;
    require_ok(hss_results_magnitudes(&results, 1, 0, 1, &magnitude, &error));
    assert_true(magnitude == 5);
    char *attributes = hss_results_attributes(&results, 1, &error);
    require(attributes);
    assert_non_null(strstr(attributes, "<meta><name>A</name><value>&lt;1&amp; &gt;</value>"
                                       "<value>2</value></meta><meta><name>B</name>"));
    free(attributes);
    hss_results_close(&results);
    hss_buffer_free(&stream);
}

static void window_passes_over_a_few_bright_pixels(void **state)
{
    (void)state;
    float pixels[4000] = {0};
    assert_true(hss_window_top(pixels, HSS_COUNT(pixels)) > 0);
    pixels[0] = 1e-30F;
    assert_true(hss_window_top(pixels, HSS_COUNT(pixels)) == pixels[0]);
    for (size_t i = 1; i < HSS_COUNT(pixels); i++)
        pixels[i] = 1e-32F;
    assert_float_equal(hss_window_top(pixels, HSS_COUNT(pixels)) * 1e32F, 1, 0.03F);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames_every_kind_byte_by_byte),
        cmocka_unit_test(refuses_by_name),
        cmocka_unit_test(reader_follows_a_growing_file),
        cmocka_unit_test(results_list_whole_images_only),
        cmocka_unit_test(window_passes_over_a_few_bright_pixels),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
