#include "hssrecon/import.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "h5/spawn.h"
#include "hssrecon/file.h"

#define HDF5_SIGNATURE "\211HDF\r\n\032\n"
#define HDF5_SMALLEST_USER_BLOCK 512
#define MATLAB_SIGNATURE "MATLAB "
#define OPENING_SIZE 512
#define ACCEPTED "send raw data as ISMRMRD HDF5, an MRD stream or fastMRI HDF5"

struct opening {
    uint8_t bytes[OPENING_SIZE]; /* zero past the end of the file */
    size_t length;
};

#define SIGNATURE(offset, bytes, name)                                                             \
    {                                                                                              \
        offset, sizeof(bytes) - 1, bytes, name                                                     \
    }

static const struct {
    size_t offset, length;
    const char *bytes, *name;
} foreign_formats[] = {
    SIGNATURE(128, "DICM", "a DICOM file"),
    SIGNATURE(344, "n+1", "a NIfTI image"),
    SIGNATURE(0, "\x89PNG", "a PNG image"),
    SIGNATURE(0, "\xff\xd8\xff", "a JPEG image"),
    SIGNATURE(0, "%PDF", "a PDF document"),
    SIGNATURE(0, "\x1f\x8b", "compressed with gzip"),
    SIGNATURE(0, "BZh", "compressed with bzip2"),
    SIGNATURE(0,
              "\xfd"
              "7zXZ",
              "compressed with xz"),
    SIGNATURE(0, "\x28\xb5\x2f\xfd", "compressed with zstd"),
    SIGNATURE(0, "PK\3\4", "a zip archive (or a NumPy .npz)"),
    SIGNATURE(257, "ustar", "a tar archive"),
    SIGNATURE(0, "\x93NUMPY", "a NumPy array, which the Python client can submit"),
    SIGNATURE(0, MATLAB_SIGNATURE, "a MATLAB file"),
    SIGNATURE(0, "# Dimensions", "a BART header, which the hssrecon client can submit"),
    SIGNATURE(0, "version https://git-lfs", "a Git LFS pointer, not the file that it stands for"),
    SIGNATURE(0, "<?xml", "XML without acquisitions"),
    SIGNATURE(0, "--", "a multipart form, where the file itself should be the request's body"),
};

static uint32_t word_at(const struct opening *opening, size_t offset)
{
    uint32_t word;
    memcpy(&word, opening->bytes + offset, sizeof word);
    return word;
}

/* The older layout names its first protocol. The newer starts with a table of measurements. */
static bool is_siemens_twix(const struct opening *opening)
{
    const uint32_t most_measurements = 64;
    return memcmp(opening->bytes + 8, "Config", sizeof "Config") == 0 ||
           (word_at(opening, 0) == 0 && word_at(opening, 4) - 1 < most_measurements &&
            word_at(opening, 16) != 0 && word_at(opening, 16) % 512 == 0);
}

static const char *foreign_name(const struct opening *opening)
{
    for (size_t i = 0; i < HSS_COUNT(foreign_formats); i++)
        if (memcmp(opening->bytes + foreign_formats[i].offset, foreign_formats[i].bytes,
                   foreign_formats[i].length) == 0)
            return foreign_formats[i].name;
    return is_siemens_twix(opening) ? "Siemens twix data, which siemens_to_ismrmrd converts" : NULL;
}

/* The signature lies at 0, or after a user block whose size is a power of two. */
static bool is_hdf5(int fd, uint64_t size)
{
    char found[sizeof HDF5_SIGNATURE - 1];
    for (uint64_t at = 0; at < size; at = at ? 2 * at : HDF5_SMALLEST_USER_BLOCK)
        if (pread(fd, found, sizeof found, (off_t)at) == sizeof found &&
            memcmp(found, HDF5_SIGNATURE, sizeof found) == 0)
            return true;
    return false;
}

