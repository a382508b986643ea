/* The dashboard's files, which are compiled into the daemon. They hold no data, so they are served
 * without a token: the page must load before it can ask for one. */
#ifndef HSSRECON_DASHBOARD_H
#define HSSRECON_DASHBOARD_H

#include <stddef.h>

/* The Content-Security-Policy to send with every asset. */
#define HSS_DASHBOARD_POLICY                                                                       \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "                    \
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "            \
    "require-trusted-types-for 'script'"

struct hss_asset {
    const char *path; /* of its URL */
    const char *media_type;
    const unsigned char *bytes;
    size_t length;
};

/* The asset at a URL's path, or NULL. It lasts as long as the program. */
const struct hss_asset *hss_dashboard_find(const char *path);

#endif
