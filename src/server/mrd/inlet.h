/* A client's messages as they arrive. Samples pass through in pieces, so a connection needs little
 * memory whatever size they claim to be. */
#ifndef HSSRECON_SERVER_MRD_INLET_H
#define HSSRECON_SERVER_MRD_INLET_H

#include "hssrecon/mrd.h"

#define HSS_INLET_BYTES ((size_t)256 << 10)

/* Start from a zeroed struct, and set the first three members. */
struct hss_inlet {
    int socket;
    /* Called before each read from the socket. If it fails, so does the read. */
    bool (*before_reading)(void *context, struct hss_error *error);
    void *context;

    bool ended; /* the client has left, or has been silent past the socket's time-out */
    size_t start, end;
    uint8_t bytes[HSS_INLET_BYTES];
};

/* Frames the next message, and consumes none of it. */
bool hss_inlet_peek(struct hss_inlet *inlet, struct hss_mrd_message *message,
                    struct hss_error *error);
/* Consumes bytes, and appends them to `sink` unless that is NULL. */
bool hss_inlet_take(struct hss_inlet *inlet, size_t length, struct hss_buffer *sink,
                    struct hss_error *error);
/* Whether bytes have arrived that were not consumed. */
bool hss_inlet_has_bytes(const struct hss_inlet *inlet);

/* Discards input until it ends or pauses for `quiet_seconds`, for `seconds` at most. */
void hss_inlet_drain(struct hss_inlet *inlet, double quiet_seconds, double seconds);

#endif
