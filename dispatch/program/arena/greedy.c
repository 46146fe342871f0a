/* First fit: each item in turn takes the lowest gap that holds it. This settles most problems. */
#include "dispatch/program/arena/problem.h"

#include <stdlib.h>

enum { UNPLACED = -1 };
enum { LARGEST_FIRST, LONGEST_FIRST, EARLIEST_FIRST, ORDERS };

static int by_key(const void *left, const void *right) {
    const lw_keyed *a = left, *b = right;
    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

void lw_sort_keyed(lw_keyed *entries, size_t count) {
    qsort(entries, count, sizeof *entries, by_key);
}

void lw_keep_if_smaller(lw_problem *problem, const int64_t *offsets) {
    int64_t bytes = 0;
    for (uint32_t i = 0; i < problem->count; i++)
        bytes = lw_max(bytes, offsets[i] + problem->items[i].size);
    if (bytes >= problem->bytes)
        return;
    problem->bytes = bytes;
    for (uint32_t i = 0; i < problem->count; i++)
        problem->items[i].offset = offsets[i];
}

static int64_t lowest_gap(const lw_problem *problem, uint32_t index, const int64_t *offsets,
                          lw_keyed *placed) {
    size_t count = 0;
    for (uint32_t edge = problem->starts[index]; edge < problem->starts[index + 1]; edge++) {
        const uint32_t other = problem->conflicts[edge];
        if (offsets[other] != UNPLACED)
            placed[count++] = (lw_keyed){offsets[other], other};
    }
    lw_sort_keyed(placed, count);
    const lw_item *item = &problem->items[index];
    int64_t offset = 0;
    for (const lw_keyed *next = placed; next < placed + count && next->key < offset + item->size; next++)
        offset = lw_max(offset, lw_align_offset(next->key + problem->items[next->index].size, item));
    return offset;
}

static void fit_in_order(lw_problem *problem, unsigned rule, lw_keyed *order, int64_t *offsets) {
    for (uint32_t i = 0; i < problem->count; i++) {
        const lw_item *item = &problem->items[i];
        const int64_t conflicts = problem->starts[i + 1] - problem->starts[i];
        order[i] = (lw_keyed){rule == LARGEST_FIRST   ? -item->size
                              : rule == LONGEST_FIRST ? -conflicts
                                                      : 0,
                              i};
        offsets[i] = item->fixed ? item->offset : UNPLACED;
    }
    lw_sort_keyed(order, problem->count);
    for (uint32_t i = 0; i < problem->count; i++)
        if (offsets[order[i].index] == UNPLACED)
            offsets[order[i].index] = lowest_gap(problem, order[i].index, offsets, order + problem->count);
    lw_keep_if_smaller(problem, offsets);
}

bool lw_plan_greedily(lw_problem *problem) {
    lw_keyed *order = calloc(2 * (size_t)problem->count, sizeof *order);
    int64_t *offsets = calloc(problem->count, sizeof *offsets);
    const bool allocated = order && offsets;
    for (unsigned rule = 0; allocated && rule < ORDERS && problem->bytes > problem->enough; rule++)
        fit_in_order(problem, rule, order, offsets);
    free(order);
    free(offsets);
    return allocated;
}
