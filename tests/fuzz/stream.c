/* The MRD stream: a file and a socket must be cut into the same messages, and a scan
 * must be indexed and planned, or refused with a reason. */
#include <sys/mman.h>
#include <unistd.h>

#include "fuzz/fuzz.h"
#include "hssrecon/file.h"
#include "scan/plan.h"

#define MEMORY_BUDGET ((size_t)256 << 20)

/* As a listener does, with no more bytes than the parser has asked for. */
static enum hss_mrd_step frame_arriving(const uint8_t *data, size_t size,
                                        struct hss_mrd_message *message)
{
    struct hss_error error;
    for (size_t available = 0; available <= size; available = hss_mrd_size(message)) {
        if (!hss_mrd_frame(data, available, message, &error))
            return HSS_MRD_FAILED;
        if (hss_mrd_size(message) <= available)
            return HSS_MRD_MESSAGE;
    }
    return HSS_MRD_END;
}

static void check_framing(int fd, const uint8_t *data, size_t size)
{
    struct hss_error error = {0};
    struct hss_mrd_reader *reader = hss_mrd_reader_create(fd, 0, &error);
    expect(reader);
    enum hss_mrd_step step;
    do {
        uint64_t offset = hss_mrd_reader_offset(reader);
        struct hss_mrd_message stored, arriving;
        step = hss_mrd_reader_next(reader, size, &stored, &error);
        expect(frame_arriving(data + offset, size - offset, &arriving) == step);
        expect(step != HSS_MRD_MESSAGE || hss_mrd_size(&stored) == hss_mrd_size(&arriving));
    } while (step == HSS_MRD_MESSAGE);
    if (step == HSS_MRD_FAILED)
        expect_explained(&error);
    hss_mrd_reader_free(reader);
}

static void check_plan(int fd, size_t size)
{
    struct hss_error error = {0};
    const struct hss_monitor monitor = {0};
    struct hss_options options;
    hss_options_init(&options);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    struct hss_scan scan;
    size_t images;
    if (!hss_scan_open(&scan, path, &options, MEMORY_BUDGET, &error) ||
        !hss_scan_index(&scan, size, &monitor, NULL, &error) ||
        !hss_scan_check_end(&scan, size, &error) ||
        !hss_plan_scan(&scan, &monitor, &images, &error))
        expect_explained(&error);
    hss_scan_close(&scan);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct hss_error error;
    int fd = memfd_create("stream", MFD_CLOEXEC);
    expect(hss_write_all(fd, data, size, &error));
    check_framing(fd, data, size);
    check_plan(fd, size);
    close(fd);
    return 0;
}
