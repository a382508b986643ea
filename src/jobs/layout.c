#include "jobs/layout.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

#include "hssrecon/clock.h"
#include "hssrecon/file.h"
#include "hssrecon/log.h"

#define LONGEST_ROOT 3000
/* A daemon that was just killed holds its lock until the kernel has torn it down. */
#define LOCK_PATIENCE_SECONDS 1.0
#define CRASH_MARK "crashed"

static const struct {
    const char *parent, *suffix;
} job_files[] = {
    [JOB_DIRECTORY] = {"jobs", ""},     [JOB_INPUT] = {"jobs", "/input"},
    [JOB_RESULT] = {"jobs", "/result"}, [JOB_PENDING] = {"pending", ""},
    [JOB_ATTEMPT] = {"attempts", ""},   [JOB_STREAM] = {"streams", ""},
};

static struct path below_root(const struct layout *layout, const char *name)
{
    struct path path;
    snprintf(path.text, sizeof path.text, "%.*s/%s", LONGEST_ROOT, layout->root, name);
    return path;
}

struct path hss_layout_path(const struct layout *layout, enum job_file file, hss_job_id id)
{
    char name[64];
    snprintf(name, sizeof name, "%s/%s%s", job_files[file].parent, hss_job_name(id).text,
             job_files[file].suffix);
    return below_root(layout, name);
}

struct path hss_layout_noise(const struct layout *layout)
{
    return below_root(layout, "noise");
}

struct path hss_layout_wisdom(const struct layout *layout)
{
    return below_root(layout, "wisdom");
}

static bool make_with_parents(const char *directory, struct hss_error *error)
{
    struct path path;
    snprintf(path.text, sizeof path.text, "%s", directory);
    for (char *slash = path.text; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (!hss_directory_make(path.text, error))
            return false;
        *slash = '/';
    }
    return hss_directory_make(directory, error);
}

static bool lock(const struct layout *layout, struct hss_error *error)
{
    double deadline = hss_clock_steady() + LOCK_PATIENCE_SECONDS;
    while (flock(layout->fd, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK)
            return hss_fail_errno(error, "cannot lock %s", layout->root);
        if (hss_clock_steady() > deadline)
            return hss_fail(error, HSS_CONFLICT,
                            "another hssrecond is using the state directory %s", layout->root);
        nanosleep(&(struct timespec){.tv_nsec = 10000000}, NULL);
    }
    return true;
}

bool hss_layout_open(struct layout *layout, const char *root, struct hss_error *error)
{
    layout->fd = -1;
    if (!make_with_parents(root, error))
        return false;
    if (!realpath(root, layout->root) ||
        (layout->fd = open(root, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return hss_fail_errno(error, "cannot open the state directory %s", root);
    if (strlen(layout->root) > LONGEST_ROOT)
        return hss_fail(error, HSS_TOO_LARGE, "the state directory's path is too long");
    bool ok = lock(layout, error) && hss_directory_make(hss_layout_noise(layout).text, error);
    for (size_t file = 0; ok && file < HSS_COUNT(job_files); file++)
        ok = hss_directory_make(below_root(layout, job_files[file].parent).text, error);
    return ok && hss_path_sync(layout->root, error);
}

void hss_layout_close(struct layout *layout)
{
    if (layout->fd >= 0)
        close(layout->fd);
}

static int create(const char *path, struct hss_error *error)
{
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        hss_error_set_errno(error, "cannot create a job's file");
    return fd;
}

bool hss_layout_mark_pending(const struct layout *layout, hss_job_id id, struct hss_error *error)
{
    int fd = create(hss_layout_path(layout, JOB_PENDING, id).text, error);
    if (fd >= 0)
        close(fd);
    return fd >= 0;
}

int hss_layout_create_job(const struct layout *layout, hss_job_id id, struct hss_error *error)
{
    if (!hss_layout_mark_pending(layout, id, error) ||
        !hss_directory_make(hss_layout_path(layout, JOB_DIRECTORY, id).text, error) ||
        !hss_directory_make(hss_layout_path(layout, JOB_RESULT, id).text, error))
        return -1;
    return create(hss_layout_path(layout, JOB_INPUT, id).text, error);
}

bool hss_layout_sync_job(const struct layout *layout, hss_job_id id, struct hss_error *error)
{
    return hss_path_sync(hss_layout_path(layout, JOB_DIRECTORY, id).text, error) &&
           hss_path_sync(below_root(layout, job_files[JOB_DIRECTORY].parent).text, error);
}

static bool remove_or_log(const struct layout *layout, enum job_file file, hss_job_id id)
{
    struct hss_error error;
    bool ok = hss_path_remove(hss_layout_path(layout, file, id).text, &error);
    if (!ok)
        hss_log(HSS_LOG_WARNING, "%s", error.message);
    return ok;
}

void hss_layout_remove(const struct layout *layout, enum job_file file, hss_job_id id)
{
    remove_or_log(layout, file, id);
}

void hss_layout_remove_job(const struct layout *layout, hss_job_id id)
{
    if (remove_or_log(layout, JOB_DIRECTORY, id))
        remove_or_log(layout, JOB_PENDING, id);
}

void hss_layout_uncache_input(const struct layout *layout, hss_job_id id)
{
    int fd = open(hss_layout_path(layout, JOB_INPUT, id).text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
    close(fd);
}

bool hss_layout_each(const struct layout *layout, enum job_file file, layout_visitor *visit,
                     void *context, struct hss_error *error)
{
    struct path path = below_root(layout, job_files[file].parent);
    DIR *directory = opendir(path.text);
    if (!directory)
        return hss_fail_errno(error, "cannot read %s", path.text);
    bool ok = true;
    hss_job_id id;
    for (const struct dirent *entry; ok && (entry = readdir(directory));)
        if (hss_job_id_parse(entry->d_name, &id))
            ok = visit(context, id, error);
    closedir(directory);
    return ok;
}

void hss_layout_mark_crash(const struct layout *layout)
{
    close(openat(layout->fd, CRASH_MARK, O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
}

bool hss_layout_take_crash_mark(const struct layout *layout)
{
    return unlinkat(layout->fd, CRASH_MARK, 0) == 0;
}

struct disk_space hss_layout_space(const struct layout *layout)
{
    struct statvfs disk;
    if (fstatvfs(layout->fd, &disk) != 0)
        return (struct disk_space){0};
    return (struct disk_space){.free = (uint64_t)disk.f_bavail * disk.f_frsize,
                               .total = (uint64_t)disk.f_blocks * disk.f_frsize};
}
