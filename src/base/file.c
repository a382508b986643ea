#include "hssrecon/file.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

bool hss_path_join(char path[PATH_MAX], const char *directory, const char *name,
                   struct hss_error *error)
{
    if (snprintf(path, PATH_MAX, "%s/%s", directory, name) >= PATH_MAX)
        return hss_fail(error, HSS_TOO_LARGE, "the path of %s is too long", name);
    return true;
}

/* At the file's own position when `offset` is negative. */
static bool write_whole(int fd, const uint8_t *bytes, size_t length, off_t offset,
                        struct hss_error *error)
{
    for (size_t done = 0; done < length;) {
        ssize_t count = offset < 0 ? write(fd, bytes + done, length - done)
                                   : pwrite(fd, bytes + done, length - done, offset + (off_t)done);
        if (count >= 0)
            done += (size_t)count;
        else if (errno != EINTR)
            return hss_fail_errno(error, "cannot write");
    }
    return true;
}

bool hss_write_all(int fd, const void *bytes, size_t length, struct hss_error *error)
{
    return write_whole(fd, bytes, length, -1, error);
}

bool hss_write_at(int fd, const void *bytes, size_t length, uint64_t offset,
                  struct hss_error *error)
{
    return write_whole(fd, bytes, length, (off_t)offset, error);
}

bool hss_read_at(int fd, void *bytes, size_t length, uint64_t offset, struct hss_error *error)
{
    for (size_t done = 0; done < length;) {
        ssize_t count = pread(fd, (uint8_t *)bytes + done, length - done, (off_t)(offset + done));
        if (count > 0)
            done += (size_t)count;
        else if (count == 0)
            return hss_fail(error, HSS_MALFORMED, "the file is truncated");
        else if (errno != EINTR)
            return hss_fail_errno(error, "cannot read");
    }
    return true;
}

bool hss_file_read(const char *path, struct hss_buffer *contents, struct hss_error *error)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return hss_fail_errno(error, "cannot open %s", path);
    uint8_t chunk[16384];
    size_t count;
    bool ok;
    do {
        count = fread(chunk, 1, sizeof chunk, file);
        ok = hss_buffer_append(contents, chunk, count, error);
    } while (ok && count == sizeof chunk);
    if (ok && ferror(file))
        ok = hss_fail_errno(error, "cannot read %s", path);
    fclose(file);
    return ok;
}

bool hss_file_replace(const char *path, const void *bytes, size_t length, struct hss_error *error)
{
    char temporary[PATH_MAX];
    if (snprintf(temporary, sizeof temporary, "%s.XXXXXX", path) >= PATH_MAX)
        return hss_fail(error, HSS_TOO_LARGE, "a path is too long");
    int fd = mkostemp(temporary, O_CLOEXEC);
    if (fd < 0)
        return hss_fail_errno(error, "cannot create %s", path);
    bool ok = hss_write_all(fd, bytes, length, error);
    if (ok && (fsync(fd) != 0 || rename(temporary, path) != 0))
        ok = hss_fail_errno(error, "cannot store %s", path);
    close(fd);
    if (!ok)
        unlink(temporary);
    return ok && hss_path_sync(dirname(temporary), error);
}

bool hss_path_sync(const char *path, struct hss_error *error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return hss_fail_errno(error, "cannot open %s", path);
    bool ok = fsync(fd) == 0 || hss_fail_errno(error, "cannot flush %s", path);
    close(fd);
    return ok;
}

bool hss_directory_make(const char *path, struct hss_error *error)
{
    return mkdir(path, 0700) == 0 || errno == EEXIST ||
           hss_fail_errno(error, "cannot create %s", path);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path) == 0 || errno == ENOENT ? 0 : -1;
}

bool hss_path_remove(const char *path, struct hss_error *error)
{
    return nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0 || errno == ENOENT ||
           hss_fail_errno(error, "cannot remove %s", path);
}
