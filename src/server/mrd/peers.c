#include "server/mrd/peers.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "hssrecon/memory.h"

#define IPV6_BITS 128U
#define IPV4_BITS 32U
#define SEPARATORS ", \t\r\n"

static struct in6_addr map_ipv4(struct in_addr address)
{
    struct in6_addr mapped = {.s6_addr = {[10] = 0xff, [11] = 0xff}};
    mapped.s6_addr32[3] = address.s_addr;
    return mapped;
}

static bool parse_network(char *text, struct hss_network *network)
{
    const char *host = strsep(&text, "/"), *prefix = text;
    struct in_addr ipv4;
    bool is_ipv4 = inet_pton(AF_INET, host, &ipv4) == 1;
    if (is_ipv4)
        network->address = map_ipv4(ipv4);
    else if (inet_pton(AF_INET6, host, &network->address) != 1)
        return false;
    network->bits = IPV6_BITS;
    if (!prefix)
        return true;

    char *end;
    unsigned long bits = strtoul(prefix, &end, 10), most = is_ipv4 ? IPV4_BITS : IPV6_BITS;
    network->bits = (unsigned)(IPV6_BITS - most + bits);
    return isdigit((unsigned char)*prefix) && !*end && bits <= most;
}

bool hss_peers_parse(struct hss_peers *peers, const char *list, struct hss_error *error)
{
    *peers = (struct hss_peers){0};
    size_t capacity = 0;
    for (const char *next = list ? list : ""; *(next += strspn(next, SEPARATORS));) {
        struct hss_network *grown =
            hss_grow(peers->networks, &capacity, peers->count + 1, sizeof *grown, error);
        if (!grown)
            return false;
        peers->networks = grown;
        char word[INET6_ADDRSTRLEN + sizeof "/128"];
        int length = (int)hss_size_min(strcspn(next, SEPARATORS), sizeof word);
        if (snprintf(word, sizeof word, "%.*s", length, next) == sizeof word ||
            !parse_network(word, &grown[peers->count++]))
            return hss_fail(error, HSS_BAD_OPTION,
                            "mrd-allow: %.*s is not an address or a network such as 10.0.0.0/24",
                            length, next);
        next += length;
    }
    return true;
}

void hss_peers_free(struct hss_peers *peers)
{
    free(peers->networks);
    *peers = (struct hss_peers){0};
}

static bool contains(const struct hss_network *network, const struct in6_addr *address)
{
    for (unsigned bit = 0; bit < network->bits; bit++)
        if ((network->address.s6_addr[bit / 8] ^ address->s6_addr[bit / 8]) & (0x80 >> bit % 8))
            return false;
    return true;
}

static bool is_loopback(const struct in6_addr *address)
{
    return IN6_IS_ADDR_LOOPBACK(address) ||
           (IN6_IS_ADDR_V4MAPPED(address) && address->s6_addr[12] == IN_LOOPBACKNET);
}

bool hss_peers_allow(const struct hss_peers *peers, const struct sockaddr_storage *address)
{
    struct in6_addr peer;
    if (address->ss_family == AF_INET)
        peer = map_ipv4(((const struct sockaddr_in *)address)->sin_addr);
    else if (address->ss_family == AF_INET6)
        peer = ((const struct sockaddr_in6 *)address)->sin6_addr;
    else
        return false;
    for (size_t i = 0; i < peers->count; i++)
        if (contains(&peers->networks[i], &peer))
            return true;
    return peers->count == 0 && is_loopback(&peer);
}
