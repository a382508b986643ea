#include "interrupt.h"

#include <signal.h>
#include <time.h>

#include "hssrecon/clock.h"

#define NAP_NANOSECONDS 20000000

/* A handler has no other way to speak. */
static atomic_bool interrupted;
static atomic_int caught_signal;

static void note_signal(int number)
{
    caught_signal = number;
    interrupted = true;
}

void interrupt_catch(void)
{
    /* With no SA_RESTART, so that a read from a silent pipe ends too. */
    struct sigaction note = {.sa_handler = note_signal}, hangup;
    sigaction(SIGINT, &note, NULL);
    sigaction(SIGTERM, &note, NULL);
    sigaction(SIGPIPE, &note, NULL);
    sigaction(SIGHUP, &note, &hangup);
    if (hangup.sa_handler == SIG_IGN) /* as under nohup */
        sigaction(SIGHUP, &hangup, NULL);
}

const atomic_bool *interrupt_flag(void)
{
    return &interrupted;
}

bool interrupt_check(struct hss_error *error)
{
    return !interrupted || hss_fail(error, HSS_CANCELLED, "interrupted");
}

bool interrupt_sleep(double seconds, struct hss_error *error)
{
    for (double end = hss_clock_steady() + seconds; !interrupted && hss_clock_steady() < end;)
        nanosleep(&(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
    return interrupt_check(error);
}

void interrupt_resume(void)
{
    if (interrupted) {
        signal(caught_signal, SIG_DFL);
        raise(caught_signal);
    }
}
