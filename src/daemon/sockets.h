/* Listening sockets. Those returned are close-on-exec, or -1 after a failure. */
#ifndef HSSRECON_DAEMON_SOCKETS_H
#define HSSRECON_DAEMON_SOCKETS_H

#include "hssrecon/error.h"

/* `address` is HOST:PORT, with an IPv6 host in brackets. Port 0 takes a free one. */
int hss_socket_listen(const char *address, struct hss_error *error);
/* The socket that systemd has passed, if it has; else as above. */
int hss_socket_inherit_or_listen(const char *address, struct hss_error *error);

struct hss_socket_name {
    char text[96];
};

/* HOST:PORT, as bound. */
struct hss_socket_name hss_socket_name(int socket);

#endif
