/* Loop nests: the form that every layout takes inside the converter. */
#ifndef LW_DISPATCH_CONVERT_NEST_H
#define LW_DISPATCH_CONVERT_NEST_H

#include "kernels/common.h"

/* What a loop steps through: the elements of the two sides, and their scales and zero points. */
enum { LW_FROM, LW_TO, LW_FROM_PARAMS, LW_TO_PARAMS, LW_OPERANDS };

typedef struct lw_dim {
    size_t count;
    ptrdiff_t stride[LW_OPERANDS]; /* Bytes. */
    /* Not 0: the loop is cut into blocks, and its count is to be multiplied by that factor of the block. */
    unsigned varies;
} lw_dim;

static inline size_t lw_distance(ptrdiff_t stride) {
    return (size_t)(stride < 0 ? -stride : stride);
}

/* Drops loops of one turn, sorts the rest by their stride in the target, smallest first, and merges those
 * that continue one another in every operand. Returns how many are left. */
unsigned lw_simplify(lw_dim *dims, unsigned rank);

/* Advances an odometer, first loop fastest, and the offsets with it. False once it is back at zero. */
static inline bool lw_advance(const lw_dim *dims, unsigned rank, size_t *index, ptrdiff_t *offset) {
    for (unsigned d = 0; d < rank; d++) {
        const bool wraps = ++index[d] == dims[d].count;
        const ptrdiff_t turns = wraps ? 1 - (ptrdiff_t)dims[d].count : 1;
        for (unsigned operand = 0; operand < LW_OPERANDS; operand++)
            offset[operand] += turns * dims[d].stride[operand];
        if (!wraps)
            return true;
        index[d] = 0;
    }
    return false;
}

#endif
