/* Conversion between tiles of which neither size divides the other. */
#ifndef LW_DISPATCH_CONVERT_RETILE_H
#define LW_DISPATCH_CONVERT_RETILE_H

#include "dispatch/convert/plan.h"

/* Converts the elements, but leaves the padding. False, with nothing done, for any other pair of layouts. */
bool lw_retile(const lw_call *call, const lw_conversion *conversion);

#endif
