#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "server/routes.h"

bool hss_parameter_unknown(const char *name, struct hss_error *error)
{
    return hss_fail(error, HSS_BAD_OPTION, "unknown parameter '%.64s'", name);
}

bool hss_parameter_integer(const char *name, const char *text, size_t minimum, size_t maximum,
                           size_t *value, struct hss_error *error)
{
    *value = strtoul(text, NULL, 10);
    return (*text && !text[strspn(text, "0123456789")] && *value >= minimum && *value <= maximum) ||
           hss_fail(error, HSS_BAD_OPTION, "'%s' must be an integer from %zu to %zu", name, minimum,
                    maximum);
}

bool hss_parameter_real(const char *name, const char *text, double *value, struct hss_error *error)
{
    char *end;
    *value = strtod(text, &end);
    return (end != text && !*end && isfinite(*value)) ||
           hss_fail(error, HSS_BAD_OPTION, "'%s' must be a number", name);
}

static bool refuse(void *context, const char *name, const char *value, struct hss_error *error)
{
    (void)context, (void)value;
    return hss_parameter_unknown(name, error);
}

bool hss_parameters_refuse(const struct request *request, struct hss_error *error)
{
    return hss_request_parameters(request, refuse, NULL, error);
}
