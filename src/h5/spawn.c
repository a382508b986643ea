#include "h5/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "hssrecon/clock.h"
#include "hssrecon/file.h"

#define HELPER_NAME "hssrecon-h5"
#define LIBRARY_PATH "LD_LIBRARY_PATH="
#define STOP_POLL_MS 50
/* The helper limits its own processor time. On a busy machine the clock runs much faster. */
#define CLOCK_ALLOWANCE 20

struct child {
    pid_t pid;
    int reply;                              /* its standard error */
    char message[sizeof(struct hss_error)]; /* longer than any that it should send */
    int status;
};

/* Beside this program in a build tree, or where `make install` put it. */
static bool find_helper(char path[PATH_MAX], struct hss_error *error)
{
    static const char *const places[] = {HELPER_NAME, "../libexec/hssrecon/" HELPER_NAME};
    char self[PATH_MAX] = "";
    if (readlink("/proc/self/exe", self, sizeof self - 1) > 0) {
        const char *directory = dirname(self);
        for (size_t i = 0; i < HSS_COUNT(places); i++)
            if (hss_path_join(path, directory, places[i], error) && access(path, X_OK) == 0)
                return true;
    }
    return hss_path_join(path, PKGLIBEXECDIR, HELPER_NAME, error);
}

/* Returns an errno. The child has `fds` as its descriptors from 1 on, and no others. */
static int spawn(pid_t *pid, char *const *arguments, const int *fds, int count)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    int failure = 0;
    for (int i = 0; i < count && !failure; i++)
        failure = posix_spawn_file_actions_adddup2(&actions, fds[i], 1 + i);
    if (!failure)
        failure =
            posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (!failure)
        failure = posix_spawn_file_actions_addclosefrom_np(&actions, 1 + count);

    /* A SIGTERM or SIGINT to our whole process group must not look like a damaged file. */
    sigset_t blocked;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGXCPU);
    posix_spawnattr_setsigmask(&attributes, &blocked);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);

    /* The environment may hold secrets, and HDF5 takes orders from it. */
    char *environment[2] = {NULL};
    for (char **entry = environ; *entry; entry++)
        if (strncmp(*entry, LIBRARY_PATH, strlen(LIBRARY_PATH)) == 0)
            environment[0] = *entry;

    if (!failure)
        failure = posix_spawn(pid, arguments[0], &actions, &attributes, arguments, environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

static bool start(const struct hss_h5_call *call, struct child *child, struct hss_error *error)
{
    char path[PATH_MAX], parent[16];
    int reply[2];
    if (!find_helper(path, error))
        return false;
    if (pipe2(reply, O_CLOEXEC) != 0)
        return hss_fail_errno(error, "cannot start the HDF5 helper");
    snprintf(parent, sizeof parent, "%d", getpid());
    char *arguments[3 + H5_MOST_INPUTS + 1] = {path, parent, (char *)call->command};
    int fds[2 + H5_MOST_INPUTS] = {call->output, reply[1]}, count = 2;
    for (size_t i = 0; i < call->count; i++) {
        arguments[3 + i] = (char *)call->arguments[i];
        fds[count++] = call->inputs[i];
    }

    /* Copies with higher numbers, since one descriptor may lie where another must go. */
    int copied = 0;
    while (copied < count && (fds[copied] = fcntl(fds[copied], F_DUPFD_CLOEXEC, 1 + count)) >= 0)
        copied++;
    int failure = copied < count ? errno : spawn(&child->pid, arguments, fds, count);
    while (copied > 0)
        close(fds[--copied]);
    close(reply[1]);
    child->reply = reply[0];
    if (!failure)
        return true;
    close(reply[0]);
    errno = failure;
    return hss_fail_errno(error, "cannot start %s", path);
}

/* Until the child closes its end, which it does by exiting, or has said enough. */
static bool listen_to(struct child *child, double deadline, const atomic_bool *stop,
                      struct hss_error *error)
{
    for (size_t length = 0; length < sizeof child->message - 1;) {
        if (stop && *stop)
            return hss_fail(error, HSS_CANCELLED, "cancelled");
        if (hss_clock_steady() > deadline)
            return hss_fail(error, HSS_IO, "the HDF5 helper did not finish in time");
        if (poll(&(struct pollfd){.fd = child->reply, .events = POLLIN}, 1, STOP_POLL_MS) <= 0)
            continue;
        ssize_t count =
            read(child->reply, child->message + length, sizeof child->message - 1 - length);
        if (count == 0)
            break;
        if (count > 0)
            length += (size_t)count;
    }
    return true;
}

/* A helper that is exiting keeps its status. One that only closed its reply would hold us. */
static void reap(struct child *child)
{
    kill(child->pid, SIGKILL);
    while (waitpid(child->pid, &child->status, 0) < 0 && errno == EINTR)
        continue;
    close(child->reply);
}

static bool judge(struct child *child, struct hss_error *error)
{
    for (char *letter = child->message; *letter; letter++)
        if ((unsigned char)*letter < ' ' || (unsigned char)*letter > '~')
            *letter = '?';
    if (strlen(child->message) == sizeof child->message - 1)
        return hss_fail(error, HSS_INTERNAL, "the HDF5 helper said too much: %s", child->message);
    if (WIFSIGNALED(child->status) && WTERMSIG(child->status) == SIGKILL)
        return hss_fail(error, HSS_CRASHED, "the HDF5 helper was killed");
    if (WIFSIGNALED(child->status))
        return hss_fail(error, HSS_MALFORMED, "the HDF5 file is damaged: it made the helper %s",
                        WTERMSIG(child->status) == SIGXCPU ? "run out of time" : "crash");
    int code = WEXITSTATUS(child->status) - H5_STATUS_BASE;
    /* The helper cannot cancel a job, nor have it tried again. */
    if (code > HSS_OK && code < HSS_CODE_COUNT && code != HSS_CANCELLED && code != HSS_UNAVAILABLE)
        return hss_fail(error, (enum hss_code)code, "%s", child->message);
    return WEXITSTATUS(child->status) == 0 ||
           hss_fail(error, HSS_INTERNAL, "the HDF5 helper failed: %s", child->message);
}

static bool run_once(const struct hss_h5_call *call, struct hss_error *error)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < call->count; i++) {
        struct stat status;
        if (fstat(call->inputs[i], &status) != 0)
            return hss_fail_errno(error, "cannot read the HDF5 helper's input");
        bytes += (uint64_t)status.st_size;
    }
    double deadline = hss_clock_steady() + CLOCK_ALLOWANCE * (double)hss_h5_seconds_allowed(bytes);
    struct child child = {.status = -1};
    if (!start(call, &child, error))
        return false;
    bool ok = listen_to(&child, deadline, call->stop, error);
    reap(&child);
    return ok && judge(&child, error);
}

bool hss_h5_run(const struct hss_h5_call *call, struct hss_error *error)
{
    if (run_once(call, error))
        return true;
    /* A kill from outside says nothing about the file. */
    return error->code == HSS_CRASHED && ftruncate(call->output, 0) == 0 &&
           lseek(call->output, 0, SEEK_SET) == 0 && run_once(call, error);
}
