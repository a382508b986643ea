#include "members.h"

#include <math.h>

const char *member_text(const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));
    return text ? text : "";
}

double member_number(const json_t *object, const char *name)
{
    const json_t *value = json_object_get(object, name);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

json_t *error_to_json(const struct hss_error *error)
{
    return json_pack("{s:s, s:o?}", "code", hss_code_name(error->code), "message",
                     json_string(error->message));
}
