/* For kernels that keep an array of vectors in registers, which needs every index to be constant.
 */
#ifndef HSSRECON_NUM_UNROLL_H
#define HSSRECON_NUM_UNROLL_H

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")

#endif
