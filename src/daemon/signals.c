#include "daemon/signals.h"

#include <signal.h>
#include <time.h>
#include <unistd.h>

static const int held[] = {SIGTERM, SIGINT, SIGHUP};
static const int fatal_signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};

/* A signal handler has no other way to its context. */
static const struct hss_jobs *_Atomic marked_jobs;
static struct sigaction earlier_actions[NSIG];

static sigset_t held_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < HSS_COUNT(held); i++)
        sigaddset(&signals, held[i]);
    return signals;
}

/* OpenBLAS starts threads before main(), and those hold no signals. */
static void pass_to_main_thread(int number)
{
    tgkill(getpid(), getpid(), number);
}

/* The signal then takes its course: a core dump, or a sanitizer's report. */
static void mark_crash(int number, siginfo_t *info, void *context)
{
    (void)context;
    const struct hss_jobs *jobs = marked_jobs;
    if (jobs)
        hss_jobs_mark_crash(jobs);
    sigaction(number, &earlier_actions[number], NULL);
    /* A fault recurs by itself, with its address; a signal that was sent does not. */
    if (info->si_code <= 0)
        raise(number);
}

void hss_signals_hold(void)
{
    sigset_t signals = held_signals();
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    struct sigaction pass_on = {.sa_handler = pass_to_main_thread, .sa_flags = SA_RESTART};
    for (size_t i = 0; i < HSS_COUNT(held); i++)
        sigaction(held[i], &pass_on, NULL);
    /* A client that has gone, and a limit on file sizes, are errors of one write. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* If the parent ignored this, a helper's exit status would be lost. */
    signal(SIGCHLD, SIG_DFL);
    struct sigaction action = {.sa_sigaction = mark_crash, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (size_t i = 0; i < HSS_COUNT(fatal_signals); i++)
        sigaction(fatal_signals[i], &action, &earlier_actions[fatal_signals[i]]);
}

int hss_signals_take(double seconds)
{
    sigset_t signals = held_signals();
    time_t whole = (time_t)seconds;
    struct timespec timeout = {whole, (long)((seconds - (double)whole) * 1e9)};
    int number = sigtimedwait(&signals, NULL, &timeout);
    return number > 0 ? number : 0;
}

void hss_signals_mark_crashes(const struct hss_jobs *jobs)
{
    marked_jobs = jobs;
}
