#include "files.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cfl.h"
#include "interrupt.h"
#include "terminal.h"

static bool scratch_create(struct scratch *scratch, struct hss_error *error)
{
    const char *parent = getenv("TMPDIR");
    if (!parent || !*parent)
        parent = P_tmpdir;
    bool ok = hss_path_join(scratch->path, parent, "hssrecon-XXXXXX", error) &&
              (mkdtemp(scratch->path) ||
               hss_fail_errno(error, "cannot create a scratch folder in %s", parent));
    if (!ok)
        scratch->path[0] = '\0';
    return ok;
}

bool scratch_join(char path[PATH_MAX], struct scratch *scratch, const char *name,
                  struct hss_error *error)
{
    return (scratch->path[0] || scratch_create(scratch, error)) &&
           hss_path_join(path, scratch->path, name, error);
}

void scratch_remove(struct scratch *scratch)
{
    struct hss_error error;
    if (scratch->path[0] && !hss_path_remove(scratch->path, &error))
        terminal_line(stderr, "hssrecon: warning: %s", error.message);
    scratch->path[0] = '\0';
}

static bool copy_stream(const char *path, int fd, struct hss_error *error)
{
    FILE *stream = strcmp(path, "-") == 0 ? stdin : fopen(path, "rbe");
    if (!stream)
        return hss_fail_errno(error, "cannot open %s", path);
    char chunk[1 << 16];
    bool ok = true;
    while (ok && !feof(stream)) {
        size_t count = fread(chunk, 1, sizeof chunk, stream);
        ok = interrupt_check(error) &&
             (!ferror(stream) || hss_fail_errno(error, "cannot read %s", path)) &&
             hss_write_all(fd, chunk, count, error);
    }
    if (stream != stdin)
        fclose(stream);
    return ok;
}

bool input_locate(char scan[PATH_MAX], const char *argument, struct scratch *scratch,
                  struct hss_error *error)
{
    struct stat status;
    bool is_cfl = cfl_is_named_by(argument);
    if (!is_cfl && strcmp(argument, "-") != 0 && stat(argument, &status) == 0 &&
        S_ISREG(status.st_mode)) {
        snprintf(scan, PATH_MAX, "%s", argument);
        return true;
    }
    if (!scratch_join(scan, scratch, "input", error))
        return false;
    int fd = open(scan, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0)
        return hss_fail_errno(error, "cannot create %s", scan);
    bool ok = is_cfl ? cfl_convert(argument, fd, error) : copy_stream(argument, fd, error);
    close(fd);
    return ok;
}

bool input_is_at(const char *argument, const char *path)
{
    struct stat input, other;
    int found = strcmp(argument, "-") == 0 ? fstat(STDIN_FILENO, &input) : stat(argument, &input);
    return found == 0 && stat(path, &other) == 0 && input.st_dev == other.st_dev &&
           input.st_ino == other.st_ino;
}

/* The file that `path` leads to through any links, and the folder that it lies in. */
static bool resolve(const char *path, char target[PATH_MAX], char folder[PATH_MAX],
                    struct hss_error *error)
{
    if (!realpath(path, target)) {
        if (errno != ENOENT || snprintf(target, PATH_MAX, "%s", path) >= PATH_MAX)
            return hss_fail_errno(error, "cannot write %s", path);
    }
    char copy[PATH_MAX];
    snprintf(folder, PATH_MAX, "%s", dirname(memcpy(copy, target, strlen(target) + 1)));
    return true;
}

bool output_check(const char *path, struct hss_error *error)
{
    char target[PATH_MAX], folder[PATH_MAX];
    struct stat status;
    if (!resolve(path, target, folder, error))
        return false;
    bool exists = stat(target, &status) == 0;
    if (exists && !S_ISREG(status.st_mode))
        return hss_fail(error, HSS_BAD_OPTION, "%s is not a regular file", path);
    /* A rename would replace a write-protected file all the same. */
    if (access(folder, W_OK) != 0 || (exists && access(target, W_OK) != 0))
        return hss_fail_errno(error, "cannot write %s", path);
    return true;
}

/* That of the file being replaced, so that a private one stays private. */
static mode_t mode_for(const char *target)
{
    struct stat status;
    if (stat(target, &status) == 0)
        return status.st_mode & ACCESSPERMS;
    mode_t mask = umask(S_IRWXG | S_IRWXO);
    umask(mask);
    return DEFFILEMODE & ~mask;
}

bool output_write(const char *path, output_writer *writer, void *context, struct hss_error *error)
{
    char target[PATH_MAX], folder[PATH_MAX], partial[PATH_MAX];
    if (!resolve(path, target, folder, error) ||
        !hss_path_join(partial, folder, ".hssrecon-XXXXXX", error))
        return false;
    int fd = mkostemp(partial, O_CLOEXEC);
    if (fd < 0)
        return hss_fail_errno(error, "cannot write %s", path);
    bool ok = writer(context, fd, error);
    /* Shared folders often have no permissions to set. */
    fchmod(fd, mode_for(target));
    if (ok && (fsync(fd) != 0 || rename(partial, target) != 0))
        ok = hss_fail_errno(error, "cannot write %s", path);
    close(fd);
    if (!ok)
        unlink(partial);
    return ok;
}
