/* What the templates for integers of any width are written in. Every value lies in a lane of 32 bits.
 *
 * A tier first defines LANES, the vector types `ints` and `words`, `spread_int`, `lane_numbers` and `choose`
 * as kernels/shared/floats_fixed.h does, `times` as in kernels/shared/lanes.h, and NARROWER(kind), the kernel
 * that takes rows shorter than a vector. After this header it defines the functions that are only declared.
 */
#ifndef LW_KERNELS_SHARED_INTEGER_LANES_H
#define LW_KERNELS_SHARED_INTEGER_LANES_H

#include "kernels/fold.h"

/* A whole vector, of one of lw_integer_format's dtypes. The values to store are within its range. */
LW_INLINE ints load_ints(uint32_t dtype, const uint8_t *source);
LW_INLINE void store_ints(uint32_t dtype, uint8_t *target, ints values);

LW_INLINE ints max_ints(ints a, ints b);
LW_INLINE ints min_ints(ints a, ints b);
LW_INLINE ints abs_ints(ints values);
LW_INLINE int32_t sum_of_int_lanes(ints values); /* It wraps. */
LW_INLINE int32_t greatest_int_lane(ints values);

/* The entry at each index, and the one after it. */
LW_INLINE void look_up_pairs(const uint16_t *table, ints indices, ints *firsts, ints *seconds);

/* Shifts by 0 to 31 bits. The first saturates. The second rounds ties away from zero, and takes no INT32_MIN.
 * A tier that has instructions for them defines the macro and the functions. */
#ifndef OWN_SHIFTS
LW_INLINE ints signed_like(ints sizes, ints values); /* A size is 0 wherever its value is. */

LW_INLINE ints raised(ints values, ints counts) {
    const ints shifted = (ints)((words)values << (words)counts);
    return choose(shifted >> counts == values, shifted, values >> 31 ^ INT32_MAX);
}

LW_INLINE ints lowered(ints values, ints counts) {
    const words half = (words)spread_int(1) << (words)counts >> 1;
    return signed_like((ints)(((words)abs_ints(values) + half) >> (words)counts), values);
}
#endif

/* A tier whose loads and stores fault unless each element is aligned sets this. */
#ifndef NEEDS_ALIGNMENT
#define NEEDS_ALIGNMENT false
#endif

/* `bits` has those of an address and of the strides from it. */
LW_INLINE bool can_access(uint32_t dtype, uintptr_t bits) {
    return !NEEDS_ALIGNMENT || (bits & (lw_integer_bytes(dtype) - 1)) == 0;
}

#endif
