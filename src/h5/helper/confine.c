#include <errno.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "h5/helper/helper.h"

/* Sanitizers map terabytes of shadow memory, which would count against the limit. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define MOST_MEMORY RLIM_INFINITY
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define MOST_MEMORY RLIM_INFINITY
#endif
#endif
#ifndef MOST_MEMORY
#define MOST_MEMORY ((rlim_t)3 << 30)
#endif

bool h5_die_with(pid_t parent, struct hss_error *error)
{
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0)
        return hss_fail_errno(error, "cannot tie the HDF5 helper to its parent");
    return getppid() == parent || hss_fail(error, HSS_INTERNAL, "the helper's parent is gone");
}

static bool lower_limit(int resource, rlim_t most)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0)
        return false;
    limit.rlim_cur = hss_size_min(limit.rlim_cur, most);
    return setrlimit(resource, &limit) == 0;
}

/* Returns a negative errno. Whatever is not listed fails, opening a file above all. */
static int filter_system_calls(scmp_filter_ctx filter)
{
    static const int allowed[] = {
        SCMP_SYS(read),        SCMP_SYS(write),     SCMP_SYS(pread64),       SCMP_SYS(pwrite64),
        SCMP_SYS(lseek),       SCMP_SYS(ftruncate), SCMP_SYS(close),         SCMP_SYS(brk),
        SCMP_SYS(munmap),      SCMP_SYS(mremap),    SCMP_SYS(madvise),       SCMP_SYS(futex),
        SCMP_SYS(getpid),      SCMP_SYS(gettid),    SCMP_SYS(clock_gettime), SCMP_SYS(exit_group),
        SCMP_SYS(sendfile),    SCMP_SYS(getrandom), /* for expat */
        SCMP_SYS(sigaltstack),                      /* for AddressSanitizer */
    };
    static const int allowed_without_execute[] = {SCMP_SYS(mmap), SCMP_SYS(mprotect)};
    int result = 0;
    for (size_t i = 0; result == 0 && i < HSS_COUNT(allowed); i++)
        result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, allowed[i], 0);
    for (size_t i = 0; result == 0 && i < HSS_COUNT(allowed_without_execute); i++)
        result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, allowed_without_execute[i], 1,
                                  SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0));
    /* This also sets no_new_privs. */
    return result == 0 ? seccomp_load(filter) : result;
}

bool h5_confine(uint64_t input_bytes, struct hss_error *error)
{
    /* Soft limits are enough: the filter keeps them from being raised, and SIGXCPU from being
     * caught. A core file would hold patient details. */
    if (!lower_limit(RLIMIT_CPU, hss_h5_seconds_allowed(input_bytes)) ||
        !lower_limit(RLIMIT_DATA, MOST_MEMORY) || !lower_limit(RLIMIT_CORE, 0) ||
        !lower_limit(RLIMIT_FSIZE, (input_bytes + ((rlim_t)1 << 20)) * H5_MOST_EXPANSION) ||
        prctl(PR_SET_DUMPABLE, 0) != 0)
        return hss_fail_errno(error, "cannot limit the HDF5 helper");
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    errno = filter ? -filter_system_calls(filter) : ENOMEM;
    return errno == 0 || hss_fail_errno(error, "cannot confine the HDF5 helper with seccomp");
}
