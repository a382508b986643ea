#include "daemon/sockets.h"

#include <fcntl.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "daemon/configuration.h"
#include "hssrecon/log.h"

static bool resolve(const char *address, struct addrinfo **found, struct hss_error *error)
{
    const char *colon = strrchr(address, ':'), *port = colon ? colon + 1 : "";
    int length = colon ? (int)(colon - address) : 0;
    bool bracketed = length >= 2 && address[0] == '[' && address[length - 1] == ']';
    char host[NI_MAXHOST];
    snprintf(host, sizeof host, "%.*s", length - 2 * bracketed, address + bracketed);
    /* getaddrinfo would take a larger port modulo 65536. */
    if (!*host || (!bracketed && strchr(host, ':')) || !*port || port[strspn(port, "0123456789")] ||
        strtoul(port, NULL, 10) > UINT16_MAX)
        return hss_fail(error, HSS_BAD_OPTION,
                        "'%s' is not an address such as 127.0.0.1:9020 or [::1]:9020", address);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    int result = getaddrinfo(host, port, &hints, found);
    return result == 0 ||
           hss_fail(error, HSS_BAD_OPTION, "cannot resolve %s: %s", host, gai_strerror(result));
}

/* Of a name's addresses, IPv4 goes first: a client that is given `localhost` tries both, and one
 * that is given 127.0.0.1 does not. */
static const struct addrinfo *preferred(const struct addrinfo *found)
{
    for (const struct addrinfo *each = found; each; each = each->ai_next)
        if (each->ai_family == AF_INET)
            return each;
    return found;
}

int hss_socket_listen(const char *address, struct hss_error *error)
{
    struct addrinfo *found;
    if (!resolve(address, &found, error))
        return -1;
    const struct addrinfo *chosen = preferred(found);
    int fd = socket(chosen->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(fd, chosen->ai_addr, chosen->ai_addrlen) != 0 || listen(fd, SOMAXCONN) != 0) {
        hss_error_set_errno(error, "cannot listen on %s", address);
        if (fd >= 0)
            close(fd);
        fd = -1;
    }
    freeaddrinfo(found);
    return fd;
}

int hss_socket_inherit_or_listen(const char *address, struct hss_error *error)
{
    int count = sd_listen_fds(true), fd = SD_LISTEN_FDS_START;
    if (count == 0)
        return hss_socket_listen(address, error);
    if (count != 1 || sd_is_socket_inet(fd, AF_UNSPEC, SOCK_STREAM, true, 0) <= 0 ||
        fcntl(fd, F_SETFL, O_NONBLOCK) != 0) {
        hss_error_set(error, HSS_BAD_OPTION, "systemd must pass exactly one listening TCP socket");
        return -1;
    }
    if (strcmp(address, HSS_DEFAULT_LISTEN) != 0 && strcmp(address, hss_socket_name(fd).text) != 0)
        hss_log(HSS_LOG_WARNING, "listen is ignored: hssrecond.socket sets the address");
    return fd;
}

struct hss_socket_name hss_socket_name(int socket)
{
    struct sockaddr_storage address = {0};
    socklen_t length = sizeof address;
    char host[80] = "?", port[8] = "?";
    if (getsockname(socket, (struct sockaddr *)&address, &length) == 0)
        getnameinfo((struct sockaddr *)&address, length, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV);
    struct hss_socket_name name;
    snprintf(name.text, sizeof name.text, address.ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host,
             port);
    return name;
}
