/* One input and one output of a conversion. */
#ifndef LW_DISPATCH_CONVERT_PAIR_H
#define LW_DISPATCH_CONVERT_PAIR_H

#include "dispatch/call/call.h"

/* Checks what the command's op_type demands: a float, quantized or tiled tensor. */
lw_status lw_check_conversion_kind(const lw_call *call, const lw_view *input, const lw_view *output);

/* Checks two open views against each other, and the rounding mode, which lies in the field `round_field`. */
lw_status lw_check_pair(const lw_call *call, const lw_view *input, const lw_view *output, uint32_t round_mode,
                        const char *round_field);

/* Binds both views, and refuses an output that overlaps what the pair reads, unless it is in place. */
lw_status lw_bind_pair(const lw_call *call, lw_view *input, lw_view *output);

void lw_convert_pair(const lw_call *call, const lw_view *input, const lw_view *output, uint32_t round_mode);

/* Sets info->kernel. The views need not be bound. */
void lw_describe_pair(const lw_call *call, const lw_view *input, const lw_view *output, uint32_t round_mode,
                      lw_info *info);

#endif
