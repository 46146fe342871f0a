/* One arena, as the search sees it: aliases are merged, and what is empty or never alive is gone. */
#ifndef LW_DISPATCH_PROGRAM_ARENA_PROBLEM_H
#define LW_DISPATCH_PROGRAM_ARENA_PROBLEM_H

#include "abi/base/checked.h"
#include "dispatch/program/arena/input.h"

typedef struct lw_item {
    int64_t lower, upper;
    int64_t size, alignment;
    int64_t offset; /* Given if fixed; otherwise the best plan's so far. */
    uint32_t arena, buffer;
    bool fixed;
} lw_item;

/* Something to sort by. Ties go to the lower index, so no order depends on qsort. */
typedef struct lw_keyed {
    int64_t key;
    uint32_t index;
} lw_keyed;

void lw_sort_keyed(lw_keyed *entries, size_t count);

typedef struct lw_problem {
    lw_item *items; /* In the order of `lower`. */
    uint32_t count;
    /* The items that are alive with item i are conflicts[starts[i]] up to conflicts[starts[i + 1]]. */
    uint32_t *starts, *conflicts;
    int64_t bytes;  /* Of the plan in the items. */
    int64_t enough; /* The search ends at a plan of this size. */
    int64_t unit;   /* The alignment that all items share. */
    uint32_t effort;
} lw_problem;

static inline int64_t lw_align_offset(int64_t offset, const lw_item *item) {
    return (offset + item->alignment - 1) & -item->alignment;
}

/* Each keeps its plan if that is smaller than the problem's, and gives false without memory. */
bool lw_plan_greedily(lw_problem *problem);
bool lw_plan_by_search(lw_problem *problem);

void lw_keep_if_smaller(lw_problem *problem, const int64_t *offsets);

#endif
