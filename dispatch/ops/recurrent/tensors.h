/* The checks that LSTM and SVDF share. Their tensors follow the header, with those that are written last. */
#ifndef LW_DISPATCH_OPS_RECURRENT_TENSORS_H
#define LW_DISPATCH_OPS_RECURRENT_TENSORS_H

#include "abi/tensor/checks.h"
#include "dispatch/call/call.h"

typedef struct lw_tensor_role {
    char name[18];
    uint8_t rank, options; /* LW_VIEW_*. Unless its quantization is ignored, it must have one. */
} lw_tensor_role;

lw_status lw_open_roles(const lw_call *call, const lw_tensor_role *roles, size_t count, lw_view *views);

/* It passes an absent tensor. */
lw_status lw_require_sizes(const lw_view *view, const int64_t *sizes, const lw_report *report);

/* Binds a tensor whose zero points must be 0. */
lw_status lw_bind_symmetric(const lw_call *call, lw_view *view);

/* Checks the overlaps of bound views, of which those from `first_written` on are written, and takes scratch.
 */
lw_status lw_settle_views(lw_call *call, const lw_view *views, size_t count, size_t first_written);

static inline double lw_real_scale(const lw_view *view, size_t index) {
    return lw_true_scale(view, lw_view_scale(view, index));
}

/* lw_multiplier, with a message about the tensor whose scale ends up in it. */
lw_status lw_multiplier_for(const lw_view *view, double real, int32_t pair[2], const lw_report *report);

#endif
