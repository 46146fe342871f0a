/* What convolution and pooling ask of tensors [batch, spatial..., C]. */
#ifndef LW_ABI_COMMANDS_SPATIAL_H
#define LW_ABI_COMMANDS_SPATIAL_H

#include "abi/tensor/view.h"

/* Whether there are axes, and each has a known tag of its own. */
static inline bool lw_is_fully_tagged(const lw_view *view) {
    unsigned seen = 1U << LW_AXIS_UNKNOWN;
    for (unsigned axis = 0; axis < view->rank; axis++) {
        if (seen >> view->tags[axis] & 1)
            return false;
        seen |= 1U << view->tags[axis];
    }
    return view->rank > 0;
}

/* The axes in the order first, spatial..., channel: by their tags if it is fully tagged. */
lw_status lw_order_axes(const lw_view *view, uint8_t order[LW_MAX_RANK], const lw_report *report);

/* On one spatial axis. The kernel, stride and dilation are at least 1. */
typedef struct lw_window_rule {
    int64_t in, kernel, stride, dilation;
    uint32_t pad_before, pad_after;
} lw_window_rule;

int64_t lw_output_size(const lw_window_rule *rule);
int64_t lw_transposed_size(const lw_window_rule *rule, uint32_t output_padding);

/* Refuses any `size` of the output's `axis` but the one that the rule gives. */
lw_status lw_check_output_size(const lw_window_rule *rule, unsigned axis, int64_t size,
                               const lw_report *report);

#endif
