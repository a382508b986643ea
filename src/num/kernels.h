/* Kernels are written once and compiled for each instruction set. A kernel file ends with its
 * table:
 *
 *     const struct hss_example_kernels HSS_KERNELS_HERE(hss_example_kernels) = {...};
 *
 * Its header declares the table with HSS_KERNELS_DECLARE(hss_example_kernels), and callers get the
 * best one for this processor from HSS_KERNELS(hss_example_kernels).
 */
#ifndef HSSRECON_NUM_KERNELS_H
#define HSSRECON_NUM_KERNELS_H

enum hss_isa {
    HSS_ISA_PLAIN,
    HSS_ISA_AVX2,
    HSS_ISA_AVX512,
};

/* The widest set that the processor has, within the limit. */
enum hss_isa hss_isa(void);
/* For tests and benchmarks, which compare the sets. */
void hss_isa_limit(enum hss_isa widest);

#ifndef HSS_ISA
#define HSS_ISA plain
#endif
#define HSS_PASTE(table, isa) table##_##isa
#define HSS_EXPAND_AND_PASTE(table, isa) HSS_PASTE(table, isa)
#define HSS_KERNELS_HERE(table) HSS_EXPAND_AND_PASTE(table, HSS_ISA)

#define HSS_KERNELS_DECLARE(table)                                                                 \
    extern const struct table table##_plain, table##_avx2, table##_avx512

#ifdef __x86_64__
#define HSS_KERNELS(table)                                                                         \
    (hss_isa() == HSS_ISA_AVX512 ? &table##_avx512                                                 \
     : hss_isa() == HSS_ISA_AVX2 ? &table##_avx2                                                   \
                                 : &table##_plain)
#else
#define HSS_KERNELS(table) (&table##_plain)
#endif

#endif
