#include "abi/commands/spatial.h"

#include "abi/base/checked.h"

lw_status lw_order_axes(const lw_view *view, uint8_t order[LW_MAX_RANK], const lw_report *report) {
    static const uint8_t tag_order[] = {LW_AXIS_N, LW_AXIS_D, LW_AXIS_H, LW_AXIS_W, LW_AXIS_C};
    static const uint8_t as_given[LW_MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7};
    memcpy(order, as_given, sizeof as_given);
    if (!lw_is_fully_tagged(view))
        return LW_OK;
    uint8_t axis_of[LW_AXIS_W + 1];
    unsigned seen = 0;
    for (unsigned axis = 0; axis < view->rank; axis++) {
        axis_of[view->tags[axis]] = (uint8_t)axis;
        seen |= 1U << view->tags[axis];
    }
    if (!(seen >> LW_AXIS_N & 1) || !(seen >> LW_AXIS_C & 1))
        return LW_REFUSE(report, "%s.axis_semantics tags every axis, but none as %s", view->name,
                         seen >> LW_AXIS_N & 1 ? "C" : "N");
    for (size_t i = 0; i < sizeof tag_order; i++)
        if (seen >> tag_order[i] & 1)
            *order++ = axis_of[tag_order[i]];
    return LW_OK;
}

int64_t lw_output_size(const lw_window_rule *rule) {
    const int64_t padded = rule->in + rule->pad_before + rule->pad_after;
    const int64_t slack = padded - lw_product(rule->dilation, rule->kernel - 1) - 1;
    return rule->stride == 1 ? slack + 1 : 1 - lw_ceil_div(-slack, rule->stride);
}

int64_t lw_transposed_size(const lw_window_rule *rule, uint32_t output_padding) {
    const int64_t reach =
        lw_sum(lw_product(rule->in, rule->stride), lw_product(rule->dilation, rule->kernel - 1));
    return reach - rule->stride + 1 - rule->pad_before - rule->pad_after + output_padding;
}

lw_status lw_check_output_size(const lw_window_rule *rule, unsigned axis, int64_t size,
                               const lw_report *report) {
    const int64_t wanted = lw_output_size(rule);
    if (size != wanted)
        return LW_REFUSE(
            report,
            "output.sizes[%u] is %lld, but an input of %lld with padding %u and %u, kernel %lld, "
            "dilation %lld and stride %lld gives %lld",
            axis, (long long)size, (long long)rule->in, (unsigned)rule->pad_before, (unsigned)rule->pad_after,
            (long long)rule->kernel, (long long)rule->dilation, (long long)rule->stride, (long long)wanted);
    return LW_OK;
}
