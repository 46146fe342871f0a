/* Whether bound views share bytes. */
#ifndef LW_ABI_TENSOR_OVERLAP_H
#define LW_ABI_TENSOR_OVERLAP_H

#include "abi/tensor/view.h"

/* A range at NULL meets nothing. An empty one meets a range that it lies in. */
static inline bool lw_ranges_meet(const void *a, uint64_t a_bytes, const void *b, uint64_t b_bytes) {
    const uintptr_t first = (uintptr_t)a, second = (uintptr_t)b;
    return a && b && (second >= first ? second - first < a_bytes : first - second < b_bytes);
}

typedef struct lw_byte_range {
    uintptr_t start, end;
} lw_byte_range;

static inline lw_byte_range lw_span_of(const lw_view *view) {
    const uintptr_t origin = (uintptr_t)view->data;
    return origin ? (lw_byte_range){origin + (uintptr_t)view->low, origin + (uintptr_t)view->high}
                  : (lw_byte_range){0, 0};
}

static inline bool lw_spans_meet(lw_byte_range a, lw_byte_range b) {
    return a.start < b.end && b.start < a.end;
}

/* A quick test that nearly always passes: nothing of the view lies in the range. If it fails, the functions
 * below have to tell. */
static inline bool lw_is_clear_of(const lw_view *view, lw_byte_range range) {
    if (lw_spans_meet(lw_span_of(view), range))
        return false;
    if (view->quant.count == 0)
        return true;
    const uintptr_t bytes = (uintptr_t)view->quant.count * 4, scales = (uintptr_t)view->quant.scales,
                    zeros = (uintptr_t)view->quant.zero_points;
    return !(scales < range.end && range.start < scales + bytes) &&
           !(zeros < range.end && range.start < zeros + bytes);
}

/* Element for element at the same bytes, with the same padding. */
bool lw_same_addressing(const lw_view *a, const lw_view *b);

/* Whether a range of bytes meets the span of a view, or its scales or zero points. */
bool lw_view_meets(const lw_view *view, const void *start, uint64_t bytes);

/* Refuses an output that overlaps the elements, scales or zero points of `other`. Pass the output as
 * `other` to hold it against its own scales. With `in_place`, identical addressing is accepted. */
lw_status lw_check_apart(const lw_view *output, const lw_view *other, bool in_place, const lw_report *report);

#endif
