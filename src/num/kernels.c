#include "num/kernels.h"

#include <stdatomic.h>

static atomic_int limit = HSS_ISA_AVX512;

static enum hss_isa detect(void)
{
#ifdef __x86_64__
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
        return HSS_ISA_PLAIN;
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl"))
        return HSS_ISA_AVX512;
    return HSS_ISA_AVX2;
#else
    return HSS_ISA_PLAIN;
#endif
}

enum hss_isa hss_isa(void)
{
    enum hss_isa widest = detect(), allowed = (enum hss_isa)limit;
    return widest < allowed ? widest : allowed;
}

void hss_isa_limit(enum hss_isa widest)
{
    limit = widest;
}
