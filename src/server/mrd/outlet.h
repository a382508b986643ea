/* The way back to a client. Any thread may send, and messages never interleave. Once one has
 * failed, because the client left or stopped reading, the rest are dropped. */
#ifndef HSSRECON_SERVER_MRD_OUTLET_H
#define HSSRECON_SERVER_MRD_OUTLET_H

#include <pthread.h>
#include <stdatomic.h>

#include "hssrecon/mrd.h"

/* Start from {.socket = ..., .lock = PTHREAD_MUTEX_INITIALIZER}. */
struct hss_outlet {
    int socket;
    pthread_mutex_t lock;
    atomic_bool ended, dismissed;
};

void hss_outlet_warn(struct hss_outlet *outlet, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* `job` is the id of the job that failed, or NULL. */
void hss_outlet_error(struct hss_outlet *outlet, const struct hss_error *error, const char *job);
void hss_outlet_respond(struct hss_outlet *outlet, uint64_t correlation, const char *text);
/* Copies a message from a file. Fails only if that cannot be read. */
bool hss_outlet_forward(struct hss_outlet *outlet, int fd, const struct hss_mrd_message *message,
                        struct hss_error *error);
/* The last message. */
void hss_outlet_close(struct hss_outlet *outlet);

/* Never waits. Sends the error and a close if it can, then shuts the socket down in both
 * directions, which wakes whoever is waiting on it. */
void hss_outlet_dismiss(struct hss_outlet *outlet, const struct hss_error *error);

/* False once nothing more can reach the client. */
bool hss_outlet_is_open(struct hss_outlet *outlet);

#endif