static bool check_stream(const struct opening *opening, uint64_t size, struct hss_error *error)
{
    struct hss_mrd_message first = {0};
    bool framed = hss_mrd_frame(opening->bytes, opening->length, &first, error);
    if (!framed && error->code == HSS_UNSUPPORTED)
        return false;
    bool opens_stream = first.id == HSS_MRD_CONFIG_NAME || first.id == HSS_MRD_CONFIG_TEXT ||
                        first.id == HSS_MRD_HEADER || first.id == HSS_MRD_TEXT ||
                        first.id == HSS_MRD_QUERY;
    if (opens_stream && framed && hss_mrd_size(&first) > size)
        return hss_fail(error, HSS_MALFORMED, "the MRD stream is truncated in its first message");
    if (opens_stream)
        return framed;
    if (first.id == HSS_MRD_ACQUISITION || first.id == HSS_MRD_IMAGE)
        return hss_fail(error, HSS_MALFORMED, "the MRD stream does not start with an XML header");
    return hss_fail(error, HSS_UNKNOWN_FORMAT, "the file's format is unknown; " ACCEPTED);
}

static bool recognise(int fd, enum hss_input_format *format, struct hss_error *error)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return hss_fail_errno(error, "cannot read the input");
    if (!S_ISREG(status.st_mode))
        return hss_fail(error, HSS_UNKNOWN_FORMAT, "the input is not a regular file");
    if (status.st_size == 0)
        return hss_fail(error, HSS_UNKNOWN_FORMAT, "the file is empty");
    uint64_t size = (uint64_t)status.st_size;
    struct opening opening = {.length = hss_size_min(size, OPENING_SIZE)};
    if (!hss_read_at(fd, opening.bytes, opening.length, 0, error))
        return false;

    /* MATLAB's files are HDF5 too, but a `kspace` in one has its axes in no known order. */
    bool is_matlab = memcmp(opening.bytes, MATLAB_SIGNATURE, strlen(MATLAB_SIGNATURE)) == 0;
    *format = !is_matlab && is_hdf5(fd, size) ? HSS_INPUT_HDF5 : HSS_INPUT_MRD;
    if (*format == HSS_INPUT_HDF5 || check_stream(&opening, size, error))
        return true;
    const char *name = foreign_name(&opening);
    if (name)
        hss_error_set(error, HSS_UNKNOWN_FORMAT, "the file is %s; " ACCEPTED, name);
    return false;
}

/* Without waiting, should the path be a pipe's. */
static int open_input(const char *path, struct hss_error *error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        hss_error_set_errno(error, "cannot open %s", path);
    return fd;
}

bool hss_input_recognise(const char *path, enum hss_input_format *format, struct hss_error *error)
{
    int fd = open_input(path, error);
    if (fd < 0)
        return false;
    bool ok = recognise(fd, format, error);
    close(fd);
    return ok;
}

static bool convert(int input, const char *converted, const char *group, const atomic_bool *stop,
                    struct hss_error *error)
{
    /* A new file, in case the helper of a daemon that was killed is still writing the old one. */
    unlink(converted);
    struct hss_h5_call call = {
        .command = "read",
        .count = 1,
        .arguments = {group ? group : ""},
        .inputs = {input},
        .output = open(converted, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600),
        .stop = stop,
    };
    if (call.output < 0)
        return hss_fail_errno(error, "cannot create %s", converted);
    bool ok = hss_h5_run(&call, error);
    close(call.output);
    if (!ok)
        unlink(converted);
    return ok;
}

const char *hss_import(const char *input, const char *converted, const char *group,
                       const atomic_bool *stop, struct hss_error *error)
{
    int fd = open_input(input, error);
    if (fd < 0)
        return NULL;
    enum hss_input_format format = HSS_INPUT_MRD;
    bool ok = recognise(fd, &format, error) &&
              (format == HSS_INPUT_MRD || convert(fd, converted, group, stop, error));
    close(fd);
    if (!ok)
        return NULL;
    return format == HSS_INPUT_MRD ? input : converted;
}
