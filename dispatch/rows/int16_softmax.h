/* The softmax of int16. It has no kernel of its own: each of its four passes is a fold or a function of
 * elements. */
#ifndef LW_DISPATCH_ROWS_INT16_SOFTMAX_H
#define LW_DISPATCH_ROWS_INT16_SOFTMAX_H

#include "dispatch/rows/folding.h"

enum { LW_LONGEST_INT16_SOFTMAX = 1 << 16 }; /* The weights of a row sum to less than 2^31. */

/* `multiplier` takes a distance below the greatest value to units of 10 / 65535. */
void lw_run_int16_softmax(const lw_folding *folding, const int32_t multiplier[2], const lw_block *block);

#endif
