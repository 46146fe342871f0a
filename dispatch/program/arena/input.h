/* The rules of the planner's input, which the planner and the checker share. They share nothing else. */
#ifndef LW_DISPATCH_PROGRAM_ARENA_INPUT_H
#define LW_DISPATCH_PROGRAM_ARENA_INPUT_H

#include "abi/tensor/descriptor.h"

#include <lanewise/plan.h>

#define LW_MAX_ARENA_BYTES ((uint64_t)1 << 48)

/* With `culprit`, a message about one buffer calls it "it", and its index goes there. The caller can then
 * name it in its own terms. */
typedef struct lw_plan_report {
    lw_report text;
    uint32_t *culprit;
} lw_plan_report;

typedef struct lw_buffer_name {
    char text[96];
} lw_buffer_name;

/* What a message calls a buffer. With `for_field`, the name of a field may follow directly. */
lw_buffer_name lw_name_buffer(const lw_buffer *buffers, size_t index, bool for_field);
#define LW_NAME_OF(index) lw_name_buffer(buffers, (index), false).text
#define LW_FIELD_OF(index) lw_name_buffer(buffers, (index), true).text

/* The same for the one buffer that a message blames. */
lw_buffer_name lw_blame_buffer(const lw_plan_report *report, const lw_buffer *buffers, size_t index);

/* lw_plan_arenas with such a report. */
lw_status lw_plan_buffers(lw_buffer *buffers, size_t count, lw_arena *arenas, size_t arena_count,
                          const lw_plan_report *report);

/* Checks all but the offsets that are not fixed. `roots` gets an array, for the caller to free, that holds
 * for each buffer the one at the end of its aliases. */
lw_status lw_check_buffers(const lw_buffer *buffers, size_t count, const lw_arena *arenas, size_t arena_count,
                           uint32_t **roots, const lw_plan_report *plan_report);

#define LW_OUT_OF_MEMORY(report) LW_FAIL((report), LW_NO_MEMORY, "memory could not be allocated")
#define LW_TOO_MANY_CONFLICTS(report)                                                                        \
    LW_CANNOT((report), "more than the limit of 2^24 pairs of buffers are alive together")

#endif
