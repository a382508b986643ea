#include "server/mrd/inlet.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "hssrecon/clock.h"

static bool receive(struct hss_inlet *inlet, struct hss_error *error)
{
    ssize_t length;
    do
        length = recv(inlet->socket, inlet->bytes + inlet->end, HSS_INLET_BYTES - inlet->end, 0);
    while (length < 0 && errno == EINTR);
    if (length > 0) {
        inlet->end += (size_t)length;
        return true;
    }
    inlet->ended = true;
    if (length < 0 && errno == EAGAIN)
        return hss_fail(error, HSS_UNAVAILABLE, "the client was silent past mrd-idle-timeout");
    return hss_fail(error, HSS_MALFORMED, "the stream was cut off before its close message");
}

static bool read_more(struct hss_inlet *inlet, struct hss_error *error)
{
    inlet->end -= inlet->start;
    memmove(inlet->bytes, inlet->bytes + inlet->start, inlet->end);
    inlet->start = 0;
    return inlet->before_reading(inlet->context, error) && receive(inlet, error);
}

bool hss_inlet_peek(struct hss_inlet *inlet, struct hss_mrd_message *message,
                    struct hss_error *error)
{
    for (;;) {
        size_t available = inlet->end - inlet->start;
        if (!hss_mrd_frame(inlet->bytes + inlet->start, available, message, error))
            return false;
        if (message->head_size <= available)
            return true;
        if (!read_more(inlet, error))
            return false;
    }
}

bool hss_inlet_take(struct hss_inlet *inlet, size_t length, struct hss_buffer *sink,
                    struct hss_error *error)
{
    while (length > 0) {
        if (!hss_inlet_has_bytes(inlet) && !read_more(inlet, error))
            return false;
        size_t piece = hss_size_min(length, inlet->end - inlet->start);
        if (sink && !hss_buffer_append(sink, inlet->bytes + inlet->start, piece, error))
            return false;
        inlet->start += piece;
        length -= piece;
    }
    return true;
}

bool hss_inlet_has_bytes(const struct hss_inlet *inlet)
{
    return inlet->start < inlet->end;
}

void hss_inlet_drain(struct hss_inlet *inlet, double quiet_seconds, double seconds)
{
    double deadline = hss_clock_steady() + seconds;
    struct pollfd input = {.fd = inlet->socket, .events = POLLIN};
    while (!inlet->ended && hss_clock_steady() < deadline &&
           poll(&input, 1, (int)(quiet_seconds * 1e3)) > 0) {
        struct hss_error ignored;
        inlet->start = inlet->end = 0;
        receive(inlet, &ignored);
    }
}
