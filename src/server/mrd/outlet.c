#include "server/mrd/outlet.h"

#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "hssrecon/file.h"

#define TEXT_BYTES 1024
#define PIECE_BYTES ((size_t)128 << 10)

/* After half a message the client could make no sense of another. Called with the lock. */
static void end(struct hss_outlet *outlet)
{
    outlet->ended = true;
    shutdown(outlet->socket, SHUT_WR);
}

/* Called with the lock. */
static void send_bytes(struct hss_outlet *outlet, const uint8_t *bytes, size_t length, int flags)
{
    while (length > 0 && !outlet->ended) {
        ssize_t sent = send(outlet->socket, bytes, length, flags | MSG_NOSIGNAL);
        if (sent > 0) {
            bytes += sent;
            length -= (size_t)sent;
        } else if (errno != EINTR) {
            end(outlet);
        }
    }
}

/* Sends the buffer if it was `filled` without a failure, and frees it. */
static void send_buffer(struct hss_outlet *outlet, struct hss_buffer *buffer, bool filled)
{
    pthread_mutex_lock(&outlet->lock);
    if (filled)
        send_bytes(outlet, buffer->data, buffer->length, 0);
    else
        end(outlet);
    pthread_mutex_unlock(&outlet->lock);
    hss_buffer_free(buffer);
}

static bool put_text(struct hss_buffer *buffer, const char *text)
{
    struct hss_error error;
    return hss_mrd_put_text(buffer, HSS_MRD_TEXT, text, strlen(text), &error);
}

static bool put_close(struct hss_buffer *buffer)
{
    struct hss_error error;
    return hss_mrd_put_close(buffer, &error);
}

/* Siemens's FIRE tells errors and warnings by their first three letters. */
static bool put_error(struct hss_buffer *buffer, const struct hss_error *error, const char *job)
{
    char text[TEXT_BYTES];
    snprintf(text, sizeof text, "ERR %s: %s%s%s%s", hss_code_name(error->code), error->message,
             job ? " (job " : "", job ? job : "", job ? ")" : "");
    return put_text(buffer, text);
}

void hss_outlet_warn(struct hss_outlet *outlet, const char *format, ...)
{
    char text[TEXT_BYTES] = "WRN ";
    size_t start = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + start, sizeof text - start, format, arguments);
    va_end(arguments);
    struct hss_buffer buffer = {.limit = SIZE_MAX};
    send_buffer(outlet, &buffer, put_text(&buffer, text));
}

void hss_outlet_error(struct hss_outlet *outlet, const struct hss_error *error, const char *job)
{
    struct hss_buffer buffer = {.limit = SIZE_MAX};
    send_buffer(outlet, &buffer, put_error(&buffer, error, job));
}

void hss_outlet_respond(struct hss_outlet *outlet, uint64_t correlation, const char *text)
{
    struct hss_buffer buffer = {.limit = SIZE_MAX};
    struct hss_error error;
    send_buffer(outlet, &buffer,
                hss_mrd_put_response(&buffer, correlation, text, strlen(text), &error));
}

bool hss_outlet_forward(struct hss_outlet *outlet, int fd, const struct hss_mrd_message *message,
                        struct hss_error *error)
{
    uint8_t piece[PIECE_BYTES];
    size_t size = hss_mrd_size(message);
    bool ok = true;
    pthread_mutex_lock(&outlet->lock);
    for (size_t done = 0; done < size && !outlet->ended; done += sizeof piece) {
        size_t length = hss_size_min(size - done, sizeof piece);
        ok = hss_read_at(fd, piece, length, message->offset + done, error);
        if (ok)
            send_bytes(outlet, piece, length, 0);
        else
            end(outlet);
    }
    pthread_mutex_unlock(&outlet->lock);
    return ok;
}

/* Called with the lock. `error` may be NULL. */
static void send_last(struct hss_outlet *outlet, const struct hss_error *error, int flags)
{
    struct hss_buffer buffer = {.limit = SIZE_MAX};
    if ((!error || put_error(&buffer, error, NULL)) && put_close(&buffer))
        send_bytes(outlet, buffer.data, buffer.length, flags);
    hss_buffer_free(&buffer);
    end(outlet);
}

void hss_outlet_close(struct hss_outlet *outlet)
{
    pthread_mutex_lock(&outlet->lock);
    send_last(outlet, NULL, 0);
    pthread_mutex_unlock(&outlet->lock);
}

void hss_outlet_dismiss(struct hss_outlet *outlet, const struct hss_error *error)
{
    outlet->dismissed = true;
    if (pthread_mutex_trylock(&outlet->lock) == 0) {
        send_last(outlet, error, MSG_DONTWAIT);
        pthread_mutex_unlock(&outlet->lock);
    }
    outlet->ended = true;
    shutdown(outlet->socket, SHUT_RDWR);
}

bool hss_outlet_is_open(struct hss_outlet *outlet)
{
    /* With no events asked for, poll reports only a reset or a hang-up. */
    return !outlet->ended && poll(&(struct pollfd){.fd = outlet->socket}, 1, 0) <= 0;
}
