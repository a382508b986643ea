#include "hssrecon/random.h"

#include <math.h>

uint64_t hss_random_next(struct hss_random *random)
{
    uint64_t mixed = random->state += 0x9e3779b97f4a7c15U;
    mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9U;
    mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111ebU;
    return mixed ^ (mixed >> 31);
}

double hss_random_uniform(struct hss_random *random)
{
    return (double)(hss_random_next(random) >> 11) * 0x1p-53;
}

size_t hss_random_below(struct hss_random *random, size_t bound)
{
    return (size_t)(hss_random_uniform(random) * (double)bound);
}

double hss_random_normal(struct hss_random *random)
{
    double radius = sqrt(-2 * log(1 - hss_random_uniform(random)));
    return radius * cos(2 * M_PI * hss_random_uniform(random));
}
