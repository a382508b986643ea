/* hssrecon-h5, the only program that links HDF5. See h5/protocol.h. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "h5/helper/helper.h"
#include "hssrecon/file.h"

/* HDF5 sees nothing of the upload until the process is confined. */
static bool run_read(const char *group, struct hss_error *error)
{
    struct stat status;
    if (fstat(H5_FIRST_INPUT, &status) != 0)
        return hss_fail_errno(error, "cannot read the HDF5 file");
    struct h5_source source = {.size = (size_t)status.st_size};
    source.bytes = mmap(NULL, source.size, PROT_READ, MAP_PRIVATE, H5_FIRST_INPUT, 0);
    if (source.bytes == MAP_FAILED)
        return hss_fail_errno(error, "cannot map the HDF5 file");
    if (!h5_confine(source.size, error) || !h5_start(error) ||
        !h5_source_open(&source, group, error))
        return false;
    return source.is_fastmri ? h5_read_fastmri(&source, error) : h5_read_ismrmrd(&source, error);
}

static bool run_write(char *const *names, size_t count, struct hss_error *error)
{
    struct hss_results views[H5_MOST_INPUTS];
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        if (!hss_results_adopt(&views[i], H5_FIRST_INPUT + (int)i, error))
            return false;
        bytes += views[i].length;
    }
    if (!h5_start(error))
        return false;
    hid_t file = h5_create_output(error);
    return file >= 0 && h5_confine(bytes, error) &&
           h5_write_results(file, views, names, count, error);
}

static bool run(size_t count, char *const *arguments, struct hss_error *error)
{
    bool reads = count == 3 && strcmp(arguments[1], "read") == 0;
    bool writes = count >= 3 && count - 2 <= H5_MOST_INPUTS && strcmp(arguments[1], "write") == 0;
    if (!reads && !writes)
        return hss_fail(error, HSS_INTERNAL, "hssrecon-h5 is run by hssrecond and hssrecon\n");
    return h5_die_with((pid_t)strtol(arguments[0], NULL, 10), error) &&
           (reads ? run_read(arguments[2], error) : run_write(arguments + 2, count - 2, error));
}

int main(int argc, char **argv)
{
    struct hss_error error, unheard;
    if (run((size_t)argc - 1, argv + 1, &error))
        _exit(0);
    hss_write_all(STDERR_FILENO, error.message, strlen(error.message), &unheard);
    _exit(H5_STATUS_BASE + (int)error.code);
}
