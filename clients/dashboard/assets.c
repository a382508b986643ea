#include "hssrecon/dashboard.h"

#include <string.h>

#define MEDIA_TYPE_html "text/html; charset=utf-8"
#define MEDIA_TYPE_css "text/css; charset=utf-8"
#define MEDIA_TYPE_js "text/javascript; charset=utf-8"
#define MEDIA_TYPE_svg "image/svg+xml"

/* local.mk writes one row for each file. */
static const struct hss_asset assets[] = {
#include "clients/dashboard/assets.inc"
};

const struct hss_asset *hss_dashboard_find(const char *path)
{
    if (strcmp(path, "/") == 0)
        path = "/index.html";
    for (size_t i = 0; i < sizeof assets / sizeof *assets; i++)
        if (strcmp(path, assets[i].path) == 0)
            return &assets[i];
    return NULL;
}
