/* The daemon's INI file, and the list of allowed peers within it. */
#include "daemon/configuration.h"

#include "fuzz/fuzz.h"
#include "server/mrd/peers.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct hss_error error = {0};
    struct hss_configuration configuration;
    hss_configuration_init(&configuration);
    if (!hss_configuration_parse(&configuration, (const char *)data, size, &error)) {
        expect(error.code == HSS_BAD_OPTION && strncmp(error.message, "line ", 5) == 0);
        return 0;
    }
    struct hss_peers peers;
    if (!hss_peers_parse(&peers, configuration.mrd_allow, &error))
        expect_explained(&error);
    hss_peers_free(&peers);
    return 0;
}
