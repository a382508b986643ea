/* Members of the JSON objects that commands read and report. */
#ifndef HSSRECON_CLI_MEMBERS_H
#define HSSRECON_CLI_MEMBERS_H

#include <jansson.h>

#include "hssrecon/error.h"

/* An object's string member, or "". */
const char *member_text(const json_t *object, const char *name);
/* An object's numeric member, or NaN. */
double member_number(const json_t *object, const char *name);

/* In the shape of a failed job's `error`. The caller owns it. */
json_t *error_to_json(const struct hss_error *error);

#endif
