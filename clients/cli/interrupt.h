/* Ctrl-C and its kin ask the work to stop, so that it removes its files on the way out. */
#ifndef HSSRECON_CLI_INTERRUPT_H
#define HSSRECON_CLI_INTERRUPT_H

#include <stdatomic.h>

#include "hssrecon/error.h"

void interrupt_catch(void);
/* Set once a signal has come. */
const atomic_bool *interrupt_flag(void);
/* These fail with HSS_CANCELLED once a signal has come. */
bool interrupt_check(struct hss_error *error);
bool interrupt_sleep(double seconds, struct hss_error *error);
/* Ends the process by the signal that came, if any, as its parent shell expects. */
void interrupt_resume(void);

#endif
