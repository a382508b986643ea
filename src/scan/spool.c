/* The file is [block][x][coil][position in the block]. */
#include "scan/spool.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "hssrecon/file.h"
#include "scan/arrays.h"

struct writing {
    const struct hss_readouts *readouts;
    int fd;
};

static uint64_t block_offset(const struct hss_readouts *readouts, size_t first)
{
    return first * readouts->coils->count * readouts->readout.width * sizeof(float complex);
}

static bool write_block(void *context, const struct hss_block *block, struct hss_error *error)
{
    const struct writing *writing = context;
    const struct hss_readouts *readouts = writing->readouts;
    size_t width = readouts->readout.width, rows = readouts->coils->count * block->positions;
    float complex *turned = hss_alloc_uncleared(rows * width, sizeof *turned, error);
    if (!turned)
        return false;
    hss_transpose(block->values, rows, width, sizeof *turned, turned);
    bool ok = hss_write_at(writing->fd, turned, rows * width * sizeof *turned,
                           block_offset(readouts, block->first), error);
    free(turned);
    return ok;
}

int hss_spool_write(const struct hss_readouts *readouts, const char *directory,
                    const struct hss_monitor *monitor, struct hss_error *error)
{
    char path[PATH_MAX];
    if (!hss_path_join(path, directory, "spool.XXXXXX", error))
        return -1;
    struct writing writing = {readouts, mkostemp(path, O_CLOEXEC)};
    if (writing.fd < 0) {
        hss_error_set_errno(error, "cannot create a scratch file");
        return -1;
    }
    unlink(path);
    if (hss_readouts_walk(readouts, write_block, &writing, monitor, error))
        return writing.fd;
    close(writing.fd);
    return -1;
}

struct scattering {
    const struct hss_readouts *readouts;
    const float complex *packed; /* [block][coil][position in the block] */
    float complex *values;
};

static void scatter_coil(void *context, size_t coil, size_t lane)
{
    (void)lane;
    const struct scattering *job = context;
    const struct hss_readouts *readouts = job->readouts;
    size_t size = readouts->size[0] * readouts->size[1];
    float complex *values = memset(job->values + coil * size, 0, size * sizeof *values);
    for (size_t first = 0; first < readouts->positions; first += readouts->block_positions) {
        size_t count = hss_size_min(readouts->block_positions, readouts->positions - first);
        const float complex *packed = job->packed + first * readouts->coils->count + coil * count;
        for (size_t i = 0; i < count; i++)
            values[readouts->places[first + i]] = packed[i];
    }
}

bool hss_spool_read(int fd, const struct hss_readouts *readouts, size_t x, float complex *values,
                    struct hss_error *error)
{
    size_t coils = readouts->coils->count;
    float complex *packed = hss_alloc_uncleared(readouts->positions * coils, sizeof *packed, error);
    bool ok = packed != NULL;
    for (size_t first = 0; ok && first < readouts->positions; first += readouts->block_positions) {
        size_t count = hss_size_min(readouts->block_positions, readouts->positions - first);
        size_t bytes = count * coils * sizeof *packed;
        ok = hss_read_at(fd, packed + first * coils, bytes,
                         block_offset(readouts, first) + x * bytes, error);
    }
    if (ok)
        hss_parallel(coils, scatter_coil, &(struct scattering){readouts, packed, values});
    free(packed);
    return ok;
}
