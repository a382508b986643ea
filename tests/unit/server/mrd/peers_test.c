#include "server/mrd/peers.h"

#include <arpa/inet.h>
#include <string.h>

#include "hssrecon/memory.h"
#include "unit/unit.h"

static bool allows(const char *list, const char *peer)
{
    struct sockaddr_storage address = {.ss_family = strchr(peer, ':') ? AF_INET6 : AF_INET};
    void *field = address.ss_family == AF_INET
                      ? (void *)&((struct sockaddr_in *)&address)->sin_addr
                      : (void *)&((struct sockaddr_in6 *)&address)->sin6_addr;
    require(inet_pton(address.ss_family, peer, field) == 1);
    struct hss_peers peers;
    struct hss_error error;
    require_ok(hss_peers_parse(&peers, list, &error));
    bool allowed = hss_peers_allow(&peers, &address);
    hss_peers_free(&peers);
    return allowed;
}

static void no_list_means_loopback_alone(void **state)
{
    (void)state;
    assert_true(allows(NULL, "127.0.0.1") && allows("", "::1") && allows(" ,", "::ffff:127.1.2.3"));
    assert_false(allows(NULL, "0.0.0.0") || allows(NULL, "::") || allows(NULL, "192.0.2.1"));
}

static void a_list_allows_what_it_names(void **state)
{
    (void)state;
    const char *list = "192.0.2.5, 198.51.100.64/27 2001:db8::/33";
    const char *inside[] = {"192.0.2.5", "::ffff:192.0.2.5", "198.51.100.64", "198.51.100.95",
                            "2001:db8:7fff::1"};
    const char *outside[] = {"192.0.2.4",       "198.51.100.63", "198.51.100.96",
                             "2001:db8:8000::", "127.0.0.1",     "::192.0.2.5"};
    for (size_t i = 0; i < HSS_COUNT(inside); i++)
        assert_true(allows(list, inside[i]));
    for (size_t i = 0; i < HSS_COUNT(outside); i++)
        assert_false(allows(list, outside[i]));
    assert_true(allows("0.0.0.0/0", "192.0.2.1"));
    assert_false(allows("0.0.0.0/0", "2001:db8::1"));
}

static void a_bad_entry_is_refused_by_name(void **state)
{
    (void)state;
    const char *entries[] = {"scanner",      "192.0.2",        "192.0.2.0/", "192.0.2.0/33",
                             "192.0.2.0/-1", "192.0.2.0/24/8", "::/129",     "/8"};
    for (size_t i = 0; i < HSS_COUNT(entries); i++) {
        struct hss_peers peers;
        struct hss_error error;
        assert_false(hss_peers_parse(&peers, entries[i], &error));
        assert_non_null(strstr(error.message, entries[i]));
        hss_peers_free(&peers);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_list_means_loopback_alone),
        cmocka_unit_test(a_list_allows_what_it_names),
        cmocka_unit_test(a_bad_entry_is_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
