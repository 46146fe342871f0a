/* Whether bound views share bytes. */
#ifndef LW_ABI_TENSOR_OVERLAP_H
#define LW_ABI_TENSOR_OVERLAP_H

#include "abi/tensor/view.h"

/* A range at NULL meets nothing. An empty one meets a range that it lies in. */
static inline bool lw_ranges_meet(const void *a, uint64_t a_bytes, const void *b, uint64_t b_bytes) {
    const uintptr_t first = (uintptr_t)a, second = (uintptr_t)b;
    return a && b && (second >= first ? second - first < a_bytes : first - second < b_bytes);
}

/* Element for element at the same bytes, with the same padding. */
bool lw_same_addressing(const lw_view *a, const lw_view *b);

/* Whether a range of bytes meets the span of a view, or its scales or zero points. */
bool lw_view_meets(const lw_view *view, const void *start, uint64_t bytes);

/* Refuses an output that overlaps the elements, scales or zero points of `other`. Pass the output as
 * `other` to hold it against its own scales. With `in_place`, identical addressing is accepted. */
lw_status lw_check_apart(const lw_view *output, const lw_view *other, bool in_place, const lw_report *report);

#endif
