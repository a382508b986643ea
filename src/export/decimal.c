#include "export/decimal.h"

#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Nine digits tell any two floats apart, with room to spare for rounding in doubles. */
#define DIGITS 9
#define SMALLEST_MANTISSA 100000000U

static double power_of_ten(int exponent)
{
    static const double units[] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9};
    static const double tens[] = {1e-40, 1e-30, 1e-20, 1e-10, 1, 1e10, 1e20, 1e30, 1e40, 1e50};
    return tens[(exponent + 40) / 10] * units[(exponent + 40) % 10];
}

char *hss_put_decimal(char *text, float value)
{
    if (!isfinite(value))
        return mempcpy(text, "null", strlen("null"));
    if (value == 0)
        return mempcpy(text, "0", 1);
    if (value < 0)
        *text++ = '-';

    /* The binary exponent gives the decimal one, or one less. */
    double size = fabsf(value);
    int exponent = (int)floor(ilogbf(value) * (M_LN2 / M_LN10));
    uint64_t mantissa = (uint64_t)(size * power_of_ten(DIGITS - 1 - exponent) + 0.5);
    if (mantissa >= 10 * SMALLEST_MANTISSA)
        mantissa = (uint64_t)(size * power_of_ten(DIGITS - 1 - ++exponent) + 0.5);

    for (int place = DIGITS; place > 1; place--, mantissa /= 10)
        text[place] = (char)('0' + mantissa % 10);
    text[0] = (char)('0' + mantissa);
    text[1] = '.';
    text += DIGITS + 1;
    while (text[-1] == '0')
        text--;
    if (text[-1] == '.')
        text--;
    if (exponent == 0)
        return text;
    *text++ = 'e';
    if (exponent < 0)
        *text++ = '-';
    if (abs(exponent) >= 10)
        *text++ = (char)('0' + abs(exponent) / 10);
    *text++ = (char)('0' + abs(exponent) % 10);
    return text;
}
