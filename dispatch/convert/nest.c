#include "dispatch/convert/nest.h"

static bool continues(const lw_dim *inner, const lw_dim *outer) {
    for (unsigned operand = 0; operand < LW_OPERANDS; operand++)
        if (outer->stride[operand] != (int64_t)inner->stride[operand] * (int64_t)inner->count)
            return false;
    return !inner->varies;
}

unsigned lw_simplify(lw_dim *dims, unsigned rank) {
    unsigned sorted = 0;
    for (unsigned d = 0; d < rank; d++) {
        const lw_dim dim = dims[d];
        if (dim.count == 1 && !dim.varies)
            continue;
        unsigned place = sorted++;
        for (; place && lw_distance(dims[place - 1].stride[LW_TO]) > lw_distance(dim.stride[LW_TO]); place--)
            dims[place] = dims[place - 1];
        dims[place] = dim;
    }
    unsigned last = 0;
    for (unsigned d = 1; d < sorted; d++) {
        if (continues(&dims[last], &dims[d])) {
            dims[last].count *= dims[d].count;
            dims[last].varies = dims[d].varies;
        } else {
            dims[++last] = dims[d];
        }
    }
    return sorted ? last + 1 : 0;
}
